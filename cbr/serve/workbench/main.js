// The frame: signing in, the header, and the page that the address names.

import { current } from "./address.js";
import { get, post, token } from "./api.js";
import { fill, h } from "./dom.js";
import { ask } from "./pages/ask.js";
import { casePage } from "./pages/case.js";
import { cases } from "./pages/cases.js";
import { curate } from "./pages/curate.js";
import { modelPage } from "./pages/model.js";
import { review } from "./pages/review.js";
import { signIn } from "./pages/sign-in.js";
import { dropDrafts, unsaved } from "./parts/drafts.js";
import { empty, failure, toast, waiting } from "./parts/states.js";
import { counted, titled } from "./words.js";

const PAGES = new Map(Object.entries({ ask, cases, review, curate, model: modelPage }));
const [main, nav, signOut] = ["main", "nav", "#sign-out"].map((each) => document.querySelector(each));
let visit = new AbortController();

async function readModel(signal) {
  const model = await get("model", {}, signal);
  model.attributes = model.columns.filter((column) => column.role === "attribute");
  model.outcome = model.columns.find((column) => column.role === "outcome");
  model.renew = async () => Object.assign(model, await readModel(signal));
  fill(document.querySelector("#name"), model.name);
  fill(document.querySelector("#summary"), `${counted(model.counts.active, "case")} in use`,
    model.read_only && " · read-only");
  return model;
}

function leave(signedIn) {
  visit.abort();
  visit = new AbortController();
  nav.hidden = signOut.hidden = !signedIn;
  return visit.signal;
}

function askForToken(problem) {
  leave(false);
  token.clear();
  fill(document.querySelector("#name"), "Workbench");
  fill(document.querySelector("#summary"));
  fill(main, signIn(problem, show)).querySelector("input").focus();
}

/** With `again`, what is there stays until the new page is ready. */
async function show(again) {
  // The link that the server printed has a one-time token, which is traded for the server's own.
  const code = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!PAGES.has(current().page)) history.replaceState(null, "", "#/ask");
  if (code) {
    try {
      token.set((await post("sign-in", { code })).token);
    } catch (error) {
      if (!token.get()) return askForToken(error.message);
    }
  }
  if (!token.get()) return askForToken();
  const signal = leave(true);
  const { page, id, params } = current();
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${page}` ? "page" : null;
  if (again !== true) fill(main, waiting("Loading…"));
  try {
    const model = await readModel(signal);
    const draw = page === "cases" && id ? casePage : PAGES.get(page);
    const content = ["review", "curate"].includes(page) && !model.outcome
      ? empty("This model has no outcome", "It only finds similar cases, so there is nothing to weigh here.")
      : await draw({ model, id, params, signal, redraw: () => show(true) });
    signal.throwIfAborted();
    document.title = `${id ? `Case ${id}` : titled(page)} · ${model.name}`;
    fill(main, content).focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted) fill(main, failure(error, show), h("p", h("a", { href: "#/cases" }, "See all cases")));
  }
}

addEventListener("popstate", async () => {
  await show();
  scrollTo(0, 0);
  if (unsaved().length) toast(`Not saved yet: ${unsaved().join(", ")}. What you typed is still there.`, { lasting: true });
});
addEventListener("refused", () => askForToken("That token was not accepted. A server that was started again may have a new one."));
addEventListener("changed", () => readModel().catch(() => {}));
signOut.addEventListener("click", () => {
  history.replaceState(null, "");
  dropDrafts();
  askForToken();
});
document.querySelector("#skip").addEventListener("click", () => main.focus());
show();
