import { token } from "../api.js";
import { h } from "../dom.js";
import { labelled } from "../parts/fields.js";

export function signIn(problem, proceed) {
  const input = h("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  function submit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    proceed();
  }
  return h("form.card.sign-in", { onsubmit: submit },
    h("h1", "Sign in"),
    h("p.soft", "Open the link that the server printed when it started, or enter its token."),
    problem && h("p.notice.bad", { role: "alert" }, problem),
    labelled("Token", input),
    h("button.primary", "Sign in"));
}
