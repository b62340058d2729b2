// What the scripts of a page share.

export const top = new URL(document.documentElement.dataset.top, location.href);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
