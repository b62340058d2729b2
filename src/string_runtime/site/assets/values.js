// JSON with exact numbers, and the slots that site/forms.py leaves in an action's templates.

export const SLOT = /sfmdslot(\d+)x/g;

/** The `{name}` variables that replies on this page have set. */
export const variables = new Map();

export function parseJson(text) {
  const exact = (_, value, context) =>
    typeof value === "number" && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, exact);
}

export function isObject(value) {
  return value !== null && typeof value === "object" && !JSON.isRawJSON?.(value);
}

export function asText(value) {
  if (value === null || value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function dig(value, path) {
  for (const key of path.match(/[^.[\]]+/g) ?? []) {
    const has = isObject(value) && Object.prototype.propertyIsEnumerable.call(value, key);
    value = has ? value[key] : null;
  }
  return value;
}

/** One pass: what `give` returns for a slot is never looked at again. */
export function fill(text, slots, give) {
  return text.replace(SLOT, (_, number, offset) => give(slots[number], offset));
}

export function slotsIn(text, slots) {
  return [...text.matchAll(SLOT)].map((found) => slots[found[1]]);
}

export function soleSlot(text, slots) {
  return text.replace(SLOT, "") === "" && slotsIn(text, slots).length === 1
    ? slotsIn(text, slots)[0]
    : null;
}
