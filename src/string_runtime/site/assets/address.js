// The last query that the reader sent, as part of the page's address: `/search/?words=x`.

// Names the action, where its fields alone would not.
const ACTION = "_act";

export function controlsOf({ section }) {
  return [...section.querySelectorAll("form [name]:not([type=file])")];
}

/** Only a look-up has an address, and never one that would show a password. */
function isAddressed({ plan, section }) {
  return plan.verb === "GET" && !section.querySelector("[type=password], [type=file]");
}

/** Puts the values of `given` into the form. Its other fields stay as they are. */
export function fillIn(action, given) {
  for (const control of controlsOf(action).filter(({ name }) => given.has(name))) {
    const values = given.getAll(control.name);
    if (control.type === "checkbox") control.checked = /^(true|on|1)$/.test(values[0]);
    else if (control.type !== "select-multiple") control.value = values[0];
    else for (const option of control.options) option.selected = values.includes(option.value);
  }
}

/** The action that a query is for, if any. */
export function actionFor(actions, query) {
  const isMeant = (action) =>
    query.has(ACTION)
      ? action.section.id === `act-${query.get(ACTION)}`
      : controlsOf(action).some(({ name }) => query.has(name));
  return actions.filter(isAddressed).find(isMeant);
}

export function pushAddress(actions, action) {
  if (!isAddressed(action)) return;
  const query = new URLSearchParams();
  for (const control of controlsOf(action)) {
    for (const value of valuesOf(control)) query.append(control.name, value);
  }
  if (actionFor(actions, query) !== action) query.set(ACTION, action.section.id.slice("act-".length));
  if (location.search !== `?${query}`) history.pushState(null, "", `?${query}`);
}

/** An empty field is left out, unless it was emptied of a default. */
function valuesOf(control) {
  if (control.type === "checkbox") {
    return control.checked || control.defaultChecked ? [control.checked] : [];
  }
  let values = [control.value];
  if (control.type === "select-multiple") values = [...control.selectedOptions].map((o) => o.value);
  if (values.some(Boolean)) return values;
  return control.defaultValue || control.querySelector("[selected]") ? [""] : [];
}
