// Curate: choose how many cases to keep, see what that would change, and apply it.

import { addressOf, current, remember } from "../address.js";
import { change, download, get } from "../api.js";
import { fill, h } from "../dom.js";
import { ACTS, act, marking } from "../parts/actions.js";
import { field } from "../parts/fields.js";
import { latest, running } from "../parts/job.js";
import { card, caseLink, cell, figure, heading, pager, shape, table } from "../parts/layout.js";
import { outcomeChip } from "../parts/outcomes.js";
import { heldOutText, scoreText, sizeCurve } from "../parts/size-curve.js";
import { button, empty, guarded, loader } from "../parts/states.js";
import { count, counted, settingText, titled } from "../words.js";

const PAGE = 10;
const FATES = { kept: "Kept", leaving: "Set aside", returning: "Brought back" };

function plannedCases({ model, signal }, job, view, replan) {
  const place = h("div");
  const marker = (found, mark, label) => button(label, () => act(marking(model, found, mark), replan),
    { ...ACTS, class: "small", "aria-pressed": found.marks.includes(mark), "aria-label": `${label} case ${found.id}` });
  const row = (found) => h("tr",
    h("th", { scope: "row" }, caseLink(found.id, String(found.id))),
    !model.read_only && h("td", h("div.actions", marker(found, "pinned", "Pin"), marker(found, "banned", "Ban"))),
    h("td", outcomeChip(model, found.case[model.outcome.name])),
    view.fate === "leaving" && h("td.text", found.reason),
    model.attributes.map((column) => cell(column, found.case[column.name])));
  function turn(fate, to) {
    Object.assign(view, { fate, offset: to });
    remember("curate", view);
    return load();
  }
  const load = loader(place, signal, async (signal) => {
    const offset = view.offset < job.result[view.fate] ? view.offset : 0;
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
  const { kept, leaving, returning, outcomes, held_out, k } = job.result;
  async function apply() {
    await change("POST", `plans/${job.id}/apply`);
    const { applied } = await get("model");
    remember("curate", {});
    return { said: `The plan is applied, and keeps ${counted(kept, "case")}.`, reverse: () => undo(applied) };
  }
  return [
    h("dl.figures",
      figure("Would be kept", count(kept), `of the ${count(model.counts.active + model.counts.pruned)} there are`),
      figure("Would be set aside", count(leaving), "nothing is erased"),
      figure("Would come back", count(returning), "of those set aside before")),
    outcomes.length > 0 && h("p.legend", outcomes.map(({ outcome, now, planned }) =>
      h("span", outcomeChip(model, outcome), ` ${count(now)} → ${count(planned)}`))),
    h("div.consequences",
      h("p", held_out ? h("strong", `${heldOutText(held_out)}.`) : "There are too few cases to test this plan."),
      h("p", `${settingText("k", k.from, k.to)}. How much each one counts is tuned again for the kept cases. No other setting changes.`)),
    h("div.actions.spaced",
      !model.read_only && button("Apply this plan", () => act(apply, redraw), { ...ACTS, class: "primary", disabled: !leaving && !returning }),
      button("Download the kept cases", () => download(`plans/${job.id}/kept.csv`, `${model.name}-kept.csv`))),
    plannedCases(page, job, view, replan),
  ];
}

/** The plan is named by when it was applied, so that a repeated request undoes no other. */
const undo = (applied) => change("POST", "plans/undo", { params: { applied } });

function standing({ model, redraw }) {
  const { active, pruned } = model.counts;
  async function undoLast() {
    const { active } = await undo(model.applied);
    return { said: `Undone: the last plan. The model answers from ${counted(active, "case")}.` };
  }
  return (pruned > 0 || model.undoable) && h("div.notice",
    h("span", `The model answers from ${counted(active, "case")}, and `,
      h("a", { href: addressOf("cases", { show: "pruned" }) }, `${count(pruned)} are set aside`), "."),
    h("div.actions",
      button("Download the cases in use", () => download("cases.csv", `${model.name}-kept.csv`)),
      model.undoable && !model.read_only && button("Undo the last plan", () => act(undoLast, redraw), ACTS)));
}

export function curate(page) {
  const { model, params, signal } = page;
  const view = { size: +params.size || "", fate: params.fate in FATES ? params.fate : "kept", offset: +params.offset || 0, start: params.start };
  const [picture, plan] = [h("div"), h("div")];
  const total = model.counts.active + model.counts.pruned;
  const sizing = h("div.slot");
  let size;
  function drawSize() {
    const rules = { name: "size", kind: "number", limits: [1, total], whole: true, total, placeholder: "A number, or 5%" };
    size = field(rules, view.size || null, { label: "Cases to keep", required: true });
    fill(sizing, size.element);
  }
  let shownJob;
  let curve;

  function drawCurve() {
    if (!curve) return;
    const whole = curve.points.at(-1);
    const at = curve.points.find((point) => point.size === view.size && point !== whole);
    const text = ({ size, score }) => `${scoreText(curve.metric, score)} with ${counted(size, "case")}`;
    fill(picture, sizeCurve(curve, view.size, choose),
      h("p", { role: "status" }, `${titled(curve.metric)}: `, at && [h("strong", text(at)), ", and "], text(whole), "."));
  }

  /** After a pin or a ban, the plan goes on from the one that is shown, at the same place. */
  function amend() {
    if (signal.aborted) return current().page === "curate" && page.redraw();
    view.start = shownJob?.id;
    plan.style.minHeight = `${plan.offsetHeight}px`;
    remember("curate", view);
    return replan();
  }

  function replan() {
    fill(plan, view.size
      ? running("Choosing and testing the cases", { kind: "plan", size: view.size, start: view.start }, signal, (job) => {
        shownJob = job;
        return proposal(page, job, view, amend);
      })
      : empty("No size chosen yet", "Choose one above. Nothing changes until you apply the plan."));
  }

  function choose(number) {
    Object.assign(view, { size: number, offset: 0, start: undefined });
    remember("curate", view);
    plan.style.minHeight = "";
    drawSize();
    sizing.querySelector("input").focus({ preventScroll: true });
    drawCurve();
    replan();
  }

  drawSize();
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
        h("form.row.sizing", { onsubmit: guarded(async () => choose(await size.read())) }, sizing, h("button", "See what would change"))),
      card("2. See what would change", null, plan)),
  ];
}
