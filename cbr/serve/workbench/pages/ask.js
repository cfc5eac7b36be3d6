// Ask: describe a situation, see the answer and its precedents, and keep it as a case.

import { packed, remember, unpacked } from "../address.js";
import { about, change, get, post, remove } from "../api.js";
import { debounced, fill, h } from "../dom.js";
import { LEVEL, answer, movers } from "../parts/answer.js";
import { comparison } from "../parts/comparison.js";
import { field, fields, known } from "../parts/fields.js";
import { filters } from "../parts/filters.js";
import { card, caseLink, heading } from "../parts/layout.js";
import { estimate } from "../parts/outcomes.js";
import { button, empty, guarded, loader } from "../parts/states.js";
import { titled } from "../words.js";

const PRECEDENTS = 5;

function keeper(model, query, suggested) {
  const outcome = model.outcome && field(model.outcome, suggested, { label: `The true ${model.outcome.name.replaceAll("_", " ")}`, required: true });
  // The same form, sent again after a lost reply, stores one case.
  const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
  let key = newKey();
  async function keep() {
    const body = { case: query, outcome: outcome?.read(), confirmed: Boolean(outcome) };
    const { id } = await change("POST", "cases", { body, headers: { "Idempotency-Key": key } });
    const stored = id !== null && await get(about("cases", id));
    const undo = () => remove(stored).then(() => fill(place, form), (key = newKey()));
    fill(place, h("div.notice", { role: "status" }, stored
      ? [h("span", "Kept as ", caseLink(id, `case ${id}`), "."), button("Undo", undo, { "data-key": "keep" })]
      : "Not kept: the model is set to keep only cases that teach it something new."));
  }
  const form = h("form.row", { onsubmit: guarded(keep) }, outcome?.element, h("button.primary", { "data-key": "keep" }, "Keep as a case"));
  const place = h("div", form);
  return h("div.keeper", place, h("small.soft", outcome && "Confirm or correct it once you know. ", "Later answers draw on the cases that you keep."));
}

function findings(model, now, before) {
  const { query, solution } = now;
  const weight = ({ name }) => Math.abs(solution.contributions?.[name] ?? 0);
  const precedents = solution.matches.slice(0, PRECEDENTS);
  const keep = !model.read_only && keeper(model, query, model.outcome && estimate(model, solution.outcome));
  return h("div.stack",
    model.outcome && h("div.pair",
      card(titled(model.outcome.name), null, answer(model, now, before), keep),
      card("What moved the answer", null, movers(model, now))),
    card("Precedents", "The past cases most like this one.",
      precedents.length ? comparison(model, { label: "Yours", case: query }, precedents, weight) : h("p.soft", "No case passes the filters."),
      solution.explanation && h("details", h("summary", "The answer in words"), h("p.sentences", solution.explanation))),
    !model.outcome && keep);
}

export function ask({ model, params, signal }) {
  const [inputs, results, said] = [h("div"), h("div"), h("p.unseen", { role: "status" })];
  const where = unpacked(params.where);
  let form, now, before;

  const load = loader(results, signal, async (signal) => {
    const query = known(form.read());
    remember("ask", { query: packed(query), where: packed(where) });
    if (!packed(query)) {
      now = null;
      return h("div.card", empty("Describe a situation", "Fill in what you know, and leave the rest empty. The answer appears as you type.",
        model.counts.active > 0 && button("Try an example", example, { class: "primary" })));
    }
    if (!model.counts.active) return h("div.card", empty("There are no cases yet"), !model.read_only && keeper(model, query, null));
    const level = model.task === "number" ? LEVEL : null;
    const solution = await (model.outcome ? post("solve", { query, where, level, explain: true }, signal) : post("retrieve", { query, where }, signal));
    now = { query, solution };
    fill(said, solution.explanation?.split("\n")[0]);
    return findings(model, now, before);
  });

  const typed = debounced(load);

  function start(values) {
    form = fields(model.attributes, values);
    before = null;
    fill(inputs, form.element);
    return load();
  }

  // A case that was set aside makes the fairer example, since the model does not hold it.
  async function example() {
    const status = model.counts.pruned ? "pruned" : "active";
    const { cases } = await get("cases", { status, offset: Math.floor(Math.random() * model.counts[status]), limit: 1 }, signal);
    await start(cases[0].case);
  }

  start(unpacked(params.query));
  return [
    heading("Ask", model.outcome ? "Get an answer from past cases, and see why." : "Find the past cases most like a situation."),
    h("div.split",
      h("div.asking", card("The situation", null,
        h("form", { oninput: typed, onfocusin: (event) => event.target.tagName !== "BUTTON" && (before = now), onsubmit: guarded(typed.now) },
          inputs,
          h("div.actions", h("button.primary", "Ask"), model.counts.active > 0 && button("Example", example), button("Clear", () => start({})))),
        filters(model.columns, where, () => load((before = null))))),
      results),
    said,
  ];
}
