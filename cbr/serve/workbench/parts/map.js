// The cases as dots, near each other where they are alike.

import { caseAddress } from "../address.js";
import { call } from "../api.js";
import { debounced, h, svg } from "../dom.js";
import { count, counted, same, shown } from "../words.js";
import { labelled } from "./fields.js";
import { menu } from "./inputs.js";
import { running } from "./job.js";
import { colourOf, legend } from "./outcomes.js";
import { button, loader } from "./states.js";

const MOST_ZOOM = 16;
const MOST_FOUND = 500;

/** Buttons that enlarge the picture about the middle of its frame, which then scrolls. */
function zoom(frame) {
  let factor = 1;
  function by(step) {
    const next = Math.min(MOST_ZOOM, Math.max(1, factor * step));
    const kept = (start, length) => ((start + length / 2) * next) / factor - length / 2;
    const corner = [kept(frame.scrollLeft, frame.clientWidth), kept(frame.scrollTop, frame.clientHeight)];
    factor = next;
    frame.style.setProperty("--zoom", factor);
    frame.scrollTo(...corner);
  }
  return [button("Zoom in", () => by(2)), button("Zoom out", () => by(0.5))];
}

/** Controls that fade the dots of all but an outcome, or the cases with some words. */
function highlighter(model, points, dots, signal) {
  const classes = (model.task === "class" && model.outcome.choices) || [];
  const status = h("p.soft", { role: "status" });
  const load = loader(status, signal, async (signal) => {
    const found = words.value.trim() && await call("POST", "search", { body: { search: words.value, status: "all" }, params: { limit: MOST_FOUND }, signal });
    const ids = found && new Set(found.cases.map(({ id }) => id));
    const lit = points.map(({ id, outcome }) => (!ids || ids.has(id)) && (!picker.value || same(outcome, classes[picker.value])));
    dots.forEach((dot, place) => dot.classList.toggle("faded", !lit[place]));
    if (!found && !picker.value) return null;
    return [`${counted(lit.filter(Boolean).length, "case")} highlighted.`, found.total > MOST_FOUND && ` Only the first ${MOST_FOUND} with these words count.`];
  });
  const words = h("input", { type: "search", maxlength: 500, placeholder: "A word, a number or an id", oninput: debounced(load) });
  const picker = menu([["", "Any"], ...classes.map((each, place) => [place, shown(each)])], "", { onchange: load });
  return { controls: [labelled("Highlight", words), classes.length > 0 && labelled("Outcome", picker)], status };
}

function picture(model, { points, total }, signal) {
  points.sort((a, b) => a.active - b.active);
  const radius = points.length > 1000 ? 3 : points.length > 200 ? 4.5 : 6;
  const dots = points.map(({ id, x, y, outcome, active }) =>
    svg("a", { href: caseAddress(id), tabindex: -1 },
      svg("circle", { cx: `${2 + 96 * x}%`, cy: `${3 + 94 * y}%`, r: active ? radius : 2.5, fill: colourOf(model, outcome), class: active ? null : "aside" },
        svg("title", `Case ${id}`, model.outcome && `: ${shown(outcome)}`))));
  const notes = [
    "Cases that are alike lie close together. Click a dot to open its case.",
    model.counts.pruned > 0 && "Small, pale dots are set aside.",
    points.length < total && `This is a sample of ${count(points.length)} of the ${count(total)}.`,
  ];
  const frame = h("div.frame", { tabindex: 0, role: "group", "aria-label": "The map" },
    svg("svg.map", { role: "img", "aria-label": "A map of the cases, coloured by outcome. The table lists the same cases." }, dots));
  const { controls, status } = highlighter(model, points, dots, signal);
  return [
    h("div.row.toolbar", controls, zoom(frame)),
    frame,
    status,
    legend(model),
    h("p.soft", notes.filter(Boolean).join(" ")),
  ];
}

export const map = (model, signal) =>
  running("Drawing the map", { kind: "map" }, signal, (job) => picture(model, job.result, signal));
