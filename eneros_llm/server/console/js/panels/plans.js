// The forecast and dispatch plots. Their tools are called only while their tab is in sight.

import { callTool, whyNot } from "../api.js";
import { act, commandButton } from "../commands.js";
import { byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked } from "../links.js";
import { coalesced } from "../live.js";
import { barPlot, timePlot } from "../plots.js";
import { ABILITY, mayAct, state, watch } from "../store.js";
import { dated, elementName, figure, idOf, kindOf } from "../wording.js";

const REST_MS = 3000;
const MOST_UNITS = 20;

const plot = (title, ...content) => h("figure", {}, h("figcaption", {}, title), content);
const words = (result) => h("p", { class: "soft" }, linked(said(result, "summary")));

const failure = (error) => h("p", { class: "bad" }, whyNot(error));

function forecast(name, result, width) {
  if (result instanceof Error) return plot(name, failure(result));
  const { points, unit, confidence } = result;
  const column = (key) => points.map((point) => point[key]);
  const times = column("time").map(dated);
  const zones = [...new Set(times.map(({ zone }) => zone))].join(", ");
  const title = [`${name}, ${unit}`, times[0]?.date, zones].filter(Boolean).join(" · ");
  const share = t("{percent} % interval", { percent: Math.round(confidence * 100) });
  const drawn =
    points.length > 1 &&
    timePlot({
      width,
      title,
      times,
      series: [{ name: confidence ? t("Forecast") : t("Present value"), values: column("value") }],
      band: confidence ? { name: share, low: column("low"), high: column("high") } : null,
    });
  return plot(title, drawn, words(result));
}

/** What the proposal sets, where a limit keeps it from the cheapest. A store's cell is its intake. */
function safeOutputs({ outputs, proposal, scaled_changes }) {
  const cells = [...proposal.changes, ...scaled_changes].filter(({ field }) => field === "p_mw");
  const flowing = new Map(cells.map((cell) => [idOf(cell), cell.power ?? cell.value]));
  const sign = (unit) => (kindOf(unit) === "storage" ? -1 : 1);
  return outputs
    .filter(({ unit }) => flowing.has(unit))
    .map((output) => ({ ...output, p_mw: sign(output.unit) * flowing.get(output.unit) }));
}

function dispatch([plan], width) {
  if (plan instanceof Error) return failure(plan);
  const changes = plan.proposal?.changes ?? [];
  const isHeld = plan.limited_by.length > 0;
  const shown = isHeld ? safeOutputs(plan) : plan.outputs;
  const move = (output) => Math.round(100 * Math.abs(output.p_mw - output.now_mw));
  const outputs = shown
    .toSorted((a, b) => move(b) - move(a) || b.p_mw - a.p_mw)
    .slice(0, MOST_UNITS);
  const rows = outputs.map(({ unit, p_mw, now_mw }) => ({
    name: elementName(unit),
    value: p_mw,
    now: now_mw,
    figures: `${figure(now_mw, 2)} → ${figure(p_mw, 2)}`,
  }));
  const title = isHeld
    ? t("Nearest safe output (bar) and present output (tick), MW")
    : t("Cheapest output (bar) and present output (tick), MW");
  const more = shown.length - rows.length;
  return [
    plot(
      title,
      rows.length > 0
        ? barPlot({ width, title, rows })
        : h("p", { class: "soft" }, t("No unit would be moved.")),
      more > 0 && h("p", { class: "soft" }, t("and {count} more", { count: more })),
    ),
    plot(
      t("Economic dispatch"),
      h("p", {}, linked(said(plan, "summary"))),
      mayAct() && changes.length > 0 && commandButton(act({ changes }), t("Propose this dispatch")),
    ),
  ];
}

/** `draw` is given each tool's result or error, and the width of one of the two columns. */
function startPlan(id, tools, draw) {
  let [results, madeFor, asking] = [];
  const isInSight = () => state.dock === id && !document.hidden;
  function render() {
    if (!isInSight()) return;
    const width = Math.max(Math.floor(byId(id).clientWidth / 2) - 32, 260);
    const waiting = h("p", { class: "working" }, t("Working…"));
    fill(byId(id), results ? draw(results, width) : waiting);
    byId(id).ariaBusy = String(Boolean(results) && madeFor !== state.frame);
  }
  const make = coalesced(async () => {
    const { frame } = state;
    if (!isInSight() || madeFor === frame) return;
    const { signal } = (asking = new AbortController());
    const found = await Promise.all(tools.map((tool) => callTool(tool, {}, signal).catch((e) => e)));
    if (!signal.aborted) [results, madeFor] = [found, frame];
    render();
  }, REST_MS);
  function refresh() {
    if (isInSight()) make();
    else asking?.abort();
    render();
  }
  watch(["dock", "frame"], refresh);
  // What failed is tried again when the tab is next opened.
  watch(["dock"], () => results?.some((each) => each instanceof Error) && (madeFor = null));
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
