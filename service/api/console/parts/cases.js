// How a case looks wherever it is named.

import { h } from "../dom.js";
import { LANES, OUTCOMES, REASONS, alike, count, plural } from "../format.js";
import { caseLink } from "../view.js";
import { snippet } from "./content.js";
import { badge, notice } from "./widgets.js";

export const isBlind = (item) => item.verdict === null;

export function title(item) {
  return item.rule_name ?? (item.rule_id ? `Rule ${item.rule_id}` : "Alert without a rule");
}

export function badges(item) {
  const [reason, meaning] = REASONS[item.reason] ?? [];
  const telling = reason && !["classified", "audit"].includes(item.reason);
  return [
    badge(item.lane, LANES[item.lane]),
    telling && badge(item.reason === "novel" ? "novel" : "plain", reason, meaning),
    item.outcome && outcomeBadge(item),
  ];
}

function outcomeBadge({ outcome, pending }) {
  const name = OUTCOMES[outcome];
  if (!pending) return badge("accent", name);
  return badge("accent", `${count(pending)} new`, `Since it was decided: ${name.toLowerCase()}`);
}

export function sources({ busiest, distinct, unlisted }) {
  if (!distinct) return "";
  return distinct === 1 ? busiest[0].name : `${count(distinct)}${unlisted ? "+" : ""} sources`;
}

export function standing(item) {
  if (isBlind(item)) {
    return notice("audit",
      "Drawn at random for the audit. The model's opinion stays hidden until you have decided.");
  }
  return item.outcome && item.pending && notice("accent",
    `${plural(item.pending, "alert")} came after the decision “${OUTCOMES[item.outcome]}”.`);
}

export function caseLine(item, aside) {
  return h("a.line", { href: caseLink(item) },
    h("div", h("strong.clip", title(item)), h("code.clip", snippet(item.preview))), aside);
}

export function similarLines(similar) {
  return similar.map(({ case: item, similarity, shared_sources: shared }) => caseLine(item, [
    shared.length && badge("review", "Same source", shared.join(", ")),
    h("span.about", plural(item.count, "alert"), similarity !== null && h("small", alike(similarity))),
  ]));
}
