// A form's values to the request that `/act` would send for them.

import { asText, fill, isObject, parseJson, slotsIn, soleSlot, variables } from "./values.js";

const ACCEPT = "text/markdown, text/plain, application/json;q=0.9, */*;q=0.8";
const SEPARATORS = { comma: ",", space: " ", pipe: "|", tab: "\t" };
const LITERAL = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/;

/** The values by parameter name. One that was left empty is absent, unless it is always sent. */
export function readValues(plan, form) {
  const values = new Map();
  for (const { name, type, always } of plan.parameters) {
    const control = [...form.querySelectorAll("[name]")].find((each) => each.name === name);
    const list = type.endsWith("[]");
    let items = list ? control.value.split("\n").filter(Boolean) : [control.value].filter(Boolean);
    if (control.type === "checkbox") items = control.checked || always ? [`${control.checked}`] : [];
    if (control.files) items = [...control.files];
    if (control.type === "select-multiple") items = [...control.selectedOptions].map((o) => o.value);
    items = items.map((item) => typed(name, type.replace("[]", ""), item));
    if (items.length) values.set(name, list ? items : items[0]);
    else if (always && type === "string" && !control.files) values.set(name, "");
  }
  return values;
}

function typed(name, type, text) {
  if (type === "tuple") return text.split(",");
  if (["string", "path", "file"].includes(type) || text instanceof File) return text;
  try {
    return parseJson(text);
  } catch {
    if (type === "json" && !/^\s*[[{]/.test(text)) return text;
    if (Number.isFinite(Number(text))) return Number(text);
    throw new Error(`${name} is not valid as ${type}.`);
  }
}

export async function buildRequest(plan, values, base) {
  const filled = new Map();
  for (const slot of plan.slots.filter((each) => each.modifiers)) {
    filled.set(slot, await slotValue(plan, slot, values));
  }
  const text = (template, encode = String) =>
    fill(template, plan.slots, (slot) => encode(joined(filled.get(slot)), slot));
  const leftOut = (template) => {
    const slots = slotsIn(template, plan.slots);
    return slots.length > 0 && slots.every((slot) => filled.get(slot) === undefined);
  };
  const placed = (place) =>
    plan.parameters
      .filter((each) => each.place === place && values.has(each.name))
      .map((each) => [each, values.get(each.name)]);

  const headers = new Headers({ Accept: ACCEPT });
  for (const [name, value] of plan.headers) if (!leftOut(value)) headers.set(name, text(value));
  for (const [{ key }, value] of placed("header")) headers.set(key, joined(value));
  const body = makeBody(plan, placed, filled, text);
  if (body === undefined || body instanceof FormData) headers.delete("Content-Type");
  else if (!(body instanceof File)) headers.set("Content-Type", plan.media);
  const url = makeUrl(plan, placed("query").flatMap(pairs), text, leftOut, base);
  const signal = plan.timeout ? AbortSignal.timeout(plan.timeout * 1000) : null;
  return [url, { method: plan.verb, headers, body, signal, cache: "no-cache" }];
}

/** Undefined for a parameter that was left out. Braces that name nothing are the author's text. */
async function slotValue(plan, slot, values) {
  const declared = plan.parameters.some((each) => each.name === slot.name);
  let value = values.get(slot.name) ?? variables.get(slot.name);
  if (value === undefined) return declared ? undefined : slot.written;
  if (slot.index !== null) value = [value].flat()[slot.index] ?? "";
  for (const modifier of slot.modifiers) {
    const data = value instanceof Blob ? value : new Blob([joined(value)]);
    value = modifier.startsWith("base64") ? await base64(data) : data;
  }
  return value instanceof Blob ? value.text() : value;
}

async function base64(blob) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

function joined(value, separator = ",") {
  return Array.isArray(value) ? value.map(asText).join(separator) : asText(value);
}

function pairs([{ key, style, type }, value]) {
  if (style === "json") return [[key, JSON.stringify(value)]];
  if (style in SEPARATORS || type === "tuple") return [[key, joined(value, SEPARATORS[style])]];
  if (!isObject(value)) return [[key, asText(value)]];
  return Object.entries(value).flatMap(([name, item]) => {
    const inner = style === "deep" ? `${key}[${name}]` : Array.isArray(value) ? key : name;
    return pairs([{ key: inner, style }, item]);
  });
}

function makeUrl(plan, query, text, leftOut, base) {
  const [address, authored = ""] = plan.url.split("#")[0].split(/\?(.*)/s);
  const component = (value, slot) => {
    if (value.split(/[/\\]/).some((step) => step === "." || step === "..")) {
      throw new Error(`${slot.name} is part of a URL path, where . and .. are refused.`);
    }
    const reserved = plan.parameters.some((each) => each.name === slot.name && each.reserved);
    return encodeURIComponent(value).replace(/%2F/g, reserved ? "/" : "%2F");
  };
  const url = new URL(text(address, component), base);
  const replaced = new Set(query.map(([key]) => key));
  const kept = authored
    .split("&")
    .filter((pair) => pair && !leftOut(pair) && !replaced.has(pair.split("=")[0]))
    .map((pair) => text(pair, encodeURIComponent));
  url.search = [...kept, `${new URLSearchParams(query)}`].filter(Boolean).join("&");
  return url;
}

function makeBody(plan, placed, filled, text) {
  const { body, encoding } = plan;
  if (body !== null && encoding === "json") {
    return JSON.stringify(fillJson(plan, parseJson(body), filled, text));
  }
  if (body !== null) {
    const xml = (value) => value.replace(/[<>&"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
    return text(body, { form: encodeURIComponent, xml }[encoding]);
  }
  let fields = placed("field");
  if (placed("body").length) {
    const [[, whole]] = placed("body");
    if (whole instanceof File) return whole;
    if (encoding === "json") return JSON.stringify(whole);
    if (!isObject(whole)) return asText(whole);
    const style = encoding === "form" ? "deep" : "";
    fields = Object.entries(whole).map(([key, value]) => [{ key, style }, value]);
  } else if (!plan.sendsFields) return undefined;
  if (encoding === "form") return `${new URLSearchParams(fields.flatMap(pairs))}`;
  if (encoding === "multipart") {
    const parts = new FormData();
    for (const [{ key }, value] of fields) {
      for (const item of [value].flat()) parts.append(key, item instanceof File ? item : asText(item));
    }
    return parts;
  }
  return JSON.stringify(Object.fromEntries(fields.map(([{ key }, value]) => [key, value])));
}

/** A member whose value was left out is undefined, and so is left out too. */
function fillJson(plan, node, filled, text) {
  const inner = (item) => fillJson(plan, item, filled, text);
  if (Array.isArray(node)) return node.map(inner).filter((item) => item !== undefined);
  if (isObject(node)) {
    return Object.fromEntries(Object.entries(node).map(([key, item]) => [text(key), inner(item)]));
  }
  if (typeof node !== "string") return node;
  const slot = soleSlot(node, plan.slots);
  const value = filled.get(slot);
  if (!slot || (!slot.bare && value !== undefined)) return text(node);
  return typeof value === "string" && LITERAL.test(value) ? parseJson(value) : value;
}
