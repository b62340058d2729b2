// Runs the page's forms, its default action and its `act:` links.

import { element, showReply } from "./reply.js";
import { buildRequest, readValues } from "./request.js";

// An action's URL is relative to its document, which is the Markdown twin.
const base = document.querySelector('link[rel="alternate"]').href;
const actions = [...document.querySelectorAll("form[data-plan]")].map((form) => ({
  form,
  plan: JSON.parse(form.getAttribute("data-plan")),
  button: form.querySelector("button"),
  section: form.closest("section"),
}));

async function run({ form, plan, button, section }, { unasked = false } = {}) {
  const result = section.querySelector(".result");
  button.disabled = true;
  result.setAttribute("aria-busy", "true");
  try {
    const values = readValues(plan, form);
    const [url, options] = await buildRequest(plan, values, base);
    if (unasked && url.origin !== location.origin) return section.classList.remove("live");
    const response = await fetch(url, options).catch((error) => {
      const late = error.name === "TimeoutError";
      throw new Error(`${url.host} ${late ? "took too long" : "is unreachable, or refuses this site"}.`);
    });
    result.replaceChildren(await showReply(plan, values, response, base));
    result.classList.remove("failed");
    if (plan.verb !== "GET") {
      HTMLFormElement.prototype.reset.call(form);
      runDefault();
    }
  } catch (error) {
    result.replaceChildren(element("p", {}, error.message));
    result.classList.add("failed");
  } finally {
    button.disabled = false;
    result.removeAttribute("aria-busy");
  }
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
  const given = new URLSearchParams(found[2]);
  for (const control of action.section.querySelectorAll("[name]:not([type=file])")) {
    if (!given.has(control.name)) continue;
    if (control.type === "checkbox") control.checked = given.get(control.name) === "true";
    else control.value = given.get(control.name);
  }
  action.section.scrollIntoView({ block: "nearest" });
  if (action.plan.verb === "GET") action.button.click();
  else action.button.focus();
}

for (const action of actions) {
  action.button.disabled = false;
  action.form.addEventListener("submit", (event) => {
    event.preventDefault();
    run(action);
  });
}
document.addEventListener("click", followActionLink);
runDefault();
