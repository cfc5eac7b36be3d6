// Waiting, empty and failed states, and the word after an action.

import { fill, h } from "../dom.js";

export const waiting = (text) => h("p.waiting", { role: "status" }, text);

export const empty = (title, ...rest) =>
  h("div.empty", h("h2", title), rest.map((each) => (typeof each === "string" ? h("p", each) : each)));

export const failure = (error, retry) =>
  h("div.notice.bad", { role: "alert" }, h("span", error.message), retry && button("Try again", retry));

let timer;

/** A `bad` or `pending` one stays, and a `lasting` one is there long enough to use its button. */
export function toast(content, { bad = false, pending = false, lasting = false } = {}) {
  const place = document.querySelector("#toast");
  const close = () => fill(place);
  fill(place, h("div", { class: bad ? "bad" : null }, typeof content === "string" ? h("span", content) : content,
    h("button.quiet", { type: "button", "aria-label": "Close", onclick: close }, "×")));
  clearTimeout(timer);
  if (!bad && !pending) timer = setTimeout(close, lasting ? 20_000 : 6000);
}

/** An event handler that runs one at a time, and reports its failure. */
export function guarded(action) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    const source = event?.currentTarget ?? {};
    source.ariaBusy = busy = true;
    try {
      await action(event);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, { bad: true });
    } finally {
      source.ariaBusy = busy = false;
    }
  };
}

/** The attributes of a form. Its fields say what is wrong with them, in place of the browser. */
export const submits = (action) => ({ novalidate: true, onsubmit: guarded(action) });

export const button = (label, action, attributes = {}) =>
  h("button", { type: "button", onclick: guarded(action), ...attributes }, label);

/**
 * A function that fills `place` with what `draw(signal)` gives. What was there stays, dimmed,
 * until then, and a later call overtakes an earlier one.
 */
export function loader(place, pageSignal, draw) {
  let latest = new AbortController();
  async function load() {
    latest.abort();
    latest = new AbortController();
    const signal = AbortSignal.any([latest.signal, pageSignal]);
    if (!place.hasChildNodes()) fill(place, waiting("Loading…"));
    place.ariaBusy = true;
    const content = await draw(signal).catch((error) => failure(error, error.code === "invalid" ? null : load));
    if (!signal.aborted) fill(place, content).ariaBusy = false;
  }
  load.stop = () => latest.abort();
  return load;
}

export function loaded(signal, draw) {
  const place = h("div");
  loader(place, signal, draw)();
  return place;
}
