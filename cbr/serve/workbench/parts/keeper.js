// Keeping the situation on the Ask page as a case, with its true outcome.

import { about, change, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { clipped, same, shown, spoken } from "../words.js";
import { ACTS, actions, editing, noticeIn } from "./actions.js";
import { draftOf } from "./drafts.js";
import { field, known } from "./fields.js";
import { Unreadable } from "./inputs.js";
import { caseLink } from "./layout.js";
import { submits } from "./states.js";

// A similarity may ignore an attribute, so other cases can tie with an identical one.
const SEARCHED = 100;

/** The stored cases that have these values and no others. */
async function twins(model, query) {
  if (!model.counts.active) return [];
  const { matches } = await post("retrieve", { query, k: SEARCHED, reconsider: true });
  const equal = matches.filter((match) => match.identical);
  return Promise.all(equal.map(({ id }) => get(about("cases", id))));
}

/** `{element, suggest, isUnsaved, reset}`. `situation()` promises what the form holds at that moment. */
export function keeper(model, situation, changed) {
  const [slot, said] = [h("div.slot"), h("div")];
  const act = actions(noticeIn(said));
  const draft = draftOf("the true outcome on Ask");
  const name = model.outcome?.name;
  let outcome;
  let chosen = draft.size > 0;
  // The same case, sent again after a lost reply, is stored once.
  let sent = {};

  function draw(guess) {
    const focused = slot.contains(document.activeElement);
    outcome = name && field(model.outcome, guess, { label: `The true ${spoken(name)}`, required: true, draft });
    fill(slot, outcome?.element);
    if (focused) {
      const control = slot.querySelector("input, select, textarea");
      control.focus();
      control.select?.();
    }
  }

  async function added(body) {
    if (!same(sent.body, body)) sent = { body, key: crypto.getRandomValues(new BigUint64Array(2)).join("-") };
    const { id } = await change("POST", "cases", { body, headers: { "Idempotency-Key": sent.key } });
    if (id === null) return { said: "Not kept: the model is set to keep only cases that teach it something new." };
    const stored = await get(about("cases", id));
    sent = {};
    return { said: `Kept as case ${id}.`, told: ["Kept as ", caseLink(id, `case ${id}`), "."], reverse: editing(model, stored, { status: "removed" }) };
  }

  async function store(query, truth) {
    const body = { case: query, outcome: truth, confirmed: Boolean(name) };
    const found = same(sent.body, body) ? [] : await twins(model, query);
    const agrees = (each) => !name || same(each.case[name], truth);
    // An ordinary case with another outcome is a record of its own, and stays.
    const twin = found.findLast((each) => each.marks.includes("confirmed")) ?? found.find(agrees);
    if (!twin) return added(body);
    if (!agrees(twin)) return editing(model, twin, { case: { [name]: truth } }, `has these values, and is corrected to ${clipped(shown(truth), 40)}`)();
    if (name && !twin.marks.includes("confirmed")) return editing(model, twin, { confirmed: true }, "has these values, and is confirmed")();
    return { told: ["This is already kept, as ", caseLink(twin.id, `case ${twin.id}`), "."] };
  }

  async function keep() {
    const query = known(await situation());
    if (!Object.keys(query).length) throw new Unreadable("Describe the situation first.");
    const result = await store(query, await outcome?.read());
    draft.clear();
    chosen = false;
    return result;
  }

  draw(null);
  return {
    element: h("div.card.keeper",
      h("form.row", { oninput: () => (chosen = true), ...submits(() => act(keep, changed)) }, slot, h("button.primary", ACTS, "Keep as a case")),
      h("small.soft", name && "Confirm or correct it once you know. ", "Later answers draw on the cases that you keep."), said),
    /** The model's guess never replaces what a person chose. */
    suggest: (guess) => chosen || draw(guess),
    isUnsaved: () => draft.size > 0,
    reset() {
      draft.clear();
      chosen = false;
      fill(said);
      draw(null);
    },
  };
}
