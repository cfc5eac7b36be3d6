// What to find out next, and what would change the answer.

import { post } from "../api.js";
import { h } from "../dom.js";
import { clipped, shown, titled } from "../words.js";
import { field, labelled } from "./fields.js";
import { Unreadable, menu } from "./inputs.js";
import { card, caseLink } from "./layout.js";
import { estimate, outcomeChip } from "./outcomes.js";
import { button, loaded, loader, submits } from "./states.js";

const MOST_QUESTIONS = 3;

/** The empty fields that would tell the most, the best first. `focus(name)` takes the person to that field. */
export function nextQuestion(model, query, signal, focus) {
  if (model.attributes.every(({ name }) => name in query)) return null;
  return h("div.next", loaded(signal, async (signal) => {
    const { questions, settled } = await post("questions", { query }, signal);
    const useful = Object.entries(questions).filter(([, gain]) => gain > 0).sort((a, b) => b[1] - a[1]).slice(0, MOST_QUESTIONS);
    if (settled || !useful.length) return h("p.soft", "The empty fields would hardly change the answer.");
    return h("div.actions", h("strong", "Find out next:"), useful.map(([name]) => button(titled(name), () => focus(name), { class: "small" })));
  }));
}

/** `{inputs, read}` for the answer that is wanted: a class, or a range of numbers. */
function goal({ task, outcome }, answered) {
  if (task === "number") {
    const ends = ["At least", "At most"].map((label) => field(outcome, null, { label }));
    async function read() {
      const [low, high] = await Promise.all(ends.map((end) => end.read()));
      if (low === null && high === null) throw new Unreadable("Say what answer you want: at least, at most, or both.");
      if (low !== null && high !== null && low > high) throw new Unreadable("“At least” must not be more than “At most”.");
      return { between: [low, high] };
    }
    return { inputs: ends.map((end) => end.element), read };
  }
  const others = task === "class" ? (outcome.choices ?? []).filter((each) => each !== answered) : [];
  const picker = menu([["", "Any other"], ...others.map((each, place) => [place, shown(each)])], "");
  return { inputs: others.length > 1 && labelled("Wanted answer", picker), read: () => others[picker.value] ?? null };
}

/** `tryOut(values)` puts a changed situation in the form. */
export function whatWouldChange(model, { query, solution }, signal, tryOut) {
  const wanted = goal(model, solution.outcome);
  const place = h("div");
  const text = (value) => (typeof value === "string" && value.includes(" ") ? `“${clipped(value, 60)}”` : clipped(shown(value), 60));
  const step = ([name, value]) => `${titled(name)} from ${text(query[name])} to ${text(value)}`;
  const entry = ({ changes, outcome, match }) => h("li",
    h("p", `${Object.entries(changes).map(step).join("; ")}: `, h("strong", outcomeChip(model, estimate(model, outcome)))),
    h("p.soft", "Drawn from ", caseLink(match.id, `case ${match.id}`), ". ", button("Try it", () => tryOut({ ...query, ...changes }), { class: "quiet" })));
  const load = loader(place, signal, async (signal) => {
    const { counterfactuals, reason } = await post("counterfactuals", { query, to: await wanted.read() }, signal);
    return counterfactuals.length ? h("ol.history.changes", counterfactuals.map(entry)) : h("p.soft.changes", reason);
  });
  return card("What would change the answer", "Small changes that would turn the model's answer. They need not be causes.",
    h("form.row", submits(load), wanted.inputs, h("button", "Find changes")), place);
}
