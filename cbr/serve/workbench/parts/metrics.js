// Held-out metrics, each beside that of an answer that looks at nothing.

import { h } from "../dom.js";
import { count, percent, same, sentenceCase, shown } from "../words.js";
import { table } from "./layout.js";
import { outcomeChip } from "./outcomes.js";

const MOST_IN_A_GRID = 6;
const MEANINGS = {
  "accuracy": "The share of answers that were right.",
  "balanced accuracy": "The same, with rare outcomes counted as much as common ones.",
  "AUC": "How well it ranks the cases. 1 is perfect, and 0.5 is chance.",
  "log loss": "How surprised it was by the truth. Lower is better.",
  "calibration error": "How far its stated chances were from what happened.",
  "expected cost": "The average cost of its mistakes.",
  "mean absolute error": "How far off it was, on average.",
  "root mean square error": "The same, with large misses counted more.",
  "R²": "The share of the variation that it explains.",
  "coverage of 90% intervals": "How often the truth lay in the range that it gave.",
  "their mean width": "How wide that range was. Narrower is better.",
  "mean similarity": "How like the true outcome its answer was. 1 is the same.",
  "answered": "The share of questions on which it did not hold back.",
};

const number = (text, attributes = {}) => h("td.number", attributes, text);
const headings = (first, ...rest) => [first, ...rest.map((text) => h("th.number", { scope: "col" }, text))];

function confusion(model, { index, columns, data }) {
  const total = (counts) => counts.reduce((sum, each) => sum + each, 0);
  const share = (part, whole) => number(whole ? percent(part / whole) : "–");
  const grid = columns.length <= MOST_IN_A_GRID;
  const rows = data.map((counts, row) => h("tr", h("th", { scope: "row" }, outcomeChip(model, index[row])),
    grid
      ? counts.map((each, column) => number(count(each), {
        "--share": each / (total(counts) || 1),
        "--colour": same(index[row], columns[column]) ? "var(--accent)" : "var(--bad)",
      }))
      : [number(count(total(counts))), share(counts[row], total(counts)), share(counts[row], total(data.map((each) => each[row])))]));
  const names = grid ? columns.map((each) => `Answered ${shown(each)}`) : ["Cases", "Found", "Right when answered"];
  return h("details", { open: grid }, h("summary", "By outcome"), table("Answers by true outcome", headings("Truly", ...names), rows, "confusion"));
}

export const metrics = (model, { summary, caution, metrics: found }) => h("div.metrics",
  caution && h("p.notice.warn", caution),
  table("Metrics", headings("Measure", "This model", "A constant answer"), summary.map(([name, own, constant]) =>
    h("tr", h("th", { scope: "row" }, sentenceCase(name), h("small.soft", MEANINGS[name])), number(h("strong", own)), number(constant))), "scores"),
  found.confusion && confusion(model, found.confusion));
