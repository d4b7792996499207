// Whether an entity closes alerts: its miss budget, its switch, and the stop for all.

import { call, isAdmin, ofEntity, seesAll } from "../api.js";
import { h } from "../dom.js";
import { count, percent } from "../format.js";
import { attempt, dialog } from "./overlays.js";
import { badge, card, facts, field, meter, notice } from "./widgets.js";

const STATES = {
  closing: ["close", "Closing"],
  off: ["plain", "Closing off"],
  unearned: ["review", "Not yet earned"],
  suspended: ["escalate", "Suspended"],
  stopped: ["escalate", "Stopped"],
};

export const stateBadge = ({ state, status }) => badge(...STATES[state], status);
const exact = (share) => +(share * 100).toPrecision(6);

export function progress(kind, { earned, episodes, missing, pooled }) {
  const number = earned ? count(episodes) : `${count(episodes)} of ${count(episodes + missing)}`;
  return h("div.progress",
    h("small", `${number} ${kind} episodes${pooled ? ", pooled" : ""}`),
    meter(episodes / (episodes + missing), earned ? "close" : "review"));
}

export function closingCard(entity, reload) {
  const change = (values) => call("PATCH", ofEntity(entity.name), values).then(reload);
  const turnOn = () => dialog(`Turn closing on for ${entity.name}?`,
    h("p", "Alerts that are shown to be within the miss budget, or that a close rule matches, " +
      "will be closed without review. One confirmed miss suspends closing."),
    { confirm: "Turn on", submit: () => change({ closing: true }) });
  const toggle = h("button.switch", {
    role: "switch",
    "aria-checked": String(entity.closing),
    "aria-label": "Closing",
    disabled: !isAdmin(),
    title: !isAdmin() && "This takes an admin",
    onclick: entity.closing ? () => attempt(() => change({ closing: false })) : turnOn,
  });
  const resume = () => dialog("Resume closing?", h("p", `It was suspended because ${entity.suspended}.`),
    { confirm: "Resume", submit: () => change({ resume: true }) });
  return card("Closing", [h("small", entity.closing ? "On" : "Off"), toggle], h("div.body.stack",
    entity.suspended ?
      notice("escalate", entity.status, isAdmin() && h("button", { onclick: resume }, "Resume")) :
      h("p", entity.status),
    Object.entries(entity.proof).map(([kind, proof]) => progress(kind, proof))));
}

export function policyCard(entity, reload) {
  const shares = { miss_budget: "Miss budget", audit_rate: "Audit rate", novelty_limit: "Novelty limit" };
  const input = ([name, label]) => field(`${label}, in %`, h("input",
    { name, type: "number", step: "any", min: 0, max: 100, required: true, value: exact(entity[name]) }));
  const submit = async (values) => {
    const changed = Object.entries(values).filter(([name, value]) => +value !== exact(entity[name]));
    const change = Object.fromEntries(changed.map(([name, value]) => [name, value / 100]));
    await call("PATCH", ofEntity(entity.name), change).then(reload);
  };
  const edit = () =>
    dialog(`Policy of ${entity.name}`, Object.entries(shares).map(input), { confirm: "Save", submit });
  return card("Policy", isAdmin() && h("button", { onclick: edit }, "Edit"), h("div.body", facts(
    ["Miss budget", `${exact(entity.miss_budget)}% of attack episodes`],
    ["Pool", entity.pool],
    ["Audit rate", `${exact(entity.audit_rate)}% of alerts`],
    ["Novelty limit", `Stranger than ${percent(entity.novelty_limit)} of known traffic`],
    ["Shared model", entity.share ? "Its labels help to train it" : "Its labels stay out of it"],
    ["Retention", `${entity.retention_days} days`])));
}

export function stopButton(reload) {
  const stop = () => dialog("Stop closing for all entities?", [
    h("p", "Whatever would have closed goes to review. Each entity's own switch stays as it is."),
    field("Reason", h("input", { name: "reason", maxlength: 200 })),
  ], {
    confirm: "Stop closing",
    danger: true,
    submit: ({ reason }) => call("PUT", "/closing", { stopped: true, reason }).then(reload),
  });
  return isAdmin() && seesAll() && h("button", { onclick: stop }, "Stop all closing");
}

export function stopNotice({ stop }, reload) {
  if (!stop) return null;
  const lift = () => attempt(() => call("PUT", "/closing", { stopped: false }).then(reload));
  return notice("escalate", `Closing is stopped for all entities, by ${stop.by}. ${stop.reason}`,
    isAdmin() && seesAll() && h("button", { onclick: lift }, "Lift the stop"));
}
