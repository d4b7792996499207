// The parts of an explanation.

import { h } from "../dom.js";
import { LANES, REASONS, alike, percent, plural, score } from "../format.js";
import { snippetOf, statistic } from "./content.js";
import { icon } from "./icons.js";
import { badge, card, empty, meter, notice, table } from "./widgets.js";

const PARTS = {
  atypical: ["Atypical", "How unlike the usual content of its class it is"],
  unfamiliar: ["Unfamiliar", "Content that its class has not shown"],
  indicators: ["Indicators", "Strings of a concept that the labels have not shown"],
  dissimilarity: ["Concept gap", "From the nearest concept's prototype"],
  disagreement: ["Disagreement", "Between the encoders, on the nearest concept"],
  tri_llm: ["Tri-LLM", "That paper's own zero-day formula"],
  reconstruction: ["Reconstruction", "The autoencoder's error"],
  outlying: ["Outlying", "From this entity's own labelled flows"],
};

export function influence({ marks, statistics, verdict, p_attack_without: without }) {
  if (without === null) return null;
  if (!marks.length && !statistics.length) {
    return h("p.claim", "No one part of the content moves the score much.");
  }
  const how = marks.length ? ["Without the ", h("mark", "marked bytes")] : "With these as usual";
  const columns = [
    ["Statistic", ({ name }) => h("code", name)],
    ["Value", ({ value }) => statistic(value), "number"],
    ["Usual", ({ usual }) => statistic(usual), "number"],
    ["Effect on the logit", ({ effect }) => effect.toFixed(1), "number"],
  ];
  return [
    statistics.length && h("div.boxed", table(columns, statistics)),
    h("p.claim", how, ", the chance of an attack goes from ",
      h("b", percent(verdict.p_attack)), " to ", h("b", percent(without)), "."),
  ];
}

export function verdictCard({ verdict, cluster, disputed, zds_parts: parts }) {
  const gauge = (name, value, tone, title, text = score(value)) =>
    h("div.gauge", { title }, h("span", name), meter(value, tone), h("b", text));
  const part = ({ name, value, percentile, weight }) => {
    const [label, meaning = ""] = PARTS[name] ?? [name];
    const hint = `${meaning}. Value ${value.toFixed(3)}, weight ${weight}.`;
    return gauge(label, percentile, weight ? "novel" : "plain", hint);
  };
  return card("Verdict now", badge(verdict.action, LANES[verdict.action]), h("div.body.stack",
    h("p", h("strong.verdict", verdict.verdict), ". ", REASONS[verdict.reason][1]),
    cluster && notice("review",
      `Its cluster has ${plural(cluster.attacks, "attack label")} and ${cluster.benign} benign, ` +
      `and the model got ${cluster.errors} of them wrong.`),
    disputed && notice("review", "This very content is labelled both ways."),
    verdict.risk !== null && h("div.gauges",
      gauge("Chance of attack", verdict.p_attack, "escalate", "p_attack"),
      gauge("Zero-day score", verdict.zds, "novel", "The share of known traffic that is less strange"),
      gauge("Risk", verdict.risk, "accent", "A weighted mean of the two")),
    parts.length && h("div.gauges", h("h3", "Parts of the zero-day score, as percentiles"),
      parts.map(part))));
}

export function conceptCard({ name, goal, references, indicators }) {
  const reference = ({ id, url }) => url ?
    h("a.chip", { href: url, target: "_blank", rel: "noreferrer" },
      id.startsWith("T") ? `ATT&CK ${id}` : id, icon("outside")) :
    h("span.chip", id);
  return card("Best-fitting concept", badge("plain", name), h("div.body.stack",
    h("p", goal),
    indicators.length && h("div.row.wrap", h("small", "Found"),
      indicators.map((string) => h("code.chip", string))),
    references.length && h("div.row.wrap", references.map(reference))));
}

export function neighboursCard({ neighbours }, entity) {
  const line = ({ alert, attack, authorised, family, origin, day, similarity }) => h("div.line",
    attack ? badge("escalate", "Attack") : badge("close", authorised ? "Authorised" : "Benign"),
    h("div", h("code.clip", { title: snippetOf(alert) }, snippetOf(alert)),
      h("small", [family, origin, day].filter(Boolean).join(" · "))),
    h("small", alike(similarity)));
  return card(`Nearest labels of ${entity}`, null, neighbours.length ?
    h("div.lines.labels", neighbours.map(line)) :
    empty("search", "Nothing to compare with", "It takes a model, and labels of this entity."));
}
