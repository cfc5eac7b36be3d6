// Each outcome has one colour on every page.

import { h, wrappable } from "../dom.js";
import { clipped, rounded, same, shown } from "../words.js";

// Okabe and Ito's colours, which stay apart under colour blindness, and steps of viridis.
const CLASSES = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b61c9", "#a39b16"];
const RAMP = ["#5b3f9e", "#3a6aa8", "#21918c", "#4fbd6b", "#c2c91f"];
const OTHERS = "#8a919c";

export function colourOf({ outcome, task }, value) {
  if (task === "number") return RAMP[outcome.quintiles?.filter((bound) => value > bound).length ?? 0];
  const place = outcome?.choices?.findIndex((each) => same(each, value)) ?? 0;
  if (place < 0) return OTHERS;
  return CLASSES[place] ?? `hsl(${(place * 137.5) % 360} 50% ${40 + 10 * (place % 3)}%)`;
}

/** An answer, without the digits of a number that mean nothing. */
export function estimate({ task }, value) {
  if (task !== "number" || value === null) return value;
  return Math.abs(value) >= 1000 ? Math.round(value) : +value.toPrecision(4);
}

const dot = (colour, text) => h("span.outcome", { "--colour": colour }, text);

export const outcomeChip = (model, value) =>
  (model.task === "solution" ? h("span.solution", clipped(shown(value), 240)) : dot(colourOf(model, value), wrappable(clipped(shown(value), 80))));

export function legend(model) {
  const { choices = [], quintiles } = model.outcome ?? {};
  if (model.task === "number") {
    const texts = [...quintiles.map((bound) => `up to ${rounded(bound)}`), "higher"];
    return h("p.legend", texts.map((text, step) => text !== texts[step - 1] && dot(RAMP[step], text)));
  }
  const rest = choices.length > CLASSES.length;
  return h("p.legend", choices.slice(0, CLASSES.length).map((value) => outcomeChip(model, value)),
    rest && h("span.soft", "and more: point at a dot to see its outcome"));
}
