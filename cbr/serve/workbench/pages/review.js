// Review: the cases whose outcome looks wrong, one at a time, each beside its evidence.

import { current, remember } from "../address.js";
import { about, get } from "../api.js";
import { h } from "../dom.js";
import { ACTS, actions, editing, noticeIn } from "../parts/actions.js";
import { comparison } from "../parts/comparison.js";
import { draftOf } from "../parts/drafts.js";
import { field } from "../parts/fields.js";
import { latest } from "../parts/job.js";
import { card, caseLink, heading } from "../parts/layout.js";
import { estimate, outcomeChip } from "../parts/outcomes.js";
import { button, empty, loader, submits } from "../parts/states.js";
import { clipped, count, counted, percent, same, shown } from "../words.js";

const LISTED = 500;

const keyed = (key, label, action, attributes) =>
  button([label, h("kbd", { "aria-hidden": true }, key)], action, { ...attributes, "aria-keyshortcuts": key, "data-key": key });

function evidence(model, suspect, found, matches) {
  const name = model.outcome.name;
  const agreeing = matches.filter((match) => same(match.case[name], suspect.likelier)).length;
  return [
    h("dl.dispute",
      h("div", h("dt", "Recorded as"), h("dd", outcomeChip(model, found.case[name]))),
      h("div", h("dt", "The other cases suggest"), h("dd", outcomeChip(model, suspect.likelier))),
      h("div", h("dt", "Suspicion"), h("dd", percent(suspect.suspicion)))),
    model.task === "class" && h("p.soft", `Of the ${counted(matches.length, "case")} most like it, ${agreeing} ${agreeing === 1 ? "is" : "are"} ${shown(suspect.likelier)}. An unusual case can still be right.`),
  ];
}

function decisions(model, suspect, found, decide) {
  const draft = draftOf(`the outcome of case ${found.id} in Review`);
  const deciding = (body, what) => async () => {
    const result = await editing(model, found, body, what)();
    draft.clear();
    return result;
  };
  const correcting = (outcome) =>
    deciding({ case: { [model.outcome.name]: outcome }, confirmed: true }, `is corrected to ${clipped(shown(outcome), 40)}`);
  const other = field(model.outcome, null, { label: "Or another outcome", required: true, draft });
  const form = h("form.row", submits(async () => decide(correcting(await other.read()))), other.element, h("button", ACTS, "Correct"));
  const isLong = model.task === "solution";
  // Below a half, the recorded outcome is more likely right than wrong, so no button is urged.
  const urged = suspect.suspicion > 0.5 ? "primary" : null;
  return {
    buttons: [
      keyed("C", `Correct to ${isLong ? "the suggestion" : clipped(shown(suspect.likelier), 40)}`, () => decide(correcting(suspect.likelier)), { ...ACTS, class: urged }),
      keyed("Y", "It is right", () => decide(deciding({ confirmed: true }, "is confirmed")), ACTS),
      keyed("R", "Remove", () => decide(deciding({ status: "removed" }, "is removed")), { ...ACTS, class: "danger" }),
    ],
    form: isLong ? h("details", { open: draft.size > 0 }, h("summary", "Write another outcome"), form) : form,
  };
}

function queue({ model, signal }) {
  const [place, said] = [h("div"), h("div.said")];
  const whole = h("div", place, said);
  const act = actions(noticeIn(said), { deep: true, undoButton: (...rest) => keyed("U", ...rest) });
  let [suspects, at, wanted] = [[], 0, current().params.case];

  const go = (position) => load((wanted = suspects.at(position % suspects.length).id));

  /** On to the next case after a decision, and back to its case after an undo. */
  function decide(step) {
    const next = suspects.at((at + 1) % suspects.length).id;
    return act(step, (result, undone) => {
      if (result) wanted = undone ? result.id : next;
      return load();
    });
  }

  const entry = (suspect, position) => h("li",
    button([h("span", `Case ${suspect.id}`), h("span.soft", percent(suspect.suspicion)), outcomeChip(model, suspect.outcome)],
      () => go(position), { "aria-current": position === at, "data-key": `suspect ${suspect.id}`, tabindex: position === at ? 0 : -1 }));

  async function draw(signal) {
    const reply = await get("suspects", { limit: LISTED }, signal);
    suspects = reply.suspects.map((each) => ({ ...each, likelier: estimate(model, each.likelier) }));
    at = Math.max(0, suspects.findIndex((each) => String(each.id) === String(wanted)));
    const suspect = suspects[at];
    remember("review", { case: suspect?.id });
    if (!suspect) return h("div.card", empty("Nothing to review", "No outcome that you have not yet seen looks wrong."));
    const [found, { matches }] = await Promise.all(["cases", "neighbours"].map((route) => get(about(route, suspect.id), {}, signal)));
    const choices = !model.read_only && decisions(model, suspect, found, decide);
    return h("div.split.review",
      card(`${count(reply.total)} to review`, null, h("ol.queue", suspects.map(entry))),
      card(caseLink(suspect.id), null,
        evidence(model, suspect, found, matches),
        h("div.decide", h("div.actions", choices.buttons, keyed("S", "Skip", () => go(at + 1)), keyed("B", "Back", () => go(at - 1))), choices.form),
        comparison(model, { label: "This case", case: found.case }, matches)));
  }

  const show = loader(place, signal, draw);
  async function load() {
    await show();
    const chosen = place.querySelector('.queue [aria-current="true"]');
    chosen?.closest("ol").scrollTo(0, chosen.offsetTop - 120);
  }

  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input, select, textarea");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat || place.ariaBusy === "true") return;
    if (place.isConnected && /^[a-z]$/i.test(event.key)) whole.querySelector(`[aria-keyshortcuts="${event.key.toUpperCase()}"]`)?.click();
  }, { signal });
  load();
  return whole;
}

export const review = (page) => [
  heading("Review", "Cases whose outcome disagrees with the rest, the most doubtful first."),
  latest(page.model, "audit", "Looking for outcomes that seem wrong", page.signal, () => queue(page)),
];
