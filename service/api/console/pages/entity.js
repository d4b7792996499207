import { get, ofEntity } from "../api.js";
import { h } from "../dom.js";
import { count, percent, plural } from "../format.js";
import { charts, figures, periodPicker } from "../parts/activity.js";
import { caseLine } from "../parts/cases.js";
import { closingCard, policyCard, progress, stateBadge } from "../parts/closing.js";
import { rulesCard } from "../parts/rules.js";
import { card, empty, heading, meter, notice, table, when } from "../parts/widgets.js";
import { entityLink, link } from "../view.js";

const CLUSTERS_SHOWN = 10;
const ABSTENTIONS = { status: "open", reason: "confusing_cluster" };

export function entitiesPage(view) {
  const columns = [
    ["Entity", ({ name }) => h("a.name", { href: entityLink(name) }, name)],
    ["State", stateBadge],
    ["Evidence for closing", ({ proof }) => Object.keys(proof).length ?
      Object.entries(proof).map(([kind, own]) => progress(kind, own)) : h("small", "None yet")],
    ["Miss budget", (entity) => `${+(entity.miss_budget * 100).toPrecision(6)}%`, "number"],
    ["Audit rate", (entity) => percent(entity.audit_rate), "number"],
    ["Shares labels", ({ share }) => (share ? "Yes" : "No"), "number"],
  ];
  return [
    heading("Entities", "The organisations served, and whether each has earned closing"),
    view.loaded(() => get("/entities"), (entities) => h("section.card", entities.length ?
      table(columns, entities) :
      empty("entities", "No entities yet", "One is made by its first alert or label.")), { seconds: 10 }),
  ];
}

export function entityPage(view, name) {
  const part = (rest, query) => get(ofEntity(name, rest), query);
  const load = () => Promise.all([
    part(""), part("/activity", { period: view.query.period }), part("/rules"), part("/filter"),
    part("/trail", { limit: 10 }), part("/cases", { ...ABSTENTIONS, order: "count", limit: 3 }),
  ]);
  const state = h("span");
  const body = view.loaded(load, ([entity, activity, rules, { filters }, trail, abstained]) => {
    state.replaceChildren(stateBadge(entity));
    return [
      figures(activity),
      h("div.halves", closingCard(entity, body.reload), policyCard(entity, body.reload)),
      rulesCard(name, rules, body.reload),
      clustersCard(name, filters, abstained.cases),
      charts(activity),
      trail.length && trailCard(trail),
    ];
  }, { seconds: 5 });
  return [
    heading(h("span.row", name, state), null, periodPicker(view, body.reload),
      h("a.button", { href: link("/queue", { entity: name }) }, "Open its queue")),
    body,
  ];
}

function clustersCard(entity, filters, cases) {
  const fitted = filters.filter(({ profile }) => profile);
  const clusters = fitted
    .flatMap(({ kind, summary }) => summary.clusters.map((cluster) => ({ kind, ...cluster })))
    .sort((one, other) => other.errors - one.errors);
  const columns = [
    ["Example label", ({ example }) => h("code.clip", example)],
    ["Kind", ({ kind }) => kind],
    ["Share of attacks", ({ attacks, benign }) => meter(attacks / (attacks + benign), "escalate")],
    ["Attack", ({ attacks }) => count(attacks), "number"],
    ["Benign", ({ benign }) => count(benign), "number"],
    ["Model's errors", ({ errors }) => count(errors), "number"],
  ];
  const profile = ({ kind, summary, fitted: time }) => h("small",
    `The ${kind} profile was fitted `, when(time), ` to ${plural(summary.labels, "label")}. `,
    summary.disputed && `${plural(summary.disputed, "content")} labelled both ways. `);
  const abstentions = link("/queue", { entity, reason: "confusing_cluster" });
  return card("Confusing clusters", cases.length && h("a", { href: abstentions }, "See their cases"),
    filters.map(({ failure }) => failure && h("div.body", notice("escalate", failure))),
    clusters.length ? table(columns, clusters.slice(0, CLUSTERS_SHOWN)) :
      empty("closed", "No confusing clusters",
        "One forms where labels conflict and the model errs. Alerts in it go to review."),
    cases.map((item) => caseLine(item, h("small", `Abstained on ${plural(item.count, "alert")}`))),
    fitted.length && h("footer", fitted.map(profile), clusters.length > CLUSTERS_SHOWN &&
      h("small", `These are the worst ${CLUSTERS_SHOWN} of ${clusters.length} clusters.`)));
}

function trailCard(events) {
  return card("Who did what", null, table([
    ["When", ({ at }) => when(at)],
    ["Who", ({ actor }) => h("span.clip.narrow", { title: actor }, actor)],
    ["What", ({ action }) => h("strong", action)],
    ["Detail", ({ detail }) => h("span.muted", detail), "wide"],
  ], events));
}
