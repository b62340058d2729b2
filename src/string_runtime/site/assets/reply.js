// A reply through its response template. Data only ever becomes text, or a checked address.

import { element, top } from "./dom.js";
import { asText, dig, fill, isObject, parseJson, SLOT, soleSlot, variables } from "./values.js";

const FOLLOWED = ["http:", "https:", "mailto:", "tel:"];
const FILE = /^(image|audio|video)\/|pdf|zip|octet-stream/;
const LONGEST_QUOTED = 300;
// Where back ends say why they refuse, and the fields by which they say that they do.
const REASONS = ["error", "error.message", "errors[0]", "errors[0].message", "message", "detail"];
const VERDICT = /^\.(ok|success|status|errors?)\b/;

/** Gives what to show, and whether the back end refused. Throws where there is only a message. */
export async function showReply(plan, values, response, data, base) {
  const media = response.headers.get("Content-Type") ?? "";
  if (response.ok && FILE.test(media) && data.size && !plan.reply) {
    return { content: download(data, response.url.split("?")[0]) };
  }
  const text = await data.text();
  const body = read(text);
  // Some back ends call everything that they send HTML.
  const isPage = /^\s*<(!doctype )?html/i.test(text) || (media.includes("html") && /^\s*</.test(text));
  const plain = plainly(body, text, isPage);
  const said = REASONS.map((path) => dig(body, path)).find((each) => each && typeof each === "string");
  const reason = said ?? plain.replace(/\s+/g, " ").slice(0, LONGEST_QUOTED);
  if (!response.ok) throw new Error(`${reason || response.statusText} (HTTP ${response.status})`);

  const fields = fieldsRead(plan);
  const isThere = (path) => (path ? dig(body, path) !== null : Array.isArray(body));
  const fits = fields.some(isThere) || verdictOf(body) === true;
  const refused = isRefusal(body, fits);
  // A template that reads the verdict has its own words for a refusal.
  if (refused && !fields.some((path) => VERDICT.test(path))) {
    throw new Error(said ?? `It was refused: ${reason}`);
  }
  // Sign-in pages and hosts with no back end answer 200 too, so that status proves nothing.
  const writes = plan.verb !== "GET";
  const doubt = writes ? ", so this may not have taken effect" : "";
  if (isPage && (writes || fields.length)) {
    throw new Error(`The reply is a web page${doubt}. It says: ${reason || "nothing"}`);
  }
  if (writes && fields.length && plain && !fits && !refused) {
    throw new Error(`The reply is not what was expected${doubt}. It says: ${reason}`);
  }

  const output = element("div");
  if (plan.reply && (!fields.length || typeof body !== "string" || !body)) {
    const run = { plan, values, output, base, url: response.url, bound: new Map() };
    runSteps(run, plan.reply, new Map([["Response", { status: response.status, body }]]));
  } else if (plain) output.append(element(isObject(body) ? "pre" : "p", {}, plain));
  if (output.textContent.trim() || plan.automatic) return { content: output, refused };
  return { content: element("p", {}, refused ? reason : "Done."), refused };
}

/** The paths in the reply's body that the template reads. An empty one is a loop over all of it. */
function fieldsRead({ reply, slots }) {
  const steps = (kind) => (reply ?? []).filter((step) => step.kind === kind);
  const shown = slots.filter(({ path }) => path !== ".body");
  const paths = [...shown, ...steps("loop")].map(({ path }) => /^\.body\b(.*)/.exec(path)?.[1]);
  const saved = steps("save").map(savedPath).filter(Boolean);
  return [...paths.filter((path) => path !== undefined), ...saved];
}

function savedPath(step) {
  return step.text.replace(/^\{?(\$\.?|Response\.body)?|\}$/g, "");
}

function verdictOf(body) {
  return dig(body, "ok") ?? dig(body, "success");
}

/** An `error` beside the data that was asked for is part of that data. */
function isRefusal(body, fits) {
  const verdict = verdictOf(body);
  if (typeof verdict === "boolean") return !verdict;
  const complaints = [dig(body, "error"), dig(body, "errors")].filter(Boolean).map(asText);
  const complains = complaints.some((text) => !["[]", "{}", "0"].includes(text));
  return !fits && (complains || /^(error|fail)/i.test(asText(dig(body, "status"))));
}

function read(text) {
  try {
    return parseJson(text);
  } catch {
    return text.trimEnd();
  }
}

function plainly(body, text, isPage) {
  if (isObject(body)) return JSON.stringify(body, null, 2);
  if (!isPage) return text.trim();
  const page = new DOMParser().parseFromString(text, "text/html");
  page.querySelectorAll("script, style").forEach((node) => node.remove());
  page.querySelectorAll("p, div, li, br, h1, h2, h3").forEach((node) => node.after(" "));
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
    if (step.kind === "save") run.saved = asText(dig(roots.get("Response").body, savedPath(step)));
    if (step.kind === "decode" && step.text === "base64") {
      const bytes = atob(run.saved.replaceAll("-", "+").replaceAll("_", "/"));
      run.saved = Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
    }
    if (step.kind === "loop") runLoop(run, step, roots);
  }
}

/** An `if:` is a loop without a name, which runs once if there is a value. */
function runLoop(run, loop, roots) {
  const value = dig(roots.get(loop.root), loop.path);
  let items = Array.isArray(value) ? value : [];
  if (!loop.name) items = value === false || ["", "[]", "{}"].includes(asText(value)) ? [] : [value];
  for (const item of items) runSteps(run, loop.steps, new Map([...roots, [loop.name, item]]));
  if (!items.length) runSteps(run, loop.otherwise, roots);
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
  const written = [];
  while (texts.nextNode()) written.push(texts.currentNode);
  // Each value has an element of its own, which keeps its lines and its direction of writing.
  const value = (number) => element("bdi", {}, give(slots[number]));
  for (const node of written) {
    node.replaceWith(...node.data.split(SLOT).map((part, index) => (index % 2 ? value(part) : part)));
  }
  for (const node of content.querySelectorAll("*")) {
    for (const { name, value } of [...node.attributes]) {
      if (["href", "src", "poster"].includes(name)) {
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
