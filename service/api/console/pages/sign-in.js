import { signIn } from "../api.js";
import { fill, h } from "../dom.js";
import { brand, field } from "../parts/widgets.js";

const REFUSALS = {
  401: "That token is unknown, revoked or expired.",
  403: "That token may only score. The console takes an analyst's or an admin's.",
};

export function signInPage(enter, message) {
  const token = h("input", { type: "password", required: true, placeholder: "triage_…" });
  const problem = h("p.problem", { role: "alert" }, message);
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(encodeURIComponent(token.value.trim()))
      .then(enter, (error) => fill(problem, REFUSALS[error.status] ?? error.message));
  };
  return h("main.sign-in",
    brand(),
    h("form.card.stack", { onsubmit },
      h("h1", "Sign in"), field("Access token", token), problem, h("button.primary", "Sign in")),
    h("p.muted", "An admin makes one with", h("br"), h("code", "soc-triage tokens create --role analyst")));
}
