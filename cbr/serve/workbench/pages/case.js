// One case: its values, its neighbours, its influence and its history.

import { go, packed } from "../address.js";
import { about, edit, get, remove, restore } from "../api.js";
import { fill, h } from "../dom.js";
import { comparison } from "../parts/comparison.js";
import { field, fields, known } from "../parts/fields.js";
import { history } from "../parts/history.js";
import { latest } from "../parts/job.js";
import { card, caseLink, heading, tags } from "../parts/layout.js";
import { button, failure, guarded, loaded, toast } from "../parts/states.js";
import { percent, same } from "../words.js";

const ROLES = {
  key: "A key case. Answers to other cases would be worse without it.",
  harmful: "It does harm. It pulls answers to other cases the wrong way.",
  redundant: "It makes little difference, as long as the others stay.",
  duplicate: "An earlier case is exactly the same.",
  conflicting: "Another case has the same values but a different outcome.",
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
      h("p.soft", `It helps more than ${percent(found.rank)} of the cases do. Suspicion that its outcome is wrong: ${percent(found.suspicion)}.`),
    ];
  });
}

function editor(model, found, changed, redraw) {
  const values = fields(model.columns.filter((column) => column !== model.outcome), found.case);
  const outcome = model.outcome && field(model.outcome, found.case[model.outcome.name], { required: true });
  const problem = h("div");
  async function save() {
    const read = { ...values.read(), ...(outcome && { [model.outcome.name]: outcome.read() }) };
    const names = Object.keys(read).filter((name) => !same(read[name], found.case[name]));
    const only = (source) => ({ case: Object.fromEntries(names.map((name) => [name, source[name]])) });
    if (!names.length) return toast("Nothing was changed.");
    try {
      await changed("Saved.", edit(found, only(read)), (now) => edit(now, only(found.case)));
    } catch (error) {
      const stale = error.code === "changed";
      fill(problem, stale
        ? h("div.notice.bad", { role: "alert" }, h("span", "Someone else has changed this case since you opened it, so your edit was not saved."), button("Show it as it is now", redraw))
        : failure(error));
    }
  }
  return h("form", { onsubmit: guarded(save) },
    h("fieldset", { disabled: model.read_only }, outcome && h("div.outcome-field", outcome.element), values.element),
    !model.read_only && h("div.sticky", problem, h("button.primary", "Save changes")));
}

function actions(found, changed) {
  const toggle = (mark, label, title) => {
    const on = found.marks.includes(mark);
    const set = () => changed(on ? `No longer ${mark}.` : `Now ${mark}.`, edit(found, { [mark]: !on }), (now) => edit(now, { [mark]: on }));
    return button(label, set, { "aria-pressed": on, title });
  };
  return [
    toggle("pinned", "Pin", "Curation always keeps a pinned case"),
    toggle("banned", "Ban", "Curation never keeps a banned case"),
    toggle("confirmed", "Confirm", "A confirmed case decides an identical question, and does not come up for review"),
    found.status === "active"
      ? button("Remove", () => changed("Removed. It can be brought back.", remove(found), restore), { class: "danger" })
      : button("Bring back", () => changed("It is in use again.", restore(found), remove)),
  ];
}

export async function casePage(page) {
  const { model, id, signal, redraw } = page;
  const found = await get(about("cases", id), {}, signal);
  async function changed(text, request, undo) {
    const now = await request;
    toast(text, () => undo(now).then(redraw));
    await redraw();
  }
  const situation = known(Object.fromEntries(model.attributes.map(({ name }) => [name, found.case[name]])));
  const neighbours = loaded(signal, async () => {
    const { matches } = await get(about("neighbours", id), {}, signal);
    return matches.length ? comparison(model, { label: "This case", case: found.case }, matches) : h("p.soft", "There is no other case.");
  });
  return [
    heading([`Case ${found.id}`, tags(found)], null,
      button("Ask with these values", () => go("ask", { query: packed(situation) })),
      !model.read_only && actions(found, changed)),
    h("div.split",
      card("Values", null, editor(model, found, changed, redraw)),
      h("div.stack",
        card("Neighbours", "The cases most like this one.", neighbours),
        h("div.pair",
          model.outcome && card("Influence", null,
            found.status === "removed" ? h("p.soft", "A removed case has none.") : influence(page)),
          card("History", null, history(signal, id))))),
  ];
}
