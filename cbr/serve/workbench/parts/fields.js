// An input for each kind of column. An empty one is a gap.

import { h, newId } from "../dom.js";
import { rounded, same, shown, titled } from "../words.js";

const MOST_IN_A_MENU = 100;

export function labelled(label, control, hint) {
  control.id ||= newId();
  control.autocomplete ||= "off"; // or the browser would store what was typed, to suggest it
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div.field", h("label", { for: control.id }, label), control,
    hint && h("small.soft", { id: `${control.id}-hint` }, hint));
}

/** A `select` of [value, text] pairs. */
export const menu = (options, chosen, attributes = {}) =>
  h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

function fromMenu(column, value) {
  const known = value === null || column.choices.some((each) => same(each, value));
  const values = [null, ...column.choices, ...(known ? [] : [value])];
  const options = values.map((each, place) => [place || "", place ? shown(each) : ""]);
  const control = menu(options, values.findIndex((each) => same(each, value)) || "");
  return { control, read: () => values[control.selectedIndex] ?? null };
}

/** Typed, with the known values offered. One that is spelt as a known value is that value. */
function suggested({ choices }, value) {
  const list = h("datalist", { id: newId() }, choices.map((each) => h("option", { value: shown(each) })));
  const control = h("input", { list: list.id, value: value === null ? "" : shown(value) });
  function read(text) {
    const known = [value, ...choices].find((each) => each !== null && shown(each) === text);
    return known ?? (typeof choices[0] === "number" && Number.isFinite(+text) ? +text : text);
  }
  return { control, list, read };
}

function number({ low, high }, value) {
  const placeholder = low === undefined ? "" : [low, high].map((end) => (end % 1 ? rounded(end) : shown(end))).join(" to ");
  return { control: h("input", { type: "number", step: "any", value, placeholder }), read: Number };
}

function date(column, value) {
  const timed = [value, column.low, column.high].some((each) => each && shown(each).length > 10);
  const text = value && String(value).slice(0, timed ? 19 : 10);
  return { control: h("input", { type: timed ? "datetime-local" : "date", step: 1, value: text }) };
}

/** A list of words is typed with commas, and anything else as JSON. */
function object({ example }, value) {
  const words = (list) => Array.isArray(list) && list.every((each) => typeof each === "string" && !each.includes(","));
  const plain = words(value ?? example);
  const spelt = (given) => (given === null ? "" : plain && words(given) ? given.join(", ") : JSON.stringify(given));
  function read(text) {
    try {
      return plain ? text.split(",").map((each) => each.trim()).filter(Boolean) : JSON.parse(text);
    } catch {
      return text;
    }
  }
  return { control: h("input", { value: spelt(value), placeholder: spelt(example ?? null).slice(0, 60) }), read };
}

function inputFor(column, value) {
  switch (column.kind) {
    case "number": return number(column, value);
    case "date": return date(column, value);
    case "object": return object(column, value);
    case "text": return { control: h("textarea", { rows: 3 }, value === null ? "" : String(value)) };
    case "category":
      if (column.more || column.choices.length > MOST_IN_A_MENU) return suggested(column, value);
  }
  return column.choices ? fromMenu(column, value) : { control: h("input", { value, placeholder: column.quintiles && `such as ${shown(column.quintiles[1])}` }) };
}

/** A record, such as a fix with its steps and its cost, has an input for each part. */
function record(example, value, label) {
  const kinds = { number: "number", boolean: "boolean", string: "text" };
  const parts = Object.entries({ ...example, ...value }).map(([name, part]) =>
    ({ name, kind: kinds[typeof (part ?? example[name])] ?? "object", example: part, choices: [false, true] }));
  const inner = fields(parts, value ?? {});
  const read = () => (Object.keys(known(inner.read())).length ? inner.read() : null);
  const first = read();
  return {
    element: h("fieldset.field.wide.record", h("legend", label), inner.element),
    read: () => (same(read(), first) ? value : read()),
  };
}

/** `{element, read}`. */
export function field(column, value = null, { label = titled(column.name), required = false } = {}) {
  if ([column.example, value ?? {}].every((each) => each?.constructor === Object)) return record(column.example, value, label);
  const { control, list, read = String } = inputFor(column, value);
  control.required = required;
  const element = labelled(label, control);
  element.classList.toggle("wide", ["text", "object"].includes(column.kind));
  if (list) element.append(list);
  const first = control.value;
  const made = {
    element,
    read() {
      // An input may show less than it was given, such as a time without its microseconds.
      if (control.value === first) return value;
      return control.value.trim() ? read(control.value.trim()) : null;
    },
  };
  // A menu keeps a slip of the finger from making a new category.
  if (column.kind === "category" && !list) {
    control.append(h("option", { value: "other" }, "Something else…"));
    control.addEventListener("change", () => {
      if (control.value !== "other") return;
      const typed = field({ ...column, more: true }, null, { label, required });
      made.read = typed.read;
      element.replaceWith(typed.element);
      typed.element.querySelector("input").focus();
    });
  }
  return made;
}

/** `{element, read}` for several columns. `read` gives a value, or null, for each. */
export function fields(columns, values) {
  const all = columns.map((column) => [column.name, field(column, new Map(Object.entries(values)).get(column.name))]);
  return {
    element: h("div.fields", { class: all.length > 16 ? "many" : null }, all.map(([, each]) => each.element)),
    read: () => Object.fromEntries(all.map(([name, each]) => [name, each.read()])),
  };
}

export const known = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
