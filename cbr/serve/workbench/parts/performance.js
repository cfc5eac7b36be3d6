// How well the model does over time, and for each value of a column.

import { get } from "../api.js";
import { fill, h, svg } from "../dom.js";
import { clipped, count, percent, rounded, shown, titled } from "../words.js";
import { chart, line, roundTicks } from "./charts.js";
import { labelled } from "./fields.js";
import { menu } from "./inputs.js";
import { running } from "./job.js";
import { table } from "./layout.js";
import { scoreText } from "./size-curve.js";
import { loaded } from "./states.js";

// A score on fewer cases is mostly chance.
const FEW = 30;

function scores(label, headings, rows) {
  const [first, ...rest] = headings;
  return table(label, [first, ...rest.map((text) => h("th.number", { scope: "col" }, text))],
    rows.map(([name, ...cells]) => h("tr", h("th", { scope: "row" }, name), cells.map((cell) => h("td.number", cell)))), "scores by-value");
}

const day = (value) => (typeof value === "string" ? value.slice(0, 10) : shown(value));
const share = (value) => (value === null ? "–" : percent(value));

export function trackRecord(model, signal) {
  const [measure, text] = model.task === "number" ? ["Mean error", rounded] : ["Wrong answers", percent];
  function picture(periods) {
    const days = periods.map((each) => day(each.last));
    const soFar = (place) => `${count(periods.slice(0, place + 1).reduce((sum, each) => sum + each.cases, 0))} cases`;
    const across = { ticks: [...periods.keys()], text: new Set(days).size < days.length ? soFar : (place) => days[place] };
    const up = { ticks: roundTicks([0, ...periods.flatMap((each) => [each.error, each.constant_error])]), text, title: `${measure} (dashed: a constant answer)` };
    return chart({ label: `${measure} by period`, height: 200, across, up }, (x, y) => [
      svg("polyline.reference", { fill: "none", points: periods.map((each, place) => [x(place), y(each.constant_error)]).join(" ") }),
      line(periods.map((each, place) => [x(place), y(each.error)])),
    ]);
  }
  const row = (each) => [[...new Set([each.first, each.last].map(day))].join(" to "), count(each.cases),
    h("strong", text(each.error)), text(each.constant_error), share(each.unfamiliar)];
  return loaded(signal, async (signal) => {
    const { periods } = await get("model/track-record", {}, signal);
    if (!periods.length) return h("p.soft", "None yet. It begins with the first case that you keep.");
    const listed = scores("The track record", ["Period", "Cases", measure, "A constant answer", "Unfamiliar"], periods.map(row));
    return periods.length > 1 ? [picture(periods), h("details", h("summary", "The figures"), listed)] : listed;
  });
}

export function scoresByColumn(model, signal) {
  const columns = model.columns.filter(({ kind, more }) => !["object", "text"].includes(kind) && !more);
  const picker = menu([["", "Choose one"], ...columns.map(({ name }, place) => [place, titled(name)])], "", { onchange: pick });
  const place = h("div");
  function draw(name, { by, metric, key }) {
    const text = (score) => (score === null ? "–" : scoreText(metric, score));
    const row = (each) => [[each.value === null ? "(empty)" : clipped(shown(each.value), 60), each.cases < FEW && h("small.soft", "Too few to tell")],
      count(each.cases), h("strong", text(each[key])), text(each[`baseline_${key}`])];
    return scores("Scores by value", [titled(name), "Cases", titled(metric), "A constant answer"], by.map(row));
  }
  function pick() {
    const by = columns[picker.value]?.name;
    fill(place, by && running("Testing the model", { kind: "evaluation", by }, signal, (job) => draw(by, job.result)));
  }
  return [h("div.row.spaced", labelled("Score by", picker)), place];
}
