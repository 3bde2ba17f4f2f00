// The results tab, which shows one study at a time and lights its elements on the picture.

import { callTool, whyNot } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked, prose } from "../links.js";
import { previewScenario } from "../picture/stepper.js";
import { ABILITY, state, update, watch } from "../store.js";
import { columnName } from "../wording.js";
import { listsIn, saveCsv, sortable, tableOf } from "./tables.js";

const SCENARIO_KEYS = ["outages", "changes", "scale", "add", "restore"];
/** The columns that say which element a row is about, the likeliest first. */
const SUBJECTS = ["bus", "unit", "outage", "element", "id", "device", "feeder"];

let asking = null;

/**
 * `study` has `title` and `content`, which are functions so that they follow the language, and the
 * ids to light as `lit`. It is marked once the grid has moved on from `revision`.
 */
export function showStudy(study) {
  asking?.abort();
  const lit = (study.lit ?? []).filter((id) => state.elements.has(id));
  update({ study: { revision: state.frame.revision, ...study, lit }, sortings: {}, dock: "results" });
  byId("results").scrollTo(0, 0);
}

export function closeStudy() {
  asking?.abort();
  update({ study: null, layer: null });
}

/** Shows that a tool is at work, and resolves to its result, or to nothing if it gives none. */
export async function study(title, tool, given) {
  showStudy({ title, content: () => h("p", { class: "working" }, t("Working…")), isBusy: true });
  const { signal } = (asking = new AbortController());
  try {
    return await callTool(tool, given, signal);
  } catch (error) {
    if (!signal.aborted) showStudy({ title, content: () => h("p", { class: "bad" }, whyNot(error)) });
  }
}

/** The scenario that a tool's call supposed, if it did. */
export function scenarioOf({ tool, arguments: given, result }) {
  const own = tool === "simulate" ? given : (given.scenario ?? result?.scenario);
  const parts = SCENARIO_KEYS.map((key) => [key, own?.[key]]);
  const said = parts.filter(([, value]) => value === true || value?.length > 0);
  return said.length ? Object.fromEntries(said) : null;
}

function subjectOf(record) {
  if (record.index != null) return `${record.element}:${record.index}`;
  const keys = "element" in record && !("binding" in record) ? ["element"] : SUBJECTS;
  return keys.map((key) => record[key]).find((id) => state.elements.has(id));
}

function listing(tool, [key, records], isAlone) {
  const [table, sorting] = [tableOf(records), state.sortings[key]];
  const sort = (next) => update({ sortings: { ...state.sortings, [key]: next } });
  const count = t("Rows: {count}", { count: records.length });
  return h(
    "section",
    {},
    h(
      "p",
      { class: "row" },
      h("b", {}, isAlone ? count : `${columnName(key)} · ${count}`),
      button(`save ${key}`, t("Save as CSV"), () => saveCsv(`${tool}-${key}`, table, sorting), {
        class: "small",
      }),
    ),
    sortable(key, table, sorting, sort),
  );
}

/** Shows the rows of a call, which has its `tool`, `arguments` and `result`. */
export function showCall(call, title, more = {}) {
  const { tool, result, is_cut } = call;
  const [lists, scenario] = [listsIn(result), scenarioOf(call)];
  const isPart = is_cut || result.count > result.rows?.length;
  const content = () => [
    scenario &&
      h(
        "p",
        { class: "row" },
        h("b", { class: "adjusted" }, t("Simulated only")),
        button("scenario", t("Draw the scenario"), () => previewScenario(scenario), { class: "small" }),
      ),
    isPart && h("p", { class: "adjusted" }, t("These are only some of the rows.")),
    result.summary &&
      h(
        "details",
        { "data-key": `summary ${lists.length}`, open: !lists.length },
        h("summary", {}, t("Summary and assumptions")),
        prose(said(result, "summary")),
      ),
    lists.map((list) => listing(tool, list, lists.length === 1)),
  ];
  const lit = lists.flatMap(([, records]) => records.map(subjectOf));
  showStudy({ title, content, lit, ...more });
}

function render() {
  if (state.dock !== "results") return;
  const { study: shown, frame } = state;
  const hint = t("An answer's rows, a layer's figures and switching schedules show here.");
  if (!shown) return fill(byId("results"), h("p", { class: "soft" }, hint));
  const isPast = !shown.isBusy && shown.revision !== null && shown.revision !== frame.revision;
  fill(
    byId("results"),
    h(
      "div",
      { class: "row" },
      h("h2", {}, linked(shown.title())),
      isPast && h("span", { class: "adjusted" }, t("The grid has changed since.")),
      isPast && shown.again && button("again", t("Work it out again"), shown.again, { class: "small" }),
      button("close", shown.isBusy ? t("Cancel") : t("Clear"), closeStudy, { class: "small apart" }),
    ),
    shown.content(),
  );
}

export const startResults = () => watch(["study", "sortings", "dock", "frame", ...ABILITY], render);
