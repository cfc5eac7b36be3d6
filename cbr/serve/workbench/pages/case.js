// One case: its values, its neighbours, its influence and its history.

import { go, packed } from "../address.js";
import { about, get } from "../api.js";
import { h } from "../dom.js";
import { ACTS, act, editing, marking } from "../parts/actions.js";
import { comparison } from "../parts/comparison.js";
import { draftOf } from "../parts/drafts.js";
import { field, fields, known } from "../parts/fields.js";
import { history } from "../parts/history.js";
import { latest } from "../parts/job.js";
import { card, caseLink, heading, tags } from "../parts/layout.js";
import { button, loaded, submits } from "../parts/states.js";
import { percent, same, spoken } from "../words.js";

const ROLES = {
  key: "A key case. Answers to other cases would be worse without it.",
  harmful: "It does harm. It pulls answers to other cases the wrong way.",
  redundant: "It makes little difference, as long as the others stay.",
  duplicate: "An earlier case is exactly the same.",
  conflicting: "Another case has the same values but a different outcome.",
  pruned: "It is set aside, so it is a precedent for no answer.",
};

function influence({ model, id, signal }) {
  const links = (verb, ids) => ids.length > 0 && h("p.links", `${verb}:`, ids.map((each) => [" ", caseLink(each, String(each))]));
  return latest(model, "audit", "Weighing the cases", signal, async () => {
    const found = await get(about("influence", id), {}, signal);
    if (!found.role) return h("p.soft", "This case came after the cases were last weighed.");
    return [
      h("p", h("strong", ROLES[found.role])),
      links("It most helps to answer", found.helps),
      links("It most harms", found.harms),
      h("p.soft", found.role !== "pruned" && `${percent(found.rank)} of the cases help less. `, `Suspicion that its outcome is wrong: ${percent(found.suspicion)}.`),
    ];
  });
}

function editor(model, found, redraw) {
  const draft = draftOf(`case ${found.id}`);
  const values = fields(model.columns.filter((column) => column !== model.outcome), found.case, draft);
  const outcome = model.outcome && field(model.outcome, found.case[model.outcome.name], { required: true, draft });
  async function save() {
    const read = { ...(await values.read()), ...(outcome && { [model.outcome.name]: await outcome.read() }) };
    const edited = Object.entries(read).filter(([name, value]) => !same(value, found.case[name]));
    const sent = new Map(draft);
    const step = editing(model, found, { case: Object.fromEntries(edited) }, `has a new ${edited.map(([name]) => spoken(name)).join(", ")}`);
    const result = edited.length ? await step() : { said: "Nothing was changed." };
    // What was typed during the wait for the server is still unsaved.
    for (const [key, entry] of sent) if (draft.get(key) === entry) draft.delete(key);
    return result;
  }
  function discard() {
    draft.clear();
    return redraw();
  }
  const pending = h("p.soft", { hidden: !draft.size }, "Not saved yet. ", button("Discard the edit", discard, { class: "quiet" }));
  return h("form", { oninput: () => (pending.hidden = !draft.size), ...submits(() => act(save, redraw)) },
    h("fieldset", { disabled: model.read_only }, outcome && h("div.outcome-field", outcome.element), values.element),
    !model.read_only && h("div.sticky", h("button.primary", ACTS, "Save changes"), pending));
}

function verdicts(model, found, redraw) {
  const toggle = (mark, label, title) =>
    button(label, () => act(marking(model, found, mark), redraw), { ...ACTS, "aria-pressed": found.marks.includes(mark), title });
  const move = (status, label, what, kind) =>
    found.status !== status && button(label, () => act(editing(model, found, { status }, what), redraw), { ...ACTS, class: kind });
  return [
    toggle("pinned", "Pin", "Curation always keeps a pinned case"),
    toggle("banned", "Ban", "Curation never keeps a banned case"),
    toggle("confirmed", "Confirm", "A confirmed case decides an identical question, and does not come up for review"),
    move("active", "Bring back", "is in use again"),
    move("removed", "Remove", "is removed", "danger"),
  ];
}

export async function casePage(page) {
  const { model, id, signal, redraw } = page;
  const found = await get(about("cases", id), {}, signal);
  const situation = known(Object.fromEntries(model.attributes.map(({ name }) => [name, found.case[name]])));
  const neighbours = loaded(signal, async () => {
    const { matches } = await get(about("neighbours", id), {}, signal);
    return matches.length ? comparison(model, { label: "This case", case: found.case }, matches) : h("p.soft", "There is no other case.");
  });
  return [
    heading([`Case ${found.id}`, tags(found)], null,
      button("Ask with these values", () => go("ask", { query: packed(situation) })),
      !model.read_only && verdicts(model, found, redraw)),
    h("div.split",
      card("Values", null, editor(model, found, redraw)),
      h("div.stack",
        card("Neighbours", "The cases most like this one.", neighbours),
        h("div.pair",
          model.outcome && card("Influence", null,
            found.status === "removed" ? h("p.soft", "A removed case has none.") : influence(page)),
          card("History", null, history(signal, id))))),
  ];
}
