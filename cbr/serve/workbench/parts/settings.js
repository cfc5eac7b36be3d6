// The settings that a person may change, and learning again.

import { change, get } from "../api.js";
import { fill, h } from "../dom.js";
import { SETTINGS, SIMILARITIES, moment, same, settingText } from "../words.js";
import { ACTS, act } from "./actions.js";
import { draftOf } from "./drafts.js";
import { field, labelled } from "./fields.js";
import { menu } from "./inputs.js";
import { UNDER_WAY, running } from "./job.js";
import { button, loaded, submits, toast } from "./states.js";

const MOST_PRECEDENTS = 1000;

function thresholds({ model, redraw }) {
  const { settings } = model;
  const draft = draftOf("the settings");
  const setting = (name, rules, value, hint, unit = "") =>
    field({ name, kind: "number", ...rules }, value, { label: SETTINGS[name] + unit, hint, draft });
  const percentOf = (name) => (settings[name] === null ? null : +(100 * settings[name]).toPrecision(10));
  const share = (name, hint) => setting(name, { limits: [0, 100], total: 100, placeholder: "Always answer" }, percentOf(name), hint, " (%)");
  const inputs = {
    k: setting("k", { limits: [1, MOST_PRECEDENTS], whole: true, placeholder: settings.k === null ? "All" : "Choose for me" }, settings.k,
      "More give steadier answers, and fewer follow the closest cases."),
    abstain: share("abstain", model.task === "number" ? "For a number, confidence is how alike the closest case is." : "It then gives no answer."),
    min_familiarity: share("min_familiarity", "At 2, it turns away the strangest 2 in 100 ordinary questions, and any that are stranger."),
  };
  async function save() {
    const [body, before] = [{}, {}];
    for (const [name, input] of Object.entries(inputs)) {
      const value = await input.read();
      if (same(value, name === "k" ? settings.k : percentOf(name))) continue;
      body[name] = name === "k" ? value ?? "auto" : value && value / 100;
      before[name] = settings[name];
    }
    if (!Object.keys(body).length) return { said: "Nothing was changed." };
    const now = (await change("PATCH", "model", { body })).settings;
    draft.clear();
    const said = Object.keys(body).map((name) => `${settingText(name, before[name], now[name])}.`).join(" ");
    return { said, reverse: () => change("PATCH", "model", { body: before }) };
  }
  return h("form.settings", submits(() => act(save, redraw)),
    Object.values(inputs).map((input) => input.element), h("button", ACTS, "Save settings"));
}

function relearning({ model, signal, redraw }) {
  const own = model.settings.similarity;
  const suits = (name) => name !== "text" || model.attributes.some(({ kind }) => kind === "text");
  const others = model.outcome ? Object.entries(SIMILARITIES).filter(([name]) => name !== own && suits(name)) : [];
  const similarity = menu([["", `${SIMILARITIES[own] ?? own} (as now)`], ...others], "");
  async function done() {
    toast("The model has learned again.");
    await redraw();
  }
  const follow = (options, job) => running("Learning", { kind: "refit", ...options }, signal, done, job);
  function undoing(job) {
    async function undo() {
      await change("POST", `jobs/${job.id}/undo`);
      return { said: "Undone: the model compares cases as it did before." };
    }
    return h("div.notice", h("span", `It learned again on ${moment(job.started)}.`), button("Undo the learning", () => act(undo, redraw), ACTS));
  }
  const progress = loaded(signal, async () => {
    const { jobs } = await get("jobs", { kind: "refit" }, signal);
    const job = jobs.find(({ state }) => UNDER_WAY.includes(state)) ?? jobs.find(({ state }) => state === "done");
    if (job && job.state !== "done") return follow(job.options, job);
    return job && (await get(`jobs/${job.id}`, {}, signal)).undoable && undoing(job);
  });
  const place = h("div.field", progress);
  const learn = () => fill(place, follow({ similarity: similarity.value || null }));
  return h("form.settings", submits(learn),
    labelled("How cases are compared", similarity, "New and corrected cases count at once. Learning again also renews what the model makes of each attribute."),
    h("button", ACTS, "Learn again"), place);
}

export const settings = (page) =>
  h("fieldset", { disabled: page.model.read_only }, page.model.outcome && thresholds(page), relearning(page));
