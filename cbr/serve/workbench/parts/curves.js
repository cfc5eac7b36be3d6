// What a learned similarity makes of each attribute's values.

import { fill, h, svg, wrappable } from "../dom.js";
import { clipped, rounded, shown, spoken, titled } from "../words.js";
import { bars, chart, line, roundTicks } from "./charts.js";
import { labelled } from "./fields.js";
import { menu } from "./inputs.js";
import { button } from "./states.js";

const FIRST = 6;
const MOST_LEVELS = 8;

function ofLevels(rows, reach, amount) {
  const strongest = rows.toSorted((a, b) => Math.abs(b.effect) - Math.abs(a.effect)).slice(0, MOST_LEVELS);
  return bars(strongest.sort((a, b) => b.effect - a.effect).map(({ value, effect }) =>
    ({ label: value === null ? "(empty)" : wrappable(clipped(shown(value), 30)), share: effect / reach, text: amount(effect) })));
}

function ofNumbers(column, rows, levels, amount) {
  const dated = column.kind === "date";
  const points = rows.filter((row) => row.value !== null).map((row) => [dated ? Date.parse(row.value) : row.value, row.effect]);
  const range = [points[0][0], points.at(-1)[0]];
  const ticks = dated ? range : roundTicks(range).filter((tick) => tick >= range[0] && tick <= range[1]);
  const text = dated ? (tick) => new Date(tick).toISOString().slice(0, 7) : shown;
  const ends = [points[0], points.at(-1)].map(([value, effect]) => `${amount(effect)} at ${text(value)}`);
  return chart({ label: `${titled(column.name)}: from ${ends.join(" to ")}`, height: 150, across: { ticks, range, text }, up: { ticks: levels, text: amount } },
    (x, y, box) => [
      svg("line.reference", { x1: box.left, x2: box.right, y1: y(0), y2: y(0) }),
      line(points.map(([value, effect]) => [x(value), y(effect)])),
    ]);
}

export function curves(model, { curves: found, logarithmic }) {
  // An effect e on the logarithm multiplies the outcome by exp(e).
  const rows = logarithmic ? found.map((row) => ({ ...row, effect: 100 * Math.expm1(row.effect) })) : found;
  const amount = (effect) => `${rounded(effect, 2)}${logarithmic ? "%" : ""}`;
  const scores = [...new Set(rows.map((row) => row.score))];
  const picker = menu(scores.map((score, place) => [place, shown(score)]), 0, { onchange: draw });
  const place = h("div.stack");
  let most = FIRST;
  function draw() {
    const score = scores[picker.value];
    const byName = Map.groupBy(rows.filter((row) => row.score === score), (row) => row.attribute);
    const columns = model.attributes.filter(({ name }) => byName.has(name)).sort((a, b) => b.importance - a.importance);
    const effects = columns.slice(0, most).flatMap(({ name }) => byName.get(name).map((row) => row.effect));
    const reach = effects.reduce((greatest, each) => Math.max(greatest, Math.abs(each)), 1e-12);
    const picture = (column, own) => (["number", "date"].includes(column.kind) && own.some((row) => row.value !== null)
      ? ofNumbers(column, own, roundTicks([-reach, reach]), amount)
      : ofLevels(own, reach, amount));
    fill(place,
      h("p.soft", `Above zero, a value ${model.task === "class" ? `makes “${shown(score)}” likelier` : `raises the ${spoken(shown(score))}`}. All are on one scale.`),
      h("div.curves", columns.slice(0, most).map((column) => h("div", h("h3", titled(column.name)), picture(column, byName.get(column.name))))),
      columns.length > most && h("p", button("Show more", () => draw((most += 2 * FIRST)), { class: "quiet", "data-key": "more" })));
  }
  draw();
  return [scores.length > 1 && h("div.row.spaced", labelled("For the outcome", picker)), place];
}
