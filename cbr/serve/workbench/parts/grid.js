// The precedents side by side, each adjusted for how it differs from the situation.

import { h } from "../dom.js";
import { clipped, percent, roundedLike, shown, titled } from "../words.js";
import { card, caseLink, table } from "./layout.js";

const MOST_ROWS = 6;
const UNEXPLAINED = "(unexplained)";

export function grid(model, { query, solution: { adjustments, outcome } }) {
  if (!adjustments?.length || outcome === null) return null;
  const numeric = model.task === "number";
  const size = (name) => adjustments.reduce((sum, { changes }) => sum + Math.abs(changes[name] ?? 0), 0);
  const names = [...new Set(adjustments.flatMap(({ changes }) => Object.keys(changes)))].filter(size);
  if (!names.length) return null;
  const first = names.filter((name) => name !== UNEXPLAINED).sort((a, b) => size(b) - size(a));
  const rest = first.splice(MOST_ROWS);
  const amount = numeric ? roundedLike(Math.max(...names.map(size)) / adjustments.length) : (share) => (100 * share).toFixed(1);
  const signed = (move) => (amount(Math.abs(move)) === amount(0) ? "–" : `${move < 0 ? "−" : "+"}${amount(Math.abs(move))}`);
  const row = (label, text, kind) => h("tr", { class: kind }, h("th", { scope: "row" }, label), adjustments.map((each) => h("td.number", text(each))));
  const value = (values, name) => name in query && h("small.soft", clipped(shown(values[name]), 20));
  const rows = [
    row(numeric ? `Its ${model.outcome.name.replaceAll("_", " ")}` : "Its own outcome", ({ stored }) => amount(stored)),
    first.map((name) => row([titled(name), value(query, name)], (each) => [signed(each.changes[name] ?? 0), value(each.case, name)])),
    rest.length > 0 && row(`The other ${rest.length}`, ({ changes }) => signed(rest.reduce((sum, name) => sum + (changes[name] ?? 0), 0))),
    names.includes(UNEXPLAINED) && row("Not due to any value", ({ changes }) => signed(changes[UNEXPLAINED] ?? 0)),
    row("Adjusted", ({ adjusted }) => amount(adjusted), "total"),
    row("Share of the answer", ({ weight }) => percent(weight)),
  ];
  const headings = ["Step", ...adjustments.map(({ id }) => h("th.number", { scope: "col" }, caseLink(id)))];
  const lead = "What each would have been in your situation.";
  return card("Adjusted precedents", numeric ? lead : `${lead} The figures are the chance of ${shown(outcome)}, out of 100.`,
    table("Adjusted precedents", headings, rows, "adjusted"));
}
