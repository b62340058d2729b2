// Runs the page's forms, its default action and its `act:` links.
// What a reader typed is cleared only when the back end has plainly taken it.

import { actionFor, fillIn, pushAddress } from "./address.js";
import { element } from "./dom.js";
import { showReply } from "./reply.js";
import { buildRequest, readValues } from "./request.js";

// After this long the reader is told, and may send again. A later reply is still shown.
const PATIENCE_MS = 8000;
const MAY_HAVE_RUN = " It may have taken effect, so check before you send it again.";

// An action's URL is relative to its document, which is the Markdown twin.
const base = document.querySelector('link[rel="alternate"]').href;
const actions = [...document.querySelectorAll("form[data-plan]")].map((form) => ({
  form,
  plan: JSON.parse(form.getAttribute("data-plan")),
  button: form.querySelector("button"),
  section: form.closest("section"),
  result: form.closest("section").querySelector(".result"),
  turn: 0,
}));

async function run(action, { unasked = false } = {}) {
  const { form, plan, section } = action;
  const turn = ++action.turn;
  // A reply to an earlier press must not replace that to a later one.
  const answer = (content, state) => turn === action.turn && show(action, content, state);
  const sent = typedInto(form);
  let timer;
  action.button.disabled = true;
  action.result.setAttribute("aria-busy", "true");
  try {
    const values = readValues(plan, form);
    const [url, options] = await buildRequest(plan, values, base);
    if (unasked && url.origin !== location.origin) {
      section.classList.remove("live");
      return answer("");
    }
    const caution = plan.verb === "GET" ? "" : MAY_HAVE_RUN;
    const waiting = element("p", {}, `${url.host} has not answered yet.${caution}`);
    timer = setTimeout(() => answer(waiting, "failed"), PATIENCE_MS);
    const lost = (error) => {
      const late = /Timeout|Abort/.test(error.name);
      const cause = late ? "took too long" : "is unreachable, or refuses this site";
      throw new Error(`${url.host} ${cause}.${caution}`);
    };
    const response = await fetch(url, options).catch(lost);
    const data = await response.blob().catch(lost);
    const { content, refused } = await showReply(plan, values, response, data, base);
    answer(content, refused ? "failed" : "");
    if (plan.verb !== "GET" && !refused) {
      if (typedInto(form) === sent) HTMLFormElement.prototype.reset.call(form);
      runDefault();
    }
  } catch (error) {
    answer(element("p", {}, error.message), "failed");
  } finally {
    clearTimeout(timer);
  }
}

function show({ button, result }, content, state = "") {
  result.replaceChildren(...[content].filter(Boolean));
  result.className = `result ${state}`.trim();
  result.removeAttribute("aria-busy");
  button.disabled = false;
}

function typedInto(form) {
  return `${new URLSearchParams(new FormData(form))}`;
}

/** As for an agent, only a GET to the page's own origin runs without being asked for. */
function runDefault() {
  for (const action of actions) if (action.plan.automatic) run(action, { unasked: true });
}

/** A link fills its form in. Only the reader sends one that changes something. */
function followActionLink(event) {
  const found = /^#(act-[\w-]+)(?:\?(.*))?$/.exec(event.target.closest("a")?.getAttribute("href"));
  const action = actions.find(({ section }) => section.id === found?.[1]);
  if (!action) return;
  event.preventDefault();
  fillIn(action, new URLSearchParams(found[2]));
  action.section.scrollIntoView({ block: "nearest" });
  if (action.plan.verb === "GET") action.button.click();
  else action.button.focus();
}

/** The query that the page shows the reply to, so that a change of `#section` sends nothing. */
let shown = "";

/** Makes the page show what its address asks for: on arrival, and after Back or Forward. */
function followAddress() {
  if (location.search === shown) return;
  const query = new URLSearchParams(location.search);
  const [before, asked] = [new URLSearchParams(shown), query].map((each) => actionFor(actions, each));
  shown = location.search;
  for (const action of [before, asked].filter(Boolean)) {
    HTMLFormElement.prototype.reset.call(action.form);
    action.turn++;
    show(action, "");
  }
  if (before?.plan.automatic && before !== asked) run(before, { unasked: true });
  if (!asked) return;
  fillIn(asked, query);
  if (HTMLFormElement.prototype.checkValidity.call(asked.form)) run(asked);
}

for (const action of actions) {
  action.button.disabled = false;
  action.form.addEventListener("submit", (event) => {
    event.preventDefault();
    pushAddress(actions, action);
    shown = location.search;
    run(action);
  });
}
document.addEventListener("click", followActionLink);
addEventListener("popstate", followAddress);
runDefault();
followAddress();
