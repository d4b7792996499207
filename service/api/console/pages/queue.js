// The queue, and the search of closed cases: one list, with different filters.

import { get, ofEntity, seesAll } from "../api.js";
import { fill, h } from "../dom.js";
import { REASONS } from "../format.js";
import { losses } from "../parts/activity.js";
import { icon } from "../parts/icons.js";
import { attempt, dialog } from "../parts/overlays.js";
import { empty, facts, heading, segments, select } from "../parts/widgets.js";
import { worklist } from "../parts/worklist.js";

const TABS = {
  open: ["All open", { status: "open" }],
  escalate: ["Escalated", { status: "open", lane: "escalate" }],
  review: ["Review", { status: "open", lane: "review" }],
  audit: ["Audit", { status: "open", lane: "audit" }],
  decided: ["Decided", { status: "decided" }],
};
const ORDERS = [["risk", "By risk"], ["recent", "Latest first"], ["count", "Largest first"]];
const SHORTCUTS = [
  ["j k", "Next and previous case"], ["x", "Select, for a decision on many"], ["Enter", "Open the case"],
  ["a", "Attack"], ["f", "False positive"], ["h", "Authorised here"], ["u", "Undo the last decision"],
  ["/", "Search"], ["Escape", "Clear the selection"],
];
const NO_MATCH = () => empty("search", "No case matches", "Try fewer filters.");

export function queuePage(view) {
  const tab = () => (Object.hasOwn(TABS, view.query.tab) ? view.query.tab : "open");
  const list = worklist(view,
    (paging) => search(view, { ...TABS[tab()][1], ...paging }),
    () => (filtered(view) || tab() === "decided" ? NO_MATCH() :
      empty("closed", "Nothing is waiting", "New cases appear here as alerts arrive.")));
  const { change, controls } = filters(view, list, "risk");
  const reasons = Object.entries(REASONS).map(([reason, [name]]) => [reason, name]);
  const tabs = Object.entries(TABS).map(([name, [label]]) => [name, label]);
  const lost = h("div.stack");
  attempt(async () => fill(lost, losses((await get("/activity")).entities)));
  return [
    heading("Queue", "Alerts that need a person, grouped into cases",
      segments("Lane", tabs, tab(), (name) => change({ tab: name })), shortcuts(view)),
    lost,
    controls(select({ name: "reason", "aria-label": "Reason" }, [["", "Any reason"], ...reasons],
      view.query.reason)),
    list,
  ];
}

export function closedPage(view) {
  const list = worklist(view,
    (paging) => search(view, { lane: "close", order: "recent", ...paging }),
    () => (filtered(view) ? NO_MATCH() :
      empty("closed", "Nothing has been closed", "Closing is turned on for each entity, on its page.")));
  const time = (name, label) => h("label.row", h("small", label),
    h("input", { name, type: "datetime-local", value: view.query[name] }));
  return [
    heading("Closed", "What was closed without review. Calling any of it an attack suspends closing.",
      shortcuts(view)),
    filters(view, list, "recent").controls(time("since", "From"), time("until", "to"), h("small", "UTC")),
    list,
  ];
}

function filtered({ query }) {
  return ["address", "rule", "reason", "since", "until"].some((name) => query[name]);
}

function search({ query }, fixed) {
  const { entity, address, rule, reason, since, until, order = fixed.order } = query;
  const path = entity ? ofEntity(entity, "/cases") : "/cases";
  return get(path, { ...fixed, address, rule, reason, since, until, order });
}

function filters(view, list, order) {
  const change = (values) => {
    view.remember({ ...values, offset: null, case: null });
    list.restart();
  };
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    view.remember({ [target.name]: target.value.trim() });
    timer = setTimeout(() => target.isConnected && change({}), target.matches("select") ? 0 : 250);
  };
  const text = (name, label) => h("label.search", icon("search"), h("input",
    { name, type: "search", placeholder: label, "aria-label": label, value: view.query[name] }));
  const address = text("address", "Address");
  view.keys({ "/": () => address.querySelector("input").focus() });
  const entities = h("span");
  const pickEntity = (names) => fill(entities, select({ name: "entity", "aria-label": "Entity" },
    [["", "All entities"], ...names.map((name) => [name, name])], view.query.entity));
  if (seesAll()) {
    pickEntity([]);
    attempt(async () => pickEntity((await get("/entities")).map(({ name }) => name)));
  }
  const controls = (...more) => h("div.filters", { oninput },
    address, text("rule", "Rule id or name"), seesAll() && entities, more,
    select({ name: "order", "aria-label": "Order" }, ORDERS, view.query.order ?? order));
  return { change, controls };
}

function shortcuts(view) {
  const keys = (names) => h("span.row", names.split(" ").map((key) => h("kbd", key)));
  const show = () => dialog("Keys", facts(...SHORTCUTS.map(([names, what]) => [keys(names), what])));
  view.keys({ "?": show });
  return h("button.quiet", { onclick: show, title: "Keys (?)", "aria-label": "Keys" }, icon("keys"));
}
