// An entity's rules, and the form that previews a new one while it is typed.

import { call, isAdmin, ofEntity } from "../api.js";
import { fill, h } from "../dom.js";
import { LANES, count, moment, plural } from "../format.js";
import { badges, caseLine } from "./cases.js";
import { icon } from "./icons.js";
import { dialog, toast } from "./overlays.js";
import { badge, card, empty, field, select, table } from "./widgets.js";

const EFFECTS = {
  never_close: ["Never close", "review"],
  escalate: ["Always escalate", "escalate"],
  close: ["Close as authorised", "close"],
};
const CONDITIONS = {
  rule_id: ["Rule id"],
  family: ["Family"],
  src_net: ["Source", "An address, or 192.0.2.0/24"],
  dest_net: ["Destination", "An address or a network"],
  sensor: ["Sensor"],
};
const LIFETIMES = [["", "Never"], ["1", "In a day"], ["7", "In 7 days"], ["30", "In 30 days"],
  ["90", "In 90 days"], ["365", "In a year"]];

export function rulesCard(entity, rules, reload) {
  const conditions = (rule) => h("div.row.wrap", Object.entries(CONDITIONS).map(([name, [label]]) =>
    rule[name] && h("span.chip", h("small", label), h("code", rule[name]))));
  const expiry = ({ expires }) => !expires ? "Never" :
    new Date(expires) < Date.now() ? badge("plain", "Expired") : moment(expires).slice(0, 10);
  const remove = (rule) => dialog("Remove this rule?", conditions(rule), {
    confirm: "Remove",
    danger: true,
    submit: () => call("DELETE", ofEntity(entity, `/rules/${rule.id}`)).then(reload),
  });
  const columns = [
    ["Effect", ({ effect }) => badge(EFFECTS[effect][1], EFFECTS[effect][0])],
    ["Matches", (rule) => [conditions(rule), h("small.note", rule.comment)], "wide"],
    ["Hits", ({ hits, last_hit: last }) =>
      h("span", { title: last && `Last: ${moment(last)}` }, count(hits)), "number"],
    ["Owner", ({ owner }) => h("span.clip.narrow", { title: owner }, owner)],
    ["Expires", expiry],
    ["", (rule) => (isAdmin() || rule.effect === "close") &&
      h("button.quiet", { onclick: () => remove(rule), "aria-label": `Remove rule ${rule.id}` },
        icon("cross"))],
  ];
  const add = h("button", { onclick: () => ruleDialog(entity, {}, reload) }, icon("plus"), "New rule");
  return card("Rules", add, rules.length ? table(columns, rules) : empty("entities", "No rules",
    "A rule overrides the action for some alerts, such as those of your own scanner."));
}

export function ruleDialog(entity, suggested, done = () => {}) {
  const effects = Object.entries(EFFECTS).filter(([effect]) => effect !== "close" || isAdmin());
  const preview = h("div.preview.stack", { "aria-live": "polite" });
  const element = dialog(`New rule for ${entity}`, [
    h("div.fields",
      field("Effect", select({ name: "effect" }, effects.map(([effect, [text]]) => [effect, text]))),
      field("Expires", select({ name: "days" }, LIFETIMES)),
      Object.entries(CONDITIONS).map(([name, [label, placeholder]]) => field(label,
        h("input", { name, placeholder: placeholder ?? "Any", value: suggested[name], autocomplete: "off" }))),
      field("Owner", h("input", { name: "owner", placeholder: "You" }))),
    field("Comment", h("input", { name: "comment", placeholder: "Why it is needed" })),
    preview,
  ], {
    confirm: "Add rule",
    submit: async (values) => {
      await call("POST", ofEntity(entity, "/rules"), draft(values));
      toast("The rule is in force.");
      done();
    },
  });
  let timer;
  const show = async () => {
    const mine = timer;
    const values = Object.fromEntries(new FormData(element.querySelector("form")));
    const shown = await call("POST", ofEntity(entity, "/rules/preview"), draft(values))
      .then(matches, (error) => h("p.muted", error.message));
    if (mine === timer) fill(preview, h("h3", "Preview"), shown);
  };
  element.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(show, 300);
  });
  show();
}

function draft({ days, ...values }) {
  const given = Object.entries(values).filter(([, value]) => value.trim());
  const expires = days ? new Date(Date.now() + days * 86400e3) : null;
  return { ...Object.fromEntries(given), expires };
}

function matches({ cases, alerts, lanes, examples, notes }) {
  const split = Object.entries(lanes).map(([lane, n]) => `${count(n)} ${LANES[lane].toLowerCase()}`);
  return [
    cases && h("p", h("strong", `It matches ${plural(cases, "recent case")}`),
      `, with up to ${plural(alerts, "alert")}: ${split.join(", ")}.`),
    notes.map((note) => h("p.muted", note)),
    cases && h("div.lines.boxed", examples.slice(0, 3).map((item) => caseLine(item, badges(item)))),
  ];
}
