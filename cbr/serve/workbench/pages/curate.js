// Curate: choose how many cases to keep, see what that would change, and apply it.

import { addressOf, countIn, current, remember } from "../address.js";
import { Problem, change, download, get } from "../api.js";
import { fill, h } from "../dom.js";
import { ACTS, act, marking } from "../parts/actions.js";
import { field } from "../parts/fields.js";
import { SUPERSEDED, latest, running } from "../parts/job.js";
import { card, caseLink, cell, figure, heading, pager, shape, table } from "../parts/layout.js";
import { outcomeChip } from "../parts/outcomes.js";
import { heldOutText, scoreText, sizeCurve } from "../parts/size-curve.js";
import { button, empty, loader, submits } from "../parts/states.js";
import { count, counted, settingText, titled } from "../words.js";

const PAGE = 10;
const FATES = { kept: "Kept", leaving: "Set aside", returning: "Brought back" };

/** `{element, show}`: a plan's cases, a page at a time. `amend(start)` renews the plan after a mark. */
function plannedCases({ model, signal }, view, amend) {
  const element = h("div");
  let job;
  function marker(found, mark, label) {
    const before = job;
    return button(label, () => act(marking(model, found, mark), (_, undone) => amend(undone ? before : job)),
      { ...ACTS, class: "small", "aria-pressed": found.marks.includes(mark), "aria-label": `${label} case ${found.id}`, "data-key": `${mark} ${found.id}` });
  }
  const row = (found) => h("tr",
    h("th", { scope: "row" }, caseLink(found.id, String(found.id))),
    !model.read_only && h("td", h("div.actions", marker(found, "pinned", "Pin"), marker(found, "banned", "Ban"))),
    h("td", outcomeChip(model, found.case[model.outcome.name]), job.result.joined?.includes(found.id) && h("span.tag", "New")),
    view.fate === "leaving" && h("td.text", found.marks.includes("banned") ? "It is banned." : found.reason),
    model.attributes.map((column) => cell(column, found.case[column.name])));
  function turn(fate, to) {
    Object.assign(view, { fate, offset: to });
    remember("curate", view);
    return load();
  }
  const load = loader(element, signal, async (signal) => {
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
  return { element, show: (plan = job) => load((job = plan)) };
}

/** How a plan differs from the one that it went on from. */
function difference({ joined, left }, afresh) {
  const named = (ids, verb) => ids.length > 0 && [ids.length === 1 ? caseLink(ids[0]) : counted(ids.length, "case"), ` ${verb}. `];
  const lead = !joined ? "A pin or a ban changes only the cases that it must. " : joined.length + left.length ? "Since the plan before: " : "It keeps the same cases as the plan before. ";
  return h("p.soft", lead, joined && [named(left, "left"), named(joined, "came in"), button("Choose afresh", afresh, { class: "quiet" })]);
}

function proposal({ model, redraw }, job, afresh) {
  const { kept, leaving, returning, banned, outcomes, held_out, k } = job.result;
  const unlisted = outcomes.length > 0 ? model.outcome.choices.length - outcomes.length : 0;
  async function apply() {
    await change("POST", `plans/${job.id}/apply`).catch((error) => {
      throw error.code === "changed" ? new Problem("The cases have changed since this plan was made, so it was not applied. Check the renewed plan, and apply that.", error.code) : error;
    });
    const { applied } = await get("model");
    remember("curate", {});
    return { said: `The plan is applied, and keeps ${counted(kept, "case")}.`, reverse: () => undo(applied) };
  }
  return [
    h("dl.figures",
      figure("Would be kept", count(kept), `of ${count(model.counts.active + model.counts.pruned)}`),
      figure("Would be set aside", count(leaving), "nothing is erased"),
      figure("Would come back", count(returning), "of those set aside")),
    outcomes.length > 0 && h("p.legend", outcomes.map(({ outcome, now, planned }) =>
      h("span", outcomeChip(model, outcome), ` ${count(now)}\u00a0→\u00a0${count(planned)}`)), unlisted > 0 && h("span.soft", `and ${count(unlisted)} more`)),
    h("div.consequences",
      h("p", held_out ? h("strong", `${heldOutText(held_out)}.`) : "There are too few cases to test this plan."),
      h("p", `${settingText("k", k.from, k.to)}. How much each one counts is tuned again for the kept cases. No other setting changes.`),
      difference(job.result, afresh)),
    h("div.actions.spaced",
      !model.read_only && button("Apply this plan", () => act(apply, redraw), { ...ACTS, class: "primary", disabled: !leaving && !returning }),
      button("Download the kept cases", () => download(`plans/${job.id}/kept.csv`, `${model.name}-kept.csv`)),
      banned > 0 && h("span.soft", `${counted(banned, "banned case")} would be removed, and not just set aside.`)),
  ];
}

/** The plan for `view.size`. Its cases stay to be read and marked while it is renewed. */
async function planner(page, view, signal) {
  const summary = h("div.proposal");
  const listing = plannedCases({ ...page, signal }, view, amend);
  let renewal = new AbortController();

  function renew(start, known) {
    renewal.abort(SUPERSEDED);
    renewal = new AbortController();
    summary.style.minHeight = `${summary.offsetHeight}px`;
    fill(summary, running("Choosing and testing the cases", { kind: "plan", size: view.size, start }, AbortSignal.any([signal, renewal.signal]), (job) => {
      listing.show(job);
      return proposal(page, job, () => renew());
    }, known));
  }

  function amend(start) {
    if (signal.aborted) return current().page === "curate" && page.redraw();
    renew(start.id);
    return listing.show();
  }

  // What was read must not be replaced by a visit to another page, whatever was changed there.
  const [{ jobs }, { version }] = await Promise.all([get("jobs", { kind: "plan" }, signal), page.model.renew()]);
  const earlier = jobs.filter(({ options }) => options.size === view.size);
  const known = earlier.find((job) => job.version === version && ["running", "done"].includes(job.state));
  renew(known ? known.options.start : earlier.find(({ state }) => state === "done")?.id, known);
  return [summary, listing.element];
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
  const view = { size: countIn(params.size) || "", fate: params.fate in FATES ? params.fate : "kept", offset: countIn(params.offset) };
  const [picture, plan] = [h("div"), h("div")];
  const total = model.counts.active + model.counts.pruned;
  const sizing = h("div.slot");
  let size;
  function drawSize() {
    const rules = { name: "size", kind: "number", limits: [1, total], whole: true, total, placeholder: "A number, or 5%" };
    size = field(rules, view.size || null, { label: "Cases to keep", required: true });
    fill(sizing, size.element);
  }
  let curve;

  function drawCurve() {
    if (!curve) return;
    const whole = curve.points.at(-1);
    const at = curve.points.find((point) => point.size === view.size && point !== whole);
    const text = ({ size, score }) => `${scoreText(curve.metric, score)} with ${counted(size, "case")}`;
    fill(picture, sizeCurve(curve, view.size, choose),
      h("p", { role: "status" }, `${titled(curve.metric)}: `, at && [h("strong", text(at)), ", and "], text(whole), "."));
  }

  const replan = loader(plan, signal, async (signal) =>
    (view.size ? planner(page, view, signal) : empty("No size chosen yet", "Choose one above. Nothing changes until you apply the plan.")));

  function choose(number) {
    Object.assign(view, { size: number, offset: 0 });
    remember("curate", view);
    fill(plan);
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
      card("1. Choose a size", "Each size was scored on cases that it had not seen. Pick one where the curve levels off. It may be flat, since learning also draws on the cases set aside.",
        latest(model, "curve", "Trying out sizes", signal, (job) => {
          curve = job.result;
          drawCurve();
          return picture;
        }),
        h("form.row.sizing", submits(async () => choose(await size.read())), sizing, h("button", "See what would change"))),
      card("2. See what would change", null, plan)),
  ];
}
