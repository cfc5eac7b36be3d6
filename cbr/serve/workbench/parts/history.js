// The changes to one case, or to the whole model, the latest first.

import { get } from "../api.js";
import { h } from "../dom.js";
import { clipped, counted, moment, same, settingText, shown, titled } from "../words.js";
import { caseLink, pager } from "./layout.js";
import { heldOutText } from "./size-curve.js";
import { loader } from "./states.js";

const PAGE = 8;
const ACTIONS = {
  retain: "Added",
  revise: "Outcome corrected",
  update: "Edited",
  remove: "Removed",
  prune: "Set aside",
  restore: "Brought back",
  purge: "Erased for good",
  refit: "Learned again",
  tune: "Tuned",
  configure: "Settings changed",
};

function named(action, { name, undoes, undoes_refit }) {
  if (undoes) return "Plan undone";
  if (undoes_refit) return "Learning undone";
  if (action === "tag") return titled(name);
  return action === "untag" ? `No longer ${name}` : ACTIONS[action] ?? titled(action);
}

function details(action, { from, to, k, new_k, held_out, plan }) {
  if (held_out) return `by a plan. ${heldOutText(held_out)}. ${settingText("k", k, new_k)}.`;
  if (plan) return "by a plan.";
  if (action === "configure") return Object.keys(to ?? {}).filter((name) => !same(from[name], to[name])).map((name) => settingText(name, from[name], to[name])).join("; ");
  const step = (before, after) => `${clipped(shown(before), 80)} → ${clipped(shown(after), 80)}`;
  if (to === undefined) return null;
  if (to?.constructor !== Object) return step(from, to);
  return Object.keys(to).map((name) => `${titled(name)}: ${step(from?.[name], to[name])}`).join("; ");
}

export function history(signal, id) {
  const place = h("div");
  let offset = 0;
  const entry = ({ time, action, ids, count, detail }) => h("li",
    h("strong", named(action, detail)), " ",
    id === undefined && count > 0 && (count === 1 ? caseLink(ids[0]) : counted(count, "case")), " ",
    details(action, detail), h("small.soft", moment(time)));
  const load = loader(place, signal, async (signal) => {
    const { total, events } = await get("history", { id, offset, limit: PAGE }, signal);
    if (!total) return h("p.soft", "No change since the model was made.");
    return [h("ol.history", events.map(entry)), pager(total, offset, PAGE, (to) => load((offset = to)))];
  });
  load();
  return place;
}
