// Curate: choose how many cases to keep, see what that would change, and apply it.

import { addressOf, remember } from "../address.js";
import { change, download, edit, get } from "../api.js";
import { fill, h } from "../dom.js";
import { labelled } from "../parts/fields.js";
import { latest, running } from "../parts/job.js";
import { card, caseLink, cell, figure, heading, pager, shape, table } from "../parts/layout.js";
import { outcomeChip } from "../parts/outcomes.js";
import { scoreText, sizeCurve } from "../parts/size-curve.js";
import { button, empty, guarded, loader, toast } from "../parts/states.js";
import { count, counted, titled } from "../words.js";

const PAGE = 10;
const FATES = { kept: "Kept", leaving: "Set aside", returning: "Brought back" };

function plannedCases({ model, signal }, job, view, replan) {
  const place = h("div");
  let offset = 0;
  function marker(found, mark, label) {
    const on = found.marks.includes(mark);
    return button(label, () => edit(found, { [mark]: !on }).then(replan),
      { class: "small", "aria-pressed": on, "aria-label": `${label} case ${found.id}` });
  }
  const row = (found) => h("tr",
    h("th", { scope: "row" }, caseLink(found.id, String(found.id))),
    !model.read_only && h("td", h("div.actions", marker(found, "pinned", "Pin"), marker(found, "banned", "Ban"))),
    h("td", outcomeChip(model, found.case[model.outcome.name])),
    view.fate === "leaving" && h("td.text", found.reason),
    model.attributes.map((column) => cell(column, found.case[column.name])));
  function turn(fate, to) {
    [view.fate, offset] = [fate, to];
    remember("curate", view);
    return load();
  }
  const load = loader(place, signal, async (signal) => {
    const { total, cases } = await get(`plans/${job.id}/cases`, { fate: view.fate, offset, limit: PAGE }, signal);
    const tab = ([fate, label]) => button(`${label} (${count(job.result[fate])})`, () => turn(fate, 0), { "aria-current": fate === view.fate, "data-key": fate });
    const headings = ["Case", !model.read_only && "Your say", titled(model.outcome.name), view.fate === "leaving" && "Why",
      ...model.attributes.map((column) => h("th", { scope: "col", class: column.kind }, titled(column.name)))];
    return [
      h("div.below", h("div.switch", Object.entries(FATES).map(tab)),
        h("p.soft", "A pinned case is always kept, and a banned one never.")),
      total ? table(FATES[view.fate], headings.filter(Boolean), cases.map(row), `cases ${shape(model)}`) : empty("None"),
      h("div.below", pager(total, offset, PAGE, (to) => turn(view.fate, to))),
    ];
  });
  load();
  return place;
}

function proposal(page, job, view, replan) {
  const { model, redraw } = page;
  const { kept, leaving, returning, outcomes } = job.result;
  async function apply() {
    await change("POST", `plans/${job.id}/apply`);
    toast(`Applied. The model now answers from ${counted(kept, "case")}.`, () => undo(redraw));
    remember("curate", {});
    await redraw();
  }
  return [
    h("dl.figures",
      figure("Would be kept", count(kept), `of the ${count(model.counts.active + model.counts.pruned)} there are`),
      figure("Would be set aside", count(leaving), "nothing is erased"),
      figure("Would come back", count(returning), "of those set aside before")),
    outcomes.length > 0 && h("p.legend", outcomes.map(({ outcome, now, planned }) =>
      h("span", outcomeChip(model, outcome), ` ${count(now)} → ${count(planned)}`))),
    h("div.actions.spaced",
      !model.read_only && button("Apply this plan", apply, { class: "primary", disabled: !leaving && !returning }),
      button("Download the kept cases", () => download(`plans/${job.id}/kept.csv`, `${model.name}-kept.csv`))),
    plannedCases(page, job, view, replan),
  ];
}

async function undo(redraw) {
  await change("POST", "plans/undo");
  await redraw();
}

function standing({ model, redraw }) {
  const { active, pruned } = model.counts;
  return (pruned > 0 || model.undoable) && h("div.notice",
    h("span", `The model answers from ${counted(active, "case")}, and `,
      h("a", { href: addressOf("cases", { show: "pruned" }) }, `${count(pruned)} are set aside`), "."),
    h("div.actions",
      button("Download the cases in use", () => download("cases.csv", `${model.name}-kept.csv`)),
      model.undoable && !model.read_only && button("Undo the last plan", () => undo(redraw).then(() => toast("Undone.")))));
}

export function curate(page) {
  const { model, params, signal } = page;
  const view = { size: +params.size || "", fate: params.fate in FATES ? params.fate : "kept" };
  const [picture, plan] = [h("div"), h("div")];
  const size = h("input", { type: "number", min: 1, max: model.counts.active + model.counts.pruned, required: true, value: view.size });
  let curve;

  function drawCurve() {
    if (!curve) return;
    const whole = curve.points.at(-1);
    const at = curve.points.find((point) => point.size === view.size && point !== whole);
    const text = ({ size, score }) => `${scoreText(curve.metric, score)} with ${counted(size, "case")}`;
    fill(picture, sizeCurve(curve, view.size, choose),
      h("p", { role: "status" }, `${titled(curve.metric)}: `, at && [h("strong", text(at)), ", and "], text(whole), "."));
  }

  function replan() {
    fill(plan, view.size
      ? running("Choosing the cases", { kind: "plan", size: view.size }, signal, (job) => proposal(page, job, view, replan))
      : empty("No size chosen yet", "Choose one above. Nothing changes until you apply the plan."));
  }

  function choose(number) {
    size.value = view.size = number;
    remember("curate", view);
    size.focus({ preventScroll: true });
    drawCurve();
    replan();
  }

  replan();
  return [
    heading("Curate", "Keep the few cases that matter, so that a person can read them all."),
    h("div.stack",
      standing(page),
      card("1. Choose a size", "Each point was scored on cases that it had not seen. Pick one where the curve levels off.",
        latest(model, "curve", "Trying out sizes", signal, (job) => {
          curve = job.result;
          drawCurve();
          return picture;
        }),
        h("form.row.sizing", { onsubmit: guarded(() => choose(+size.value)) }, labelled("Cases to keep", size), h("button", "See what would change"))),
      card("2. See what would change", null, plan)),
  ];
}
