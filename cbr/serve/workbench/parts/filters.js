// Filters on columns: those in force, as a list for each column, and a form to add one.

import { fill, h } from "../dom.js";
import { same, shown, titled } from "../words.js";
import { field, labelled } from "./fields.js";
import { Unreadable, menu } from "./inputs.js";
import { submits } from "./states.js";

const RANGED = ["number", "date"];
const isValue = (wanted) => wanted?.constructor !== Object;

/** The `where` of the API. A case must have one of a column's values, and pass all its other filters. */
export function whereOf(chosen) {
  return Object.fromEntries(Object.entries(chosen).map(([name, all]) => {
    const values = all.filter(isValue);
    const tests = [...(values.length ? [values] : []), ...all.filter((each) => !isValue(each))];
    // A list means "any of these", so "all of these" is "fails none".
    return [name, tests.length === 1 ? tests[0] : { not: tests.map((test) => ({ not: test })) }];
  }));
}

function described(wanted) {
  if (wanted === null) return "is empty";
  if (isValue(wanted)) return `is ${shown(wanted)}`;
  if (wanted.contains) return `contains ${shown(wanted.contains)}`;
  if ("not" in wanted) return `is not ${wanted.not === null ? "empty" : shown(wanted.not)}`;
  const [low, high] = wanted.between;
  return [low !== null && `from ${shown(low)}`, high !== null && `up to ${shown(high)}`].filter(Boolean).join(" ");
}

/** `{inputs, read}` for a filter on one column. Left empty, it finds the gaps. */
function condition(column) {
  if (RANGED.includes(column.kind) && !column.binary) {
    const ends = ["From", "To"].map((label) => field(column, null, { label }));
    async function read() {
      const [low, high] = await Promise.all(ends.map((end) => end.read()));
      if (low !== null && high !== null && low > high) throw new Unreadable("“From” must not be more than “To”.");
      return low === null && high === null ? null : { between: [low, high] };
    }
    return { inputs: ends.map((end) => end.element), read };
  }
  if (["text", "object"].includes(column.kind)) {
    const input = h("input");
    return { inputs: labelled("Contains", input), read: () => (input.value ? { contains: input.value } : null) };
  }
  const [test, value] = [menu([["is", "is"], ["not", "is not"]]), field(column, null, { label: "Value" })];
  return {
    inputs: [labelled("Test", test), value.element],
    read: async () => (test.value === "not" ? { not: await value.read() } : value.read()),
  };
}

/** It edits `chosen` in place, and then calls `changed`. */
export function filters(columns, chosen, changed) {
  const [chips, inputs] = [h("div.chips"), h("div.row")];
  const picker = menu(columns.map((column, place) => [place, titled(column.name)]), 0, { onchange: pick });
  let current;
  function pick() {
    current = condition(columns[picker.value]);
    fill(inputs, current.inputs);
  }
  const without = (name, wanted) => (chosen[name] ?? []).filter((each) => !same(each, wanted));
  function drawChips() {
    fill(chips, Object.entries(chosen).map(([name, all]) => all.map((wanted, place) => {
      const text = `${isValue(wanted) && all.slice(0, place).some(isValue) ? "or " : ""}${titled(name)} ${described(wanted)}`;
      return h("button.chip", { type: "button", "aria-label": `Drop the filter: ${text}`, onclick: () => update(name, without(name, wanted)) }, text, " ×");
    })));
  }
  function update(name, all) {
    if (all.length) chosen[name] = all;
    else delete chosen[name];
    panel.open = false;
    panel.firstChild.focus();
    drawChips();
    changed();
  }
  async function add() {
    const { name } = columns[picker.value];
    const wanted = await current.read();
    update(name, [...without(name, wanted), wanted]);
    pick();
  }
  const panel = h("details", h("summary", "Add a filter"),
    h("form.row", submits(add), labelled("Column", picker), inputs, h("button", "Filter")));
  pick();
  drawChips();
  return h("div.filters", chips, panel);
}
