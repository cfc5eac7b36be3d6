// One situation beside the cases most like it, with the differences marked.

import { fill, h, wrappable } from "../dom.js";
import { clipped, percent, same, shown, titled } from "../words.js";
import { caseLink, shape, table } from "./layout.js";
import { outcomeChip } from "./outcomes.js";
import { button } from "./states.js";

// With no more attributes than this, each case reads better as a row.
const FEW = 3;
const FIRST_ROWS = 8;
// Numbers and dates are close within this share of the range of the middle 60% of the cases.
const CLOSE = 0.4;

function withWordsMarked(text, words) {
  const matched = new Set(words);
  return text.split(/([\p{L}\p{M}\p{N}]+)/u).map((piece) => (matched.has(piece.toLowerCase()) ? h("mark", piece) : piece));
}

function compared(column, own, match) {
  const value = match.case[column.name];
  const text = clipped(shown(value), 400);
  if (own === null || own === undefined || value === null) return h("td.soft", { class: column.kind }, text);
  if (column.kind === "text") return h("td.text", withWordsMarked(text, match.words?.[column.name]));
  if (same(own, value) || shown(own) === shown(value)) return h("td", { class: column.kind }, wrappable(text));
  const place = { number: Number, date: Date.parse }[column.kind];
  const spread = place && column.quintiles && place(column.quintiles.at(-1)) - place(column.quintiles[0]);
  const close = place && Math.abs(place(value) - place(own)) <= CLOSE * spread;
  const [sign, word] = !place ? ["≠", "different"] : place(value) > place(own) ? ["↑", "higher"] : ["↓", "lower"];
  return h("td", { class: `${column.kind} ${close ? "near" : "differs"}` },
    wrappable(text), h("span.sign", { role: "img", "aria-label": close ? `a little ${word}` : word }, sign));
}

const likeness = (match) => h("span.likeness", { "--share": match.similarity }, percent(match.similarity));

/**
 * `subject` is `{label, case}`, and its outcome is shown if it has one. Attributes come in the
 * order of `weight(column)`, the greatest first.
 */
export function comparison(model, subject, matches, weight = (column) => column.importance ?? 0) {
  const given = (column) => (subject.case[column.name] ?? null) !== null;
  const columns = model.attributes.toSorted((a, b) => given(b) - given(a) || weight(b) - weight(a));
  const outcome = (values) => (model.outcome.name in values ? outcomeChip(model, values[model.outcome.name]) : "?");
  const lines = [
    model.outcome && [titled(model.outcome.name), h("td.own", { class: model.outcome.kind }, outcome(subject.case)),
      matches.map((each) => h("td", { class: model.outcome.kind }, outcome(each.case)))],
    ["Alike", h("td.own"), matches.map((each) => h("td", likeness(each)))],
    ...columns.map((column) => [
      titled(column.name),
      h("td.own", { class: column.kind }, wrappable(clipped(shown(subject.case[column.name]), 400))),
      matches.map((match) => compared(column, subject.case[column.name], match)),
    ]),
  ].filter(Boolean).map(([label, own, others]) => [label, own, ...others]);
  const names = [subject.label, ...matches.map((match) => caseLink(match.id))];
  const key = h("p.key.soft",
    columns.some((column) => column.kind !== "text") && [h("span.swatch"), "A clear difference. An arrow alone is a slight one. "],
    columns.some((column) => column.kind === "text") && [h("mark", "Marked"), " words are in both."]);
  if (columns.length <= FEW) {
    const rows = names.map((name, at) => h("tr", h("th", { scope: "row", class: at ? null : "own" }, name), lines.map((line) => line[at + 1])));
    return [table("Similar cases", ["Case", ...lines.map(([label]) => label)], rows, `comparison ${shape(model)}`), key];
  }
  const rows = lines.map(([label, ...cells]) => h("tr", h("th", { scope: "row" }, label), cells));
  const extra = columns.length > FIRST_ROWS + 2 ? rows.slice(FIRST_ROWS - columns.length) : [];
  const more = extra.length > 0 && button("", () => toggle(!extra[0].hidden), { class: "quiet", "data-key": "rows" });
  function toggle(hidden) {
    for (const row of extra) row.hidden = hidden;
    fill(more, hidden ? `Show all ${columns.length} attributes` : "Show fewer").ariaExpanded = !hidden;
  }
  if (more) toggle(true);
  const headings = ["Attribute", h("th.own", { scope: "col" }, subject.label), ...names.slice(1)];
  return [table("Similar cases", headings, rows, "comparison across"), h("div.below", key, more)];
}
