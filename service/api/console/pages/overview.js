import { get } from "../api.js";
import { h } from "../dom.js";
import { count, duration, percent } from "../format.js";
import { charts, figures, periodPicker, summary } from "../parts/activity.js";
import { sparkline } from "../parts/charts.js";
import { stateBadge, stopButton, stopNotice } from "../parts/closing.js";
import { card, heading, notice, table } from "../parts/widgets.js";
import { entityLink, link } from "../view.js";

export function overviewPage(view) {
  const load = () => Promise.all(
    [get("/activity", { period: view.query.period }), get("/entities"), get("/closing"), get("/model")]);
  const body = view.loaded(load, ([activity, entities, closing, model]) => [
    stopNotice(closing, body.reload),
    model.problem && notice("escalate", `Nothing closes: ${model.problem}`),
    !model.id && notice("accent", ["There is no model yet, so every alert goes to review. Run ",
      h("code", "soc-triage labels import"), ", then ", h("code", "soc-triage train"), "."]),
    entities.filter(({ suspended }) => suspended).map(({ name, suspended }) =>
      notice("escalate", `Closing is suspended for ${name}: ${suspended}.`,
        h("a.button", { href: entityLink(name) }, "Look into it"))),
    figures(activity),
    charts(activity),
    entities.length && card("Entities", null, entityTable(activity, entities)),
  ], { seconds: 5 });
  return [
    heading("Overview", "What arrived, and what became of it",
      periodPicker(view, body.reload), stopButton(body.reload)),
    body,
  ];
}

function entityTable(activity, entities) {
  const series = Map.groupBy(activity.entities, ({ entity }) => entity);
  const rows = entities
    .map((entity) => ({ entity, ...summary(activity.steps, series.get(entity.name) ?? []) }))
    .sort((one, other) => other.alerts - one.alerts);
  return table([
    ["Entity", ({ entity }) => h("a.name", { href: entityLink(entity.name) }, entity.name)],
    ["State", ({ entity }) => stateBadge(entity)],
    ["Volume", ({ volume }) => sparkline(volume)],
    ["Alerts", ({ alerts }) => count(alerts), "number"],
    ["Closed", ({ closed }) => percent(closed), "number"],
    ["Coverage", ({ coverage }) => percent(coverage), "number"],
    ["Lag", ({ lag }) => duration(lag), "number"],
    ["Open cases", ({ entity, opened }) =>
      h("a", { href: link("/queue", { entity: entity.name }) }, count(opened)), "number"],
  ], rows);
}
