// Long work, shown with its progress until it has a result.

import { call, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { moment } from "../words.js";
import { ACTS } from "./actions.js";
import { button, empty, failure, loaded } from "./states.js";

const MOST_UNASKED = 5000;
export const UNDER_WAY = ["running", "cancelling"];
/** The reason to abort with, if a job's result is no longer wanted. A job outlasts any other abort. */
export const SUPERSEDED = new DOMException("Another job has taken its place.", "AbortError");
const pause = (time) => new Promise((resume) => setTimeout(resume, time));

/** The server runs only so many jobs at once, so wait for a turn. Null if it is cancelled first. */
async function started(request, signal, step, isCancelled) {
  while (!isCancelled()) {
    signal.throwIfAborted();
    try {
      // Never aborted, since only the reply names the job that may have to be stopped.
      return await post("jobs", request);
    } catch (error) {
      if (error.code !== "limit") throw error;
      fill(step, "Waiting for other work to end");
      await pause(500);
    }
  }
  return null;
}

/**
 * An element that runs the job `request`, or follows the job `known`, and then shows `draw(job)`.
 * The server gives back the same job if the model is unchanged, so a reload repeats no work.
 */
export function running(label, request, signal, draw, known) {
  const place = h("div");
  async function run(job) {
    const [bar, step] = [h("progress", { "aria-label": label }), h("span.soft")];
    let cancelled = false;
    const cancel = button("Cancel", () => {
      cancelled = cancel.disabled = true;
      fill(step, "Stopping");
    }, ACTS);
    const again = () => run();
    const isStopped = () => cancelled || signal.reason === SUPERSEDED;
    fill(place, h("div.job", h("p", { role: "status" }, `${label}…`), bar, step, cancel));
    try {
      job = await (job ? get(`jobs/${job.id}`) : started(request, signal, step, () => cancelled));
      for (let wait = 60; UNDER_WAY.includes(job?.state); wait = Math.min(600, wait * 1.5)) {
        if (job.progress) bar.value = job.progress;
        else bar.removeAttribute("value");
        fill(step, cancelled || job.state === "cancelling" ? "Stopping" : job.step);
        await pause(wait);
        // A cancel gets through though the page is left at once.
        if (!isStopped()) signal.throwIfAborted();
        job = await call(isStopped() ? "DELETE" : "GET", `jobs/${job.id}`);
      }
      signal.throwIfAborted();
      if (job?.state === "failed") throw new Error(job.error);
      fill(place, job?.state === "done" ? await draw(job) : empty("Cancelled", "Nothing was changed.", button("Start again", again)));
    } catch (error) {
      if (!signal.aborted) fill(place, failure(error, again));
    }
  }
  run(known);
  return place;
}

/** The last job of a kind, with a way to renew it. On a large model, a first one waits to be asked. */
export function latest(model, kind, label, signal, draw) {
  const follow = (known) => running(label, { kind }, signal, dated, known);
  const renew = () => fill(place, follow());
  const dated = async (job) => [
    await draw(job),
    h("p.dated.soft", `As of ${moment(job.started)}. `,
      known?.id === job.id && job.version !== model.version && h("strong", "The model has changed since. "),
      button("Work it out again", renew, { class: "quiet" })),
  ];
  let known;
  const place = loaded(signal, async () => {
    const { jobs } = await get("jobs", { kind }, signal);
    known = jobs.find((job) => ["running", "done"].includes(job.state) && !job.options.by);
    if (known || model.counts.active + model.counts.pruned <= MOST_UNASKED) return follow(known);
    return h("div.empty", h("p", `${label} may take some minutes with this many cases. You can use the other pages meanwhile.`),
      button("Start", renew, { class: "primary" }));
  });
  return place;
}
