// A solution: the outcome, how far to trust it, and what moved it.

import { h, wrappable } from "../dom.js";
import { clipped, percent, roundedLike, same, shown, spoken, titled } from "../words.js";
import { bars } from "./charts.js";
import { caseLink } from "./layout.js";
import { colourOf, estimate, outcomeChip } from "./outcomes.js";

export const LEVEL = 0.9;
const MOST_CLASSES = 5;
const MOST_MOVERS = 6;

// The keys of a JSON object are text, which spells true and false as Python does.
const keyOf = (outcome) => (typeof outcome === "boolean" ? (outcome ? "True" : "False") : String(outcome));
const ranked = (solution) => Object.entries(solution.probabilities).sort((a, b) => b[1] - a[1]);
const classOf = (model, key) => model.outcome.choices?.find((each) => keyOf(each) === key) ?? key;

function probabilities(model, solution) {
  const likely = ranked(solution).filter(([, share], place) => place < 2 || share >= 0.005).slice(0, MOST_CLASSES);
  return bars(likely.map(([key, share]) => {
    const outcome = classOf(model, key);
    return { label: wrappable(clipped(shown(outcome), 60)), share, text: percent(share), colour: colourOf(model, outcome) };
  }));
}

function interval(model, { interval: [low, high] }) {
  if (low === null || high === null) return h("p.soft", "There are too few cases to say how far off this may be.");
  if (low === high) return null;
  const text = roundedLike(high - low, model.outcome);
  return h("p", "Likely between ", h("strong", text(low)), " and ", h("strong", text(high)),
    h("span.soft", `. Such a range is right about ${10 * LEVEL} times in 10.`));
}

/** An identical case need not have had the outcome that is answered. */
function identical({ outcome: { name } }, { id, case: values }, answered) {
  const own = same(values[name], answered) ? "" : ` Its ${spoken(name)} was ${clipped(shown(values[name]), 40)}.`;
  return `Case ${id} is exactly the same.${own}`;
}

function familiarity(model, { familiarity: share, matches, has_evidence, outcome }) {
  if (!has_evidence) return h("p.notice.warn", "No case has anything in common with this. The answer is only what is usual.");
  if (share === null) return null;
  if (share < 0.05) return h("p.notice.warn", h("span", h("strong", "Unfamiliar. "), "No known case is close to this situation. Do not rely on the answer."));
  const text = matches[0]?.identical ? identical(model, matches[0], outcome)
    : share < 0.2 ? "Few known cases are close to this situation." : "This is a typical situation.";
  return h("p.familiar", h("strong", share < 0.2 && !matches[0]?.identical ? "Somewhat unusual. " : "Familiar. "), h("span.soft", text));
}

function correction({ corrections = [] }) {
  const [most] = corrections.toSorted((a, b) => b.share - a.share);
  return most && h("p.notice", h("span", "A person confirmed ", caseLink(most.id, `case ${most.id}`),
    most.share === 1 ? ", which decides this answer." : `, which makes ${percent(most.share)} of this answer.`));
}

/** What the last edit did to the answer, if one value was edited since `before`. */
function effect(model, before, now) {
  const changed = model.attributes.filter(({ name }) => before && !same(before.query[name], now.query[name]));
  if (changed.length !== 1) return null;
  const [{ name }, key] = [changed[0], keyOf(now.solution.outcome ?? ranked(now.solution)[0][0])];
  const told = ({ solution }) => (model.task === "class" ? percent(solution.probabilities[key] ?? 0) : clipped(shown(estimate(model, solution.outcome)), 60));
  const value = ({ query }) => (name in query ? clipped(shown(query[name]), 30) : "empty");
  const subject = model.task === "class" ? `the chance of ${shown(classOf(model, key))}` : "the answer";
  const result = told(before) === told(now) ? `left ${subject} at ${told(now)}` : `moved ${subject} from ${told(before)} to ${told(now)}`;
  return h("p.notice", `Changing ${spoken(name)} from ${value(before)} to ${value(now)} ${result}.`);
}

function verdict(model, outcome) {
  if (outcome.constructor !== Object) {
    return h("p.verdict", { class: shown(outcome).length > 16 ? "long" : null }, model.task === "class" ? outcomeChip(model, outcome) : shown(outcome));
  }
  return h("dl.verdict.long", Object.entries(outcome).map(([name, part]) => [h("dt.soft", titled(name)), h("dd", shown(part))]));
}

export function answer(model, now, before) {
  const { solution } = now;
  const outcome = estimate(model, solution.outcome);
  return h("div.answer",
    outcome === null
      ? [h("p.verdict", "No answer"), h("p.soft", "The model is set to hold back when it is this unsure.")]
      : verdict(model, outcome),
    model.task === "class" && probabilities(model, solution),
    solution.interval && interval(model, solution),
    model.task === "solution" && outcome !== null && h("p.soft", "It is the solution that the precedents agree on best."),
    correction(solution),
    effect(model, before, now),
    familiarity(model, solution));
}

/** Of a lone text, which can only be all of the answer: its words that the precedents have too. */
function sharedWords(name, matches) {
  const found = Map.groupBy(matches.flatMap((match) => match.words[name] ?? []), (word) => word);
  const rows = [...found].slice(0, MOST_MOVERS + 2).sort((a, b) => b[1].length - a[1].length);
  return rows.length > 0 && h("div.answer", h("p.soft", "Your words, and how many precedents have them too:"),
    bars(rows.map(([label, { length }]) => ({ label, share: length / matches.length, text: `${length} of ${matches.length}` }))));
}

export function movers(model, { solution, query }) {
  const [first, ...others] = Object.keys(query);
  const words = !others.length && sharedWords(first, solution.matches);
  if (words) return words;
  const moves = Object.entries(solution.contributions ?? {}).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  if (!moves[0]?.[1]) return h("p.soft", "No single attribute stands out, or this similarity cannot be split by attribute.");
  const rest = moves.splice(MOST_MOVERS);
  const rows = moves.map(([name, move]) => [[titled(name), " ", name !== "a correction" && h("span.soft", clipped(shown(query[name]), 24))], move]);
  if (rest.length) rows.push([h("span.soft", `The other ${rest.length} together`), rest.reduce((sum, [, move]) => sum + move, 0)]);
  const most = Math.max(...rows.map(([, move]) => Math.abs(move)));
  const numeric = model.task === "number";
  const size = (move) => (numeric ? roundedLike(most, model.outcome)(Math.abs(move)) : (100 * Math.abs(move)).toFixed(1));
  const start = numeric ? shown(estimate(model, solution.baseline)) : percent(solution.baseline);
  return h("div.answer",
    h("p.soft", numeric ? `The average of all cases is ${start}. Your values add:`
      : `${start} of all cases ${solution.outcome === null || model.task !== "class" ? "have this outcome" : `are ${clipped(shown(solution.outcome), 40)}`}. Your values move that chance by these points:`),
    bars(rows.map(([label, move]) => ({ label, share: move / most, text: `${move < 0 ? "−" : "+"}${size(move)}` }))));
}
