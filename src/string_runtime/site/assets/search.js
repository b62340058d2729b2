// The header's search box. The site's text is fetched on first use, and searched in the browser.
// The words are kept in the address, so that Back, a reload and a link all show the same results.

import { element, top } from "./dom.js";
import { excerptOf, matchesIn, SectionIndex } from "./ranking.js";

const PARAMETER = "find";
const MOST_SHOWN = 30;
const MOST_SUGGESTED = 3;

const box = document.querySelector(".search");
const input = box.querySelector("input");
const panel = box.querySelector(".found");
const status = panel.querySelector("[role=status]");
const list = panel.querySelector("ul");
let loading;

/** Gives null if it cannot be had, and is then tried again by the next search. */
function loadIndex() {
  loading ??= fetch(new URL("sfmd-assets/search.json", top), { cache: "no-cache" })
    .then((response) => response.json())
    .then((sections) => new SectionIndex(sections))
    .catch(() => (loading = null));
  return loading;
}

async function search() {
  const query = input.value.trim();
  panel.hidden = !query;
  if (!query) return;
  if (!list.children.length) status.textContent = "Searching…";
  const index = await loadIndex();
  if (query !== input.value.trim()) return;
  const { sections, partial } = index?.search(query) ?? { sections: [] };
  status.textContent = index ? summary(sections.length, partial) : "The site's text did not load.";
  list.replaceChildren(...sections.slice(0, MOST_SHOWN).map((each) => row(each, query)));
  panel.scrollTop = 0;
}

function summary(count, partial) {
  if (!count) return "Nothing matches.";
  let text = count === 1 ? "1 result" : `${count} results`;
  if (count > MOST_SHOWN) text = `The best ${MOST_SHOWN} of ${text}`;
  return partial ? `${text}, with only some of the words` : text;
}

function row({ page, title, id, heading, text }, query) {
  const href = new URL(id ? `${page}#${encodeURIComponent(id)}` : page, top);
  const name = element("strong", {}, ...marked(id ? `${title} › ${heading}` : title, query));
  const excerpt = element("span", {}, ...marked(excerptOf(text, query), query));
  return element("li", {}, element("a", { href, dir: "auto" }, name, excerpt));
}

function marked(text, query) {
  const pieces = [];
  let position = 0;
  for (const { start, end } of matchesIn(text, query)) {
    pieces.push(text.slice(position, start), element("mark", {}, text.slice(start, end)));
    position = end;
  }
  return [...pieces, text.slice(position)];
}

function remember(query) {
  const url = new URL(location.href);
  if (query) url.searchParams.set(PARAMETER, query);
  else url.searchParams.delete(PARAMETER);
  if (url.href !== location.href) history.replaceState(history.state, "", url);
}

function restore() {
  input.value = new URLSearchParams(location.search).get(PARAMETER) ?? "";
  search();
}

function close() {
  input.value = "";
  panel.hidden = true;
  remember("");
}

function onKey(event) {
  if (event.isComposing) return;
  const stops = [input, ...list.querySelectorAll("a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(document.activeElement) + step]?.focus();
  } else if (event.key === "Enter" && event.target === input) {
    // Puts a phone's keyboard away. A second Enter opens the best result.
    search().then(() => panel.hidden || list.querySelector("a")?.focus());
  }
}

/** On the page for a missing address: the pages that its last words suggest. */
async function suggest(host) {
  const last = location.pathname.split("/").findLast((step) => step && !/^index\./.test(step));
  const query = new URLSearchParams(`words=${last ?? ""}`).get("words").replace(/\.\w+$/, "");
  const sections = (await loadIndex())?.search(query).sections.slice(0, MOST_SUGGESTED) ?? [];
  if (!sections.length) return;
  const rows = sections.map((each) => row(each, query));
  host.append(element("h2", {}, "Perhaps one of these"), element("ul", {}, ...rows));
}

input.addEventListener("focus", loadIndex);
input.addEventListener("input", () => {
  search();
  remember(input.value.trim());
});
box.addEventListener("keydown", onKey);
addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea, select");
  if (event.key === "/" && !typing && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    input.focus();
  } else if (event.key === "Escape" && (!panel.hidden || event.target === input)) {
    if (box.contains(document.activeElement)) document.activeElement.blur();
    close();
  }
});
addEventListener("pointerdown", ({ target }) => {
  if (!panel.hidden && !box.contains(target)) close();
});
addEventListener("popstate", restore);
// A browser puts back what a field held after the page has loaded.
addEventListener("pageshow", restore);
restore();
document.querySelectorAll(".suggested").forEach(suggest);
