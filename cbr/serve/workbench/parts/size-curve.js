// The held-out score against the number of cases kept. Each point is a button.

import { svg } from "../dom.js";
import { count, counted, percent, rounded, titled } from "../words.js";
import { chart, line, roundTicks } from "./charts.js";

const isShare = (metric) => metric === "accuracy";
const errorText = (score) => (score >= 1000 ? count(Math.round(score)) : rounded(score));
export const scoreText = (metric, score) => (isShare(metric) ? percent(score, 1) : errorText(score));

export const heldOutText = ({ metric, score, baseline }) =>
  `${titled(metric)} on cases that it had not seen: ${scoreText(metric, score)}, beside ${scoreText(metric, baseline)} for always giving the usual answer`;

export function sizeCurve({ metric, points: all, baseline }, chosen, choose) {
  // Points that are almost the same size would hide each other.
  const points = all.filter((point, place) => point.size === chosen || !(all[place + 1]?.size < 1.3 * point.size));
  const whole = points.at(-1);
  const rising = !metric.includes("error");
  const levels = roundTicks([baseline, ...points.map((point) => point.score)]).filter((tick) => !rising || tick <= 1);
  const across = { ticks: points.map((point) => point.size), range: [points[0].size / 1.15, whole.size], log: true, text: count, title: "Cases kept" };
  const up = {
    ticks: levels,
    text: isShare(metric) ? (tick) => `${+(100 * tick).toFixed(1)}%` : errorText,
    title: `${titled(metric)} (${rising ? "higher" : "lower"} is better)`,
  };
  return chart({ label: "The held-out score by size", height: 300, across, up }, (x, y, box) => {
    const dot = ({ size, score }) => {
      const text = `${counted(size, "case")}: ${scoreText(metric, score)}`;
      const onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose(size));
      return svg("g.point", { role: "button", tabindex: 0, "aria-label": text, "aria-pressed": size === chosen, onclick: () => choose(size), onkeydown },
        svg("circle.reach", { cx: x(size), cy: y(score), r: 16 }),
        svg("circle", { cx: x(size), cy: y(score), r: 5.5 }),
        svg("text.middle", { x: x(size), y: y(score) - 11 }, scoreText(metric, score)));
    };
    const level = (score) => svg("line.reference", { x1: box.left, x2: box.right, y1: y(score), y2: y(score) });
    const marked = chosen && Math.min(Math.max(x(chosen), box.left), box.right);
    return [
      marked && svg("line.chosen", { x1: marked, x2: marked, y1: box.top, y2: box.bottom }),
      level(whole.score),
      level(baseline),
      svg("text.end", { x: box.right, y: y(baseline) + (rising ? -6 : 14) }, `Always giving the usual answer: ${scoreText(metric, baseline)}`),
      line(points.map(({ size, score }) => [x(size), y(score)])),
      points.map(dot),
    ];
  });
}
