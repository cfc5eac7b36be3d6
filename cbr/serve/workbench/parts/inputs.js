// The control for each kind of column, and how its text is read.
//
// Each is `{control, read}`. `read(text)` gives `{value, note}`, or throws `Unreadable`.

import { Problem, post } from "../api.js";
import { h, newId } from "../dom.js";
import { count, rounded, same, shown } from "../words.js";

const MOST_IN_A_MENU = 100;
const LONGEST_NUMBER = 400;
export const OTHER = "other";

export class Unreadable extends Problem {
  constructor(message) {
    super(message, "invalid");
  }
}

/** A `select` of [value, text] pairs. */
export const menu = (options, chosen, attributes = {}) =>
  h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

/** A menu keeps a slip of the finger from making a new category. */
function fromMenu(column, value) {
  const choices = column.choices ?? [0, 1];
  const text = (each) => (same(choices, [0, 1]) && ["no (0)", "yes (1)"][each]) || shown(each);
  const values = value === null || choices.some((each) => same(each, value)) ? choices : [...choices, value];
  const options = [["", ""], ...values.map((each) => [JSON.stringify(each), text(each)])];
  if (column.kind === "category") options.push([OTHER, "Something else…"]);
  return { control: menu(options, value === null ? "" : JSON.stringify(value)), read: (chosen) => ({ value: JSON.parse(chosen) }) };
}

const folded = (text) => text.normalize("NFKC").replaceAll(/\s+/g, " ").replace(/(?<=\p{L})\.$/u, "").toLowerCase();

/** Typed, with the known values offered. One that can only be a known value is that value. */
export function suggested({ choices }, value) {
  const list = h("datalist", { id: newId() }, choices.map((each) => h("option", { value: shown(each) })));
  const control = h("input", { list: list.id, value: value === null ? "" : shown(value) });
  function read(text) {
    const exact = [value, ...choices].find((each) => each !== null && shown(each) === text);
    if (exact !== undefined) return { value: exact };
    const alike = choices.filter((each) => folded(shown(each)) === folded(text));
    if (alike.length === 1) return { value: alike[0], note: `Read as “${shown(alike[0])}”.` };
    return { value: typeof choices[0] === "number" && Number.isFinite(+text) ? +text : text };
  }
  return { control, list, read };
}

/**
 * The server reads all but a plain number, so that it means what it would in a file. "250.000" is
 * not plain if 250 is less than the lowest known value, since its point may mark the thousands.
 */
async function numberIn(text, low) {
  if (/^-?\d{1,300}(\.\d+)?$/.test(text) && !(/\.\d\d0$/.test(text) && +text < low)) return +text;
  const { numbers } = text.length > LONGEST_NUMBER ? { numbers: [] } : await post("numbers", { text });
  if (!numbers.length) throw new Unreadable("This is not a number.");
  if (numbers.length > 1) throw new Unreadable(`This could be ${numbers.join(" or ")}. Type the one that you mean.`);
  return +numbers[0];
}

/** A setting may have `limits`, be `whole`, and take a percentage of `total`. */
function number({ low, high, limits, whole, total, placeholder }, value) {
  const range = low === undefined ? "" : [low, high].map((end) => (end % 1 ? rounded(end) : shown(end))).join(" to ");
  async function read(text) {
    let found = await numberIn(text, low);
    if (total && text.includes("%")) {
      found = +(found * total).toPrecision(12);
      if (whole && found > 0) found = Math.max(1, Math.floor(found));
    }
    if (limits && (found < limits[0] || found > limits[1] || (whole && found % 1))) {
      throw new Unreadable(`Give a ${whole ? "whole " : ""}number from ${limits.map(count).join(" to ")}.`);
    }
    return { value: found, note: +text !== found && `Read as ${shown(found)}.` };
  }
  return { control: h("input", { value, placeholder: placeholder ?? range, spellcheck: "false" }), read };
}

function date(column, value) {
  const timed = [value, column.low, column.high].some((each) => each && shown(each).length > 10);
  const text = value && String(value).slice(0, timed ? 19 : 10);
  const control = h("input", { type: timed ? "datetime-local" : "date", step: 1, value: text, max: timed ? "9999-12-31T23:59:59" : "9999-12-31" });
  return { control, read: (typed) => ({ value: typed.replace(/T\d\d:\d\d$/, "$&:00") }) };
}

/** A list of words is typed with commas, and anything else as JSON. */
function object({ example }, value) {
  const words = (list) => Array.isArray(list) && list.every((each) => typeof each === "string" && !each.includes(","));
  const plain = words(value ?? example);
  const spelt = (given) => (given === null ? "" : plain && words(given) ? given.join(", ") : JSON.stringify(given));
  const placeholder = spelt(example ?? null).slice(0, 60);
  function read(text) {
    try {
      return { value: plain ? text.split(",").map((each) => each.trim()).filter(Boolean) : JSON.parse(text) };
    } catch {
      if (typeof (value ?? example ?? "") === "string") return { value: text };
      throw new Unreadable(`Write it like this: ${placeholder || spelt(value)}`);
    }
  }
  return { control: h("input", { value: spelt(value), placeholder }), read };
}

export function inputFor(column, value) {
  const read = (text) => ({ value: text });
  switch (column.kind) {
    case "number": return (column.binary ? fromMenu : number)(column, value);
    case "date": return date(column, value);
    case "object": return object(column, value);
    case "text": return { control: h("textarea", { rows: 3 }, value === null ? "" : String(value)), read };
    case "category":
      if (column.more || column.choices.length > MOST_IN_A_MENU) return suggested(column, value);
  }
  if (column.choices) return fromMenu(column, value);
  return { control: h("input", { value, placeholder: column.quintiles && `such as ${shown(column.quintiles[1])}` }), read };
}
