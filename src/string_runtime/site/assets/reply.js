// A reply through its response template. Data only ever becomes text, or a checked address.

import { asText, dig, fill, isObject, parseJson, soleSlot, variables } from "./values.js";

const FOLLOWED = ["http:", "https:", "mailto:", "tel:"];
const top = new URL(document.documentElement.dataset.top, location.href);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export async function showReply(plan, values, response, base) {
  const media = response.headers.get("Content-Type") ?? "";
  const data = await response.blob();
  if (/^(image|audio|video)\/|pdf|zip|octet-stream/.test(media) && data.size && !plan.reply) {
    return download(data, response.url.split("?")[0]);
  }
  const text = await data.text();
  const body = read(text);
  const plain = plainly(body, text, media);
  if (!response.ok) {
    const said = ["error", "message", "detail"].map((key) => dig(body, key));
    const reason = said.find((each) => typeof each === "string") ?? plain.slice(0, 500);
    throw new Error(`${reason || response.statusText} (HTTP ${response.status})`);
  }
  const output = element("div");
  const readsFields = plan.reply?.some((step) => ["loop", "save"].includes(step.kind));
  const expectsJson = readsFields || plan.slots.some((slot) => /^\.body./.test(slot.path ?? ""));
  if (plan.reply && (!expectsJson || typeof body !== "string" || !body)) {
    const run = { plan, values, output, base, url: response.url, bound: new Map() };
    runSteps(run, plan.reply, new Map([["Response", { status: response.status, body }]]));
  } else if (plain) output.append(element(isObject(body) ? "pre" : "p", {}, plain));
  return output.textContent.trim() || plan.automatic ? output : element("p", {}, "Done.");
}

function read(text) {
  try {
    return parseJson(text);
  } catch {
    return text.trimEnd();
  }
}

function plainly(body, text, media) {
  if (isObject(body)) return JSON.stringify(body, null, 2);
  if (!media.includes("html")) return text.trim();
  const page = new DOMParser().parseFromString(text, "text/html");
  page.querySelectorAll("script, style").forEach((node) => node.remove());
  return page.body.textContent.trim();
}

/** As bytes of no type, since a blob that the browser would display has this page's origin. */
function download(data, path) {
  const name = path.split("/").pop() || "reply";
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  return element("p", {}, element("a", { href, download: name }, `Save ${name}`));
}

function runSteps(run, steps, roots) {
  const text = (template) => fill(template, run.plan.slots, (slot) => lookUp(run, slot, roots));
  for (const step of steps) {
    if (step.kind === "print") place(run.output, piece(run, step.html, roots), step.joins);
    if (step.kind === "assign") variables.set(step.name, text(step.text));
    if (step.kind === "bind") run.bound.set(step.name, text(step.text.replace(/^\(|\)$/g, "")));
    if (step.kind === "to") run.output.append(download(run.saved, text(step.text)));
    if (step.kind === "save") {
      const path = step.text.replace(/^\{?(\$\.?|Response\.body)?|\}$/g, "");
      run.saved = asText(dig(roots.get("Response").body, path));
    }
    if (step.kind === "decode" && step.text === "base64") {
      const bytes = atob(run.saved.replaceAll("-", "+").replaceAll("_", "/"));
      run.saved = Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
    }
    const items = step.kind === "loop" && dig(roots.get(step.root), step.path);
    for (const item of Array.isArray(items) ? items : []) {
      runSteps(run, step.steps, new Map([...roots, [step.name, item]]));
    }
  }
}

/** A person has no shortcuts, so `{@name}` shows the value itself. */
function lookUp(run, { name, path, shortcut, written }, roots) {
  if (shortcut) return run.bound.get(shortcut) ?? written;
  if (roots.has(name)) return asText(dig(roots.get(name), path));
  const value = run.values.get(name) ?? variables.get(name);
  if (value === undefined) return written;
  if (value instanceof File) return value.name;
  return asText(dig(path && !isObject(value) ? [value] : value, path));
}

function piece(run, html, roots) {
  const { slots } = run.plan;
  const give = (slot) => lookUp(run, slot, roots);
  const { content } = element("template", { innerHTML: html });
  const texts = document.createTreeWalker(content, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) texts.currentNode.data = fill(texts.currentNode.data, slots, give);
  for (const node of content.querySelectorAll("*")) {
    for (const { name, value } of [...node.attributes]) {
      if (name === "href" || name === "src") {
        const url = address(run, value, give, name === "href");
        if (url) node.setAttribute(name, url);
        else node.removeAttribute(name);
      } else if (name === "alt" || name === "title") node.setAttribute(name, fill(value, slots, give));
    }
  }
  return content;
}

/** An address that is all data resolves against the reply, and the author's against the page. */
function address(run, written, give, isLink) {
  const { slots } = run.plan;
  if (written.startsWith("act:")) {
    return `#act-${fill(written.slice(4), slots, (slot) => encodeURIComponent(give(slot)))}`;
  }
  if (written.startsWith("#") || written.startsWith("data:")) return fill(written, slots, give);
  const base = soleSlot(written, slots) ? run.url : run.base;
  const url = URL.parse(fill(written, slots, give), base);
  if (!url || !FOLLOWED.includes(url.protocol)) return null;
  if (isLink && url.href.startsWith(top.href)) {
    url.pathname = url.pathname.replace(/(\/(index|string|readme))?\.md$/i, "/");
  }
  return url.href;
}

/** Each turn of a loop was rendered alone, so its items and rows join those before them. */
function place(output, content, joins) {
  const [last, first] = [output.lastElementChild, content.firstElementChild];
  const host = joins === "nested" ? last?.querySelector(":scope > li:last-child") : null;
  if (host) return place(host, content, "");
  if (joins === "rows") first?.tHead?.remove();
  if (first && last?.tagName === first.tagName) {
    if (joins === "rows") (last.tBodies[0] ?? last.createTBody()).append(...first.rows);
    else if (/^[UO]L$/.test(first.tagName)) last.append(...first.children);
    if (!first.querySelector("li, tr") && /^([UO]L|TABLE)$/.test(first.tagName)) first.remove();
  }
  output.append(content);
}
