// Sends a decision or takes one back: wholly or not at all, and safe to send again.

import { call, get, ofEntity } from "../api.js";
import { fill, h } from "../dom.js";
import { OUTCOMES, plural } from "../format.js";
import { changed } from "../view.js";
import { similarLines, title } from "./cases.js";
import { exampleLines } from "./examples.js";
import { attempt, dialog, toast } from "./overlays.js";
import { isDecided, isIncident, pathOf } from "./subject.js";
import { field, notice } from "./widgets.js";

export const describe = (subjects) => (subjects.length === 1 ? `“${title(subjects[0].item)}”` : plural(subjects.length, "case"));

/** An error without a status, or a server's own, leaves it unknown whether the request took effect. */
export const isUncertain = (error) => !error.status || error.status >= 500;

/** Returns a function that sends the decision. Calling it again cannot make a second one. */
export function prepare(subjects, resolution) {
  const id = [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const [{ item, choice }] = subjects;
  const [path, about] = isIncident(item) ? [`${pathOf(item)}/decisions`, choice] :
    ["/decisions", { cases: subjects.map((subject) => subject.choice) }];
  return async () => {
    const decided = await call("POST", path, { id, ...resolution, ...about });
    reportMisses(decided.entities ?? { [item.entity]: decided }, decided.similar);
    return decided;
  };
}

/** Resolves to what more the analyst said, or to null if they cancel. It asks only where it must. */
export function confirm(subjects, outcome) {
  const items = subjects.map(({ item }) => item);
  const [attack, decided] = [outcome === "attack", items.filter(isDecided)];
  if (!attack && !decided.length) return Promise.resolve({});
  const family = attack && familyInput(items);
  const [only] = subjects.length === 1 ? subjects : [];
  const { promise, resolve } = Promise.withResolvers();
  dialog(attack ? `Call ${describe(subjects)} an attack` : `Decide ${describe(subjects)} again?`, [
    decided.length && notice("review", `${earlier(decided)} This replaces that with “${OUTCOMES[outcome]}”.`),
    attack && items.some(({ lane }) => lane === "close") && notice("escalate",
      "These alerts were closed. Closing will be suspended until an admin resumes it."),
    attack && field("Family", family, "Optional. It teaches the model what to call such attacks."),
    attack && only?.decidable.length > 1 && exampleLines(only, only.decidable),
    attack && familyOptions(),
  ], {
    confirm: attack ? "Confirm attack" : "Replace the decision",
    danger: true,
    submit: (values) => resolve({ family: values.family?.trim() || null }),
    closed: () => resolve(null),
  });
  if (family) family.select();
  return promise;
}

function earlier(decided) {
  if (decided.length > 1) return `${decided.length} of them are decided already.`;
  const by = decided[0].decisions?.find(({ undone }) => !undone)?.actor;
  return `${by ? `${by} has` : "Someone has"} decided it: ${OUTCOMES[decided[0].outcome].toLowerCase()}.`;
}

function familyInput(items) {
  const value = new Set(items.map(({ family }) => family)).size === 1 && items[0].family;
  return h("input", { name: "family", list: "families", value, autocomplete: "off", maxlength: 64,
    pattern: "\\s*[\\p{L}\\d_]([\\p{L}\\d_ .\\-]*[\\p{L}\\d_])?\\s*", title: "Letters and digits, with spaces, dots or hyphens between" });
}

function familyOptions() {
  const options = h("datalist", { id: "families" });
  attempt(async () => fill(options, (await get("/concepts")).map(({ name }) => h("option", { value: name }))));
  return options;
}

/** With `only`, which has an entity and a `case_id`, just that case's part of the decision. */
export async function undo(id, only) {
  try {
    const parts = await call("DELETE", only ? ofEntity(only.entity, `/decisions/${id}?case=${only.case_id}`) : `/decisions/${id}`);
    toast(`The decision on ${plural(parts.length, "case")} is undone.`);
  } catch (error) {
    const again = isUncertain(error) && h("button", { onclick: () => undo(id, only) }, "Try again");
    toast(again ? `${error.message} The decision is undone wholly or not at all.` : `Nothing was undone. ${error.message}`, again, "escalate");
  }
  changed();
}

function reportMisses(byEntity, similar) {
  const missed = Object.entries(byEntity).filter(([, { misses, suspended }]) => misses.length && suspended);
  if (!missed.length) return;
  dialog("Closing is suspended", [
    missed.map(([entity, { suspended }]) => notice("escalate", `${entity}: ${suspended}.`)),
    h("p", similar.length ? "These closed cases are like it, and deserve a second look." :
      "No other closed case shares its rule or its sources."),
    similar.length && h("div.lines.boxed", similarLines(similar)),
  ]);
}
