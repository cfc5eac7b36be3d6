// The precedents side by side, each adjusted for how it differs from the situation.

import { h, wrappable } from "../dom.js";
import { clipped, percent, roundedLike, same, shown, spoken, titled } from "../words.js";
import { card, caseLink, table } from "./layout.js";

const MOST_ROWS = 6;
const UNEXPLAINED = "(unexplained)";

export function grid(model, { query, solution: { adjustments, outcome } }) {
  if (!adjustments?.length || outcome === null) return null;
  const numeric = model.task === "number";
  const size = (name) => adjustments.reduce((sum, { changes }) => sum + Math.abs(changes[name] ?? 0), 0);
  const names = [...new Set(adjustments.flatMap(({ changes }) => Object.keys(changes)))].filter(size);
  if (!names.length) return null;
  const amount = numeric ? roundedLike(Math.max(...names.map(size)) / adjustments.length, model.outcome) : (share) => (100 * share).toFixed(1);
  const isSlight = (move = 0) => amount(Math.abs(move)) === amount(0);
  const visible = names.filter((name) => !adjustments.every(({ changes }) => isSlight(changes[name])));
  const first = visible.filter((name) => name !== UNEXPLAINED).sort((a, b) => size(b) - size(a)).slice(0, MOST_ROWS);
  const rest = names.filter((name) => name !== UNEXPLAINED && !first.includes(name));
  const signed = (move) => (isSlight(move) ? "–" : `${move < 0 ? "−" : "+"}${amount(Math.abs(move))}`);
  const row = (label, text, kind) => h("tr", { class: kind }, h("th", { scope: "row" }, label), adjustments.map((each) => h("td.number", text(each))));
  const small = (value, before) => h("small.soft", before, wrappable(clipped(shown(value), 20)));
  const value = (values, name, before) => name in query && small(values[name], before);
  const rows = [
    row(`Its ${spoken(model.outcome.name)}`, (each) => [amount(each.stored), !numeric && small(each.case[model.outcome.name])]),
    first.map((name) => row([titled(name), value(query, name, "yours: ")], (each) => [signed(each.changes[name] ?? 0), value(each.case, name)])),
    rest.length > 0 && row(`The other ${rest.length}`, ({ changes }) => signed(rest.reduce((sum, name) => sum + (changes[name] ?? 0), 0))),
    names.includes(UNEXPLAINED) && row("Unexplained", ({ changes }) => signed(changes[UNEXPLAINED] ?? 0)),
    row("Adjusted", ({ adjusted }) => amount(adjusted), "total"),
    row("Share of the answer", ({ weight }) => percent(weight)),
  ];
  const headings = ["Step", ...adjustments.map(({ id }) => h("th.number", { scope: "col" }, caseLink(id)))];
  const lead = "What each would have been in your situation.";
  const interacts = adjustments.some((each) => first.some((name) => same(query[name], each.case[name]) && !isSlight(each.changes[name])));
  return card("Adjusted precedents", numeric ? lead : `${lead} The figures are the chance of ${shown(outcome)}, out of 100.`,
    table("Adjusted precedents", headings, rows, "adjusted"),
    h("p.key.soft", names.includes(UNEXPLAINED) && "“Unexplained” takes off what no value accounts for and other cases do not bear out, such as luck. ",
      interacts && "An equal value can count too, where its effect depends on another."));
}
