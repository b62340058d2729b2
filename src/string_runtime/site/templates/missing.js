// A static host shows this one page at every address that it does not have, and a build does not
// know under which path it is published. So the page looks upwards for the site's own files, then
// points its addresses there and loads the rest.
addEventListener("DOMContentLoaded", async () => {
  const DEEPEST = 16;
  const steps = location.pathname.split("/").slice(0, -1).slice(0, DEEPEST);
  const folders = steps.map((_, depth) => `${location.origin}${steps.slice(0, depth + 1).join("/")}/`);
  const isTop = async (folder) => {
    const response = await fetch(`${folder}sfmd-assets/icon.svg`).catch(() => null);
    return Boolean(response?.ok) && !response.headers.get("Content-Type")?.includes("html");
  };
  const answers = await Promise.all(folders.map(isTop));
  const top = folders[answers.lastIndexOf(true)] ?? `${location.origin}/`;

  document.documentElement.dataset.top = top;
  const waiting = document.querySelector("template").content;
  for (const name of ["href", "src", "poster"]) {
    for (const parent of [document, waiting]) {
      for (const node of parent.querySelectorAll(`[${name}]:not([${name}^="#"])`)) {
        node.setAttribute(name, URL.parse(node.getAttribute(name), top) ?? "");
      }
    }
  }
  document.head.append(document.importNode(waiting, true));
});
