// Changes to the model: one at a time, each with an Undo that says what it reverses.

import { Problem, about, change, get } from "../api.js";
import { fill, h } from "../dom.js";
import { MARKS, clipped, same, shown, titled } from "../words.js";
import { button, toast } from "./states.js";

// The second click of a double click comes this soon (milliseconds) and this near (pixels).
const SOON = 600;
const NEAR = 12;
let last = null;

// An action may put another control under the pointer, so the second click goes to none.
addEventListener("click", (event) => {
  if (!event.isTrusted) return;
  const { clientX: x, clientY: y, timeStamp: time } = event;
  if (last?.acted && time - last.time < SOON && Math.hypot(x - last.x, y - last.y) < NEAR) {
    event.preventDefault();
    event.stopPropagation();
  } else last = { x, y, time, acted: event.target.closest("[data-acts]") !== null };
}, { capture: true });
// Enter in a form counts as a click. With typing between them, two are no double click.
addEventListener("input", () => (last = null));

/** The attribute of a button that changes the model. */
export const ACTS = { "data-acts": true };

/**
 * Gives `act(step, after)`, which runs `step()`, which promises `{said, reverse}`, and then
 * `after(result, undone)`, which draws the page. `show(content, options)` tells how each went.
 * Undo is offered only beside a success. With `deep`, the one before is offered after it.
 */
export function actions(show, { deep = false, undoButton = button } = {}) {
  const done = [];
  let busy = false;

  async function attempt(work, after) {
    if (busy) return show(h("span", "Saving… The change before is not through yet, so this one was not made."), { pending: true });
    busy = true;
    show(h("span", "Saving…"), { pending: true });
    try {
      await work();
    } catch (error) {
      if (error.code === "changed") await after();
      const lost = error.code === "unanswered";
      show([h("span", error.message), lost && button("Try again", () => attempt(work, after), ACTS)], { bad: true });
    } finally {
      busy = false;
    }
  }

  function offer(entry) {
    const undo = () => attempt(async () => {
      await entry.reverse();
      done.splice(done.indexOf(entry));
      await entry.after(entry, true);
      const earlier = deep && done.at(-1);
      show([h("span", `Undone: ${entry.said}`, earlier && ` Before it: ${earlier.said}`), earlier && offer(earlier)]);
    }, entry.after);
    return undoButton("Undo", undo, { ...ACTS, title: `Undo: ${entry.said}`, "data-key": "undo" });
  }

  return (step, after) => attempt(async () => {
    const entry = { ...(await step()), after };
    if (entry.reverse) done.push(entry);
    await after(entry, false);
    show([h("span", entry.told ?? entry.said), entry.reverse && offer(entry)], { lasting: Boolean(entry.reverse) });
  }, after);
}

/** For a page that is drawn again after each action. */
export const act = actions(toast);

/** A `show` for actions that are told within the page. */
export const noticeIn = (place) => (content, { bad } = {}) =>
  fill(place, h("div.notice", { class: bad ? "bad" : null, role: bad ? "alert" : "status" }, content));

const alike = (a, b) => same(a, b) || (typeof a === "string" && typeof b === "string" && shown(a) === shown(b));

/** The parts of a case that an edit may set, but for its values. */
const standing = ({ status, marks }) => ({ status, ...Object.fromEntries(Object.keys(MARKS).map((mark) => [mark, marks.includes(mark)])) });

/** The edit that would turn one reading of a case into another. */
function difference(from, to) {
  const changed = (was, now) => Object.fromEntries(Object.entries(now).filter(([name, value]) => !same(was[name], value)));
  return { ...changed(standing(from), standing(to)), case: changed(from.case, to.case) };
}

/** It fails if someone has changed the case since it was read, unless to just this. */
async function edit(found, body) {
  try {
    return await change("PATCH", about("cases", found.id), { body, headers: { "If-Match": `"${found.version}"` } });
  } catch (error) {
    if (error.code !== "changed") throw error;
    const now = await get(about("cases", found.id));
    const { case: values = {}, ...rest } = body;
    const has = (wanted, own) => Object.entries(wanted).every(([name, value]) => alike(value, own[name]));
    if (has(values, now.case) && has(rest, standing(now))) {
      dispatchEvent(new Event("changed"));
      return now;
    }
    const theirs = Object.entries(difference(found, now).case).map(([name, value]) => ` ${titled(name)} is now ${clipped(shown(value), 40)}.`);
    const way = body.case ? "What you typed is still here: check it" : "Check it";
    throw new Problem(`Someone else has changed this case, so nothing was saved.${theirs.join("")} ${way}, and try once more.`, "changed");
  }
}

/** A step for `act` that edits a case. Its reverse restores all that the edit changed. */
export const editing = (model, found, body, what) => async () => {
  const now = await edit(found, body);
  const back = difference(now, found);
  // A corrected case decides identical questions until it is unconfirmed.
  if (model.outcome && model.outcome.name in back.case) back.confirmed = found.marks.includes("confirmed");
  return { id: found.id, said: `Case ${found.id} ${what}.`, reverse: () => edit(now, back) };
};

/** A step that puts a mark on a case, or takes it off. */
export function marking(model, found, mark) {
  const on = found.marks.includes(mark);
  return editing(model, found, { [mark]: !on }, on ? `is no longer ${mark}` : `is ${mark}`);
}
