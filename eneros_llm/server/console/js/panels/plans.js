// The forecast and dispatch plots. Their tools are called only while their tab is in sight.

import { callTool, whyNot } from "../api.js";
import { act, commandButton } from "../commands.js";
import { byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked } from "../links.js";
import { coalesced } from "../live.js";
import { barPlot, timePlot } from "../plots.js";
import { ABILITY, mayAct, state, watch } from "../store.js";
import { elementName, figure } from "../wording.js";

const REST_MS = 3000;
const MOST_UNITS = 20;

const plot = (title, ...content) => h("figure", {}, h("figcaption", {}, title), content);
const words = (result) => h("p", { class: "soft" }, linked(said(result, "summary")));

function forecast(name, result, width) {
  const { points, unit, confidence } = result;
  const title = `${name}, ${unit}${points[0]?.time.endsWith("Z") ? " (UTC)" : ""}`;
  const column = (key) => points.map((point) => point[key]);
  const share = t("{percent} % interval", { percent: Math.round(confidence * 100) });
  const drawn =
    points.length > 1 &&
    timePlot({
      width,
      title,
      times: column("time").map((time) => time.slice(11, 16)),
      series: [{ name: confidence ? t("Forecast") : t("Present value"), values: column("value") }],
      band: confidence ? { name: share, low: column("low"), high: column("high") } : null,
    });
  return plot(title, drawn, words(result));
}

function dispatch([plan], width) {
  const move = (output) => Math.round(100 * Math.abs(output.p_mw - output.now_mw));
  const outputs = plan.outputs
    .toSorted((a, b) => move(b) - move(a) || b.p_mw - a.p_mw)
    .slice(0, MOST_UNITS);
  const rows = outputs.map(({ unit, p_mw, now_mw }) => ({
    name: elementName(unit),
    value: p_mw,
    now: now_mw,
    figures: `${figure(now_mw, 2)} → ${figure(p_mw, 2)}`,
  }));
  const title = t("Cheapest output (bar) and present output (tick), MW");
  const [more, changes] = [plan.outputs.length - rows.length, plan.proposal?.changes ?? []];
  return [
    plot(
      title,
      rows.length > 0 && barPlot({ width, title, rows }),
      more > 0 && h("p", { class: "soft" }, t("and {count} more", { count: more })),
    ),
    plot(
      t("Economic dispatch"),
      h("p", {}, linked(said(plan, "summary"))),
      mayAct() && changes.length > 0 && commandButton(act(changes), t("Propose this dispatch")),
    ),
  ];
}

/** `draw` is given the tools' results, and the width of one of the panel's two columns. */
function startPlan(id, tools, draw) {
  let [results, error, madeFor] = [];
  const isInSight = () => state.dock === id && !document.hidden;
  function render() {
    if (!isInSight()) return;
    const width = Math.max(Math.floor(byId(id).clientWidth / 2) - 32, 260);
    const waiting = error
      ? h("p", { class: "bad" }, whyNot(error))
      : h("p", { class: "working" }, t("Working…"));
    fill(byId(id), results ? draw(results, width) : waiting);
    byId(id).ariaBusy = String(Boolean(results) && madeFor !== state.frame);
  }
  const make = coalesced(async () => {
    const { frame } = state;
    if (!isInSight() || madeFor === frame) return;
    try {
      [results, error, madeFor] = [await Promise.all(tools.map(callTool)), null, frame];
    } catch (failure) {
      [results, error] = [null, failure];
    }
    render();
  }, REST_MS);
  function refresh() {
    if (isInSight()) make();
    render();
  }
  watch(["dock", "frame"], refresh);
  watch(ABILITY, render);
  document.addEventListener("visibilitychange", refresh);
  addEventListener("resize", render);
}

export function startPlans() {
  startPlan("forecast", ["forecast_load", "forecast_renewable"], ([load, renewable], width) => [
    forecast(t("Demand"), load, width),
    forecast(t("Solar and wind"), renewable, width),
  ]);
  startPlan("dispatch", ["economic_dispatch"], dispatch);
}
