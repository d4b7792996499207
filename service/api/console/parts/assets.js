// An entity's inside networks, and the machines that matter more or less than others.

import { call, get, may, ofEntity } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { changed } from "../view.js";
import { icon } from "./icons.js";
import { dialog } from "./overlays.js";
import { badge, card, empty, field, select, table } from "./widgets.js";

const MOST_SHOWN = 200;
/** The most important first. */
const IMPORTANCES = { critical: ["escalate", "Critical"], high: ["review", "High"], normal: ["plain", "Normal"], low: ["plain", "Low"] };

const without = (these, those) => these.filter((one) => !those.includes(one));

export function assetsTab(view, entity) {
  const path = ofEntity(entity, "/assets");
  const search = h("input", { type: "search", placeholder: "Address or name", "aria-label": "Find an asset", oninput: () => body.reload() });
  const body = view.loaded(() => get(path), ({ networks, assets }) => [
    networksCard(entity, path, networks),
    assetsCard(entity, path, assets, search),
  ], { seconds: 30 });
  return body;
}

function networksCard(entity, path, networks) {
  // Only the difference is sent, so that what a colleague has changed meanwhile stands.
  const save = (typed) =>
    call("PATCH", path, { add: { networks: without(typed, networks) }, remove: { networks: without(networks, typed) } });
  const edit = () => dialog("Inside networks",
    field("Networks", h("input", { name: "text", value: networks.join(", "), placeholder: "10.0.0.0/8, 2001:db8::/32" }), "Commas between."),
    { confirm: "Save", submit: ({ text }) => save(text.split(/[\s,;]+/).filter(Boolean)).then(changed) });
  return card("Inside networks", may("admin", entity) && h("button", { onclick: edit }, "Edit"), h("div.body",
    networks.length ? h("div.row.wrap", networks.map((network) => h("code.chip", network))) :
      h("p.muted", "None is set, so private addresses count as inside.")));
}

function assetsCard(entity, path, assets, search) {
  const admin = may("admin", entity);
  const edit = (verb, asset) => call("PATCH", path, { [verb]: { assets: [asset] } }).then(changed);
  const add = () => dialog("New asset", [
    h("div.fields", field("Address or network", h("input", { name: "address" })), field("Host name", h("input", { name: "name" }))),
    field("Importance", select({ name: "importance" }, Object.entries(IMPORTANCES).map(([level, [, name]]) => [level, name])),
      "A critical asset's alerts never close. A more important one's rank higher."),
  ], {
    confirm: "Add",
    submit: ({ address, name, importance }) => edit("add", { address: address.trim() || null, name: name.trim() || null, importance }),
  });
  const upload = () => dialog("Replace the assets from a file",
    field("Table", h("input", { name: "file", type: "file", required: true }), "With the columns address, name and importance."),
    { confirm: "Replace", danger: assets.length > 0, submit: ({ file }) => call("POST", path, file).then(changed) });
  const remove = (asset) => dialog(`Remove ${asset.name ?? asset.address}?`, h("p", "Its alerts will count as any other machine's."),
    { confirm: "Remove", danger: true, submit: () => edit("remove", asset) });

  const [levels, sought] = [Object.keys(IMPORTANCES), search.value.trim().toLowerCase()];
  const found = assets.filter(({ address, name }) => [address, name].some((text) => (text ?? "").toLowerCase().includes(sought)))
    .sort((one, other) => levels.indexOf(one.importance) - levels.indexOf(other.importance));
  const columns = [
    ["Importance", ({ importance }) => badge(...IMPORTANCES[importance])],
    ["Address", ({ address }) => h("code", address)],
    ["Name", ({ name }) => h("span.clip", name), "fill"],
    admin && ["", (asset) =>
      h("button.quiet", { onclick: () => remove(asset), "aria-label": `Remove ${asset.name ?? asset.address}` }, icon("cross"))],
  ];
  return card("Assets",
    [assets.length && search, admin && [h("button", { onclick: upload }, "Upload"), h("button", { onclick: add }, icon("plus"), "New asset")]],
    assets.length ? table(columns, found.slice(0, MOST_SHOWN)) :
      empty("entities", "No assets", "Name the machines that matter. Alerts on a critical one never close."),
    found.length > MOST_SHOWN && h("footer", h("small", `The first ${count(MOST_SHOWN)} of ${plural(found.length, "asset")}.`)));
}
