// Ask: describe a situation, see the answer and its precedents, and keep it as a case.

import { packed, remember, unpacked } from "../address.js";
import { get, post } from "../api.js";
import { debounced, fill, h } from "../dom.js";
import { LEVEL, answer, movers } from "../parts/answer.js";
import { comparison } from "../parts/comparison.js";
import { nextQuestion, whatWouldChange } from "../parts/consulting.js";
import { fields, known } from "../parts/fields.js";
import { filters, whereOf } from "../parts/filters.js";
import { grid } from "../parts/grid.js";
import { keeper } from "../parts/keeper.js";
import { card, heading } from "../parts/layout.js";
import { estimate } from "../parts/outcomes.js";
import { button, empty, loader, submits } from "../parts/states.js";
import { titled } from "../words.js";

const PRECEDENTS = 5;
// The situation that an unsaved outcome belongs to, for a return by a link that names none.
let lastAsked;

function precedents(model, { query, solution }) {
  const weight = ({ name }) => Math.abs(solution.contributions?.[name] ?? 0);
  return card("Precedents", "The past cases most like this one.",
    comparison(model, { label: "Yours", case: query }, solution.matches.slice(0, PRECEDENTS), weight),
    solution.explanation && h("details", h("summary", "The answer in words"), h("p.sentences", solution.explanation)));
}

export function ask({ model, params, signal }) {
  const [inputs, results, reasons] = [h("div"), h("div.contents"), h("div.contents")];
  const said = h("p.unseen", { role: "status" });
  const chosen = unpacked(params.where);
  let form, now, before;
  const keep = model.read_only ? null : keeper(model, () => form.read(), afterKeeping);

  async function afterKeeping() {
    await model.renew();
    before = null;
    await typed.now();
  }

  async function findings(signal) {
    const query = known(await form.read());
    const where = whereOf(chosen);
    signal.throwIfAborted();
    lastAsked = packed(query);
    remember("ask", { query: lastAsked, where: packed(chosen) });
    if (keep) keep.element.hidden = !packed(query);
    if (!packed(query)) {
      now = null;
      return [h("div.card", empty("Describe a situation", "Fill in what you know, and leave the rest empty. The answer appears as you type.",
        model.counts.active > 0 && button("Try an example", example, { class: "primary" })))];
    }
    if (!model.counts.active) return [h("div.card", empty("There are no cases yet"))];
    if (packed(where) && !(await post("search?limit=1", { where }, signal)).total) {
      return [h("div.card", empty("No case passes the filters", "Drop one of them to get an answer."))];
    }
    const level = model.task === "number" ? LEVEL : null;
    const solution = await (model.outcome ? post("solve", { query, where, level, explain: true }, signal) : post("retrieve", { query, where }, signal));
    now = { query, solution };
    fill(said, solution.explanation?.split("\n")[0]);
    if (!model.outcome) return [precedents(model, now)];
    const decided = solution.corrections?.some(({ share }) => share === 1);
    keep?.suggest(decided ? solution.outcome : estimate(model, solution.outcome));
    // Neither the questions nor the changes take filters.
    const unfiltered = !packed(where);
    return [
      h("div.pair",
        card(titled(model.outcome.name), null, answer(model, now, before), unfiltered && !decided && nextQuestion(model, query, signal, form.focus)),
        card("What moved the answer", null, movers(model, now))),
      precedents(model, now),
      grid(model, now),
      unfiltered && whatWouldChange(model, now, signal, start),
    ];
  }

  // The keeper lies between the answer and its reasons, and is never drawn again with them.
  const load = loader(results, signal, async (signal) => {
    let found = [];
    try {
      found = await findings(signal);
      return found[0];
    } finally {
      if (!signal.aborted) fill(reasons, found.slice(1));
    }
  });

  const typed = debounced(load);

  /** An answer to the situation as it was must not be offered as the truth of this one. */
  function edited() {
    load.stop();
    keep?.suggest(null);
    typed();
  }

  function start(values) {
    form = fields(model.attributes, values);
    before = null;
    keep?.suggest(null);
    fill(inputs, form.element);
    return load();
  }

  function startOver(values) {
    keep?.reset();
    return start(values);
  }

  // A case that was set aside makes the fairer example, since the model does not hold it.
  async function example() {
    const status = model.counts.pruned ? "pruned" : "active";
    const { cases } = await get("cases", { status, offset: Math.floor(Math.random() * model.counts[status]), limit: 1 }, signal);
    await startOver(cases[0].case);
  }

  start(unpacked(params.query ?? (keep?.isUnsaved() ? lastAsked : "")));
  return [
    heading("Ask", model.outcome ? "Get an answer from past cases, and see why." : "Find the past cases most like a situation."),
    h("div.split",
      h("div.asking", card("The situation", null,
        h("form", { oninput: edited, onfocusin: (event) => event.target.tagName !== "BUTTON" && (before = now), ...submits(typed.now) },
          inputs,
          h("div.actions", h("button.primary", "Ask"), model.counts.active > 0 && button("Example", example), button("Clear", () => startOver({})))),
        filters(model.columns, chosen, () => load((before = null))))),
      h("div.stack", results, keep?.element, reasons)),
    said,
  ];
}
