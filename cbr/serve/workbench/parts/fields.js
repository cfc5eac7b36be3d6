// A field for a column. It says how it read what was typed, and gives no value that is in doubt.

import { debounced, fill, h, newId } from "../dom.js";
import { same, shown, titled } from "../words.js";
import { OTHER, Unreadable, inputFor, suggested } from "./inputs.js";

export function labelled(label, control, hint) {
  control.id ||= newId();
  control.autocomplete ||= "off"; // or the browser would store what was typed, to suggest it
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h("div.field", h("label", { for: control.id }, label), control,
    hint && h("small.soft", { id: `${control.id}-hint` }, hint));
}

const isNewLevel = ({ kind, choices }, value) => kind === "category" && !choices.some((each) => same(each, value));

/** A warning, if no case has had such a value. */
function novelty(column, value) {
  if (isNewLevel(column, value)) return column.more ? "Few cases or none have this value." : "No case has this value.";
  const place = { number: Number, date: (text) => Date.parse(`${text.slice(0, 10)}T${text.slice(11, 19) || "00:00"}Z`) }[column.kind];
  const outside = place && column.low !== undefined && (place(value) < place(column.low) || place(value) > place(column.high));
  return outside && `Outside the known range, ${shown(column.low)} to ${shown(column.high)}.`;
}

/** A record, such as a fix with its steps and its cost, has a field for each part. */
function record(column, value, { label, required, draft }) {
  const { example } = column;
  const kinds = { number: "number", boolean: "boolean", string: "text" };
  const parts = Object.entries({ ...example, ...value }).map(([name, part]) =>
    ({ name, within: column.name, kind: kinds[typeof (part ?? example[name])] ?? "object", example: example[name] ?? part, choices: [false, true] }));
  const inner = fields(parts, value ?? {}, draft);
  async function read() {
    const now = await inner.read();
    const given = Object.keys(known(now)).length > 0;
    if (required && !given) throw new Unreadable(`${label}: Fill this in.`);
    if (parts.every(({ name }) => same(now[name], value?.[name]))) return value;
    return given ? now : null;
  }
  return { element: h("fieldset.field.wide.record", h("legend", label), inner.element), read };
}

/**
 * `{element, read}`. `read` promises the value, or null for a gap. It fails with `Unreadable`, and
 * says why at the field. A `required` class that is new must be ticked as meant.
 * What is typed is kept in `draft`, and a new field with that draft begins with it.
 */
export function field(column, value = null, { label = titled(column.name), required = false, hint, draft } = {}) {
  if ([column.example, value ?? {}].every((each) => each?.constructor === Object)) return record(column, value, { label, required, draft });
  const key = JSON.stringify([column.within, column.name]);
  const element = h("div.field", { class: ["text", "object"].includes(column.kind) ? "wide" : null });
  const message = h("small.message", { id: newId(), "aria-live": "polite" });
  const meant = h("input", { type: "checkbox" });
  const question = h("label.meant", { hidden: true }, meant, "Add it as a new outcome");
  let input, first, swapped;

  function show(made) {
    input = made;
    first = swapped ? null : made.control.value;
    fill(element, [...labelled(label, made.control, hint).children], made.list, message, required && question);
    made.control.ariaRequired = required;
    made.control.setAttribute("aria-describedby", `${message.id} ${made.control.id}-hint`);
  }

  function swap() {
    swapped = true;
    show(suggested(column, null));
  }

  async function reading(text, asked) {
    if (input.control.validity.badInput) throw new Unreadable("This date is not complete.");
    if (!text.trim() && required && asked) throw new Unreadable("Fill this in.");
    // A control may show less than it was given, such as a time without its microseconds.
    if (text === first) return { value };
    return text.trim() ? input.read(text.trim()) : { value: null };
  }

  function say(text, kind) {
    fill(message, text).className = `message ${kind}`;
    input.control.ariaInvalid = kind === "bad";
  }

  async function read(asked = true) {
    const text = input.control.value;
    const isCurrent = () => text === input.control.value;
    try {
      const found = await reading(text, asked);
      if (!isCurrent()) return read(asked);
      const warning = found.value !== null && novelty(column, found.value);
      question.hidden = !(required && warning && isNewLevel(column, found.value) && text !== first);
      if (!question.hidden && !meant.checked) throw new Unreadable(`“${shown(found.value)}” is not one of the known outcomes.`);
      say([found.note, warning].filter(Boolean).join(" "), warning ? "warn" : "soft");
      return found.value;
    } catch (error) {
      if (!isCurrent()) return read(asked);
      if (!(error instanceof Unreadable)) throw error;
      say(error.message, "bad");
      throw new Unreadable(`${label}: ${error.message}`);
    }
  }

  // Whoever wants the value reads it again, and reports a failure.
  const check = debounced(() => read(false).catch(() => {}));
  element.addEventListener("input", ({ target }) => {
    if (target !== meant) meant.checked = false;
    if (target.tagName === "SELECT" && target.value === OTHER) {
      swap();
      input.control.focus();
    }
    if (input.control.value === first) draft?.delete(key);
    else draft?.set(key, { text: input.control.value, swapped });
    check();
  });
  // Half a date is no value, so typing it causes no input event.
  element.addEventListener("focusout", check);

  show(inputFor(column, value));
  if (draft?.has(key)) {
    if (draft.get(key).swapped) swap();
    input.control.value = draft.get(key).text;
    if (input.control.value === first) draft.delete(key);
  }
  check.now();
  return { element, read };
}

/** `{element, read, focus}` for several columns. `read` promises a value, or null, for each. */
export function fields(columns, values, draft) {
  const given = new Map(Object.entries(values));
  const all = columns.map((column) => [column.name, field(column, given.get(column.name), { draft })]);
  return {
    element: h("div.fields", { class: all.length > 16 ? "many" : null }, all.map(([, each]) => each.element)),
    focus: (name) => new Map(all).get(name).element.querySelector("input, select, textarea").focus(),
    read: async () => Object.fromEntries(await Promise.all(all.map(async ([name, each]) => [name, await each.read()]))),
  };
}

export const known = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== null));
