// The server's values in words. They are worded from their fields, so that they can be Chinese.

import { isChinese, listed, t } from "./language.js";

const KINDS = {
  bus: "Bus", line: "Line", trafo: "Transformer", trafo3w: "Three-winding transformer",
  switch: "Switch", breaker: "Breaker", load_break: "Load-break switch", disconnector: "Disconnector",
  ext_grid: "Infeed", gen: "Generator", sgen: "Static generator", storage: "Storage", load: "Load",
  shunt: "Shunt", impedance: "Impedance",
};

const STATES = {
  live: "Live", closed: "Closed", dead: "Dead", off: "Out of service", fault: "Fault",
  faulted: "Faulted zone", open: "Open point", tripped: "Tripped", off_normal: "Off normal",
  stuck: "Stuck", tagged: "Tagged", near_limit: "Near its limit", overloaded: "Overloaded",
  high: "Voltage high", low: "Voltage low", beyond_limit: "Output beyond its limit",
};

/** Each with its name, its unit and the decimals that it is shown to. */
const QUANTITIES = {
  vm_pu: ["Voltage", "pu", 4], vm_kv: ["Voltage", "kV", 2], va_degree: ["Angle", "°", 2],
  loading_percent: ["Loading", "%", 1], p_mw: ["Active power", "MW", 3],
  q_mvar: ["Reactive power", "Mvar", 3], i_ka: ["Current", "kA", 3], pl_mw: ["Losses", "MW", 4],
  load_mw: ["Demand", "MW", 3], tap_pos: ["Tap", "", 0], step: ["Stage", "", 0],
  soc_percent: ["Charge", "%", 0], max_p_mw: ["Maximum", "MW", 1], max_i_ka: ["Rating", "kA", 3],
  length_km: ["Length", "km", 2], scaling: ["Scaling", "", 2],
};

const READINGS = {
  voltage: "Voltage", loading: "Loading", output: "Active power", "reactive output": "Reactive power",
  angle: "Angle",
};

const OUTCOMES = {
  accepted: "Accepted", adjusted: "Adjusted", rejected: "Rejected", completed: "Completed",
  escalated: "Escalated", failed: "Failed", awaiting_approval: "Awaiting approval",
};

const WORKFLOWS = {
  fdir: "Self-healing", recover: "Return to normal", operations: "Operations cycle",
  act: "Command", chat: "Chat",
};

const LEVELS = {
  observer: "observer", operator: "operator", supervisor: "supervisor", emergency: "emergency",
};

const HEALTH = {
  created: "Starting", initialized: "Starting", running: "Running", busy: "Busy", paused: "Paused",
  stopped: "Stopped", failed: "Failed",
};

/** Those of the gate's sentences that have a Chinese twin. */
const SENTENCES = [
  "the command was adjusted",
  "a language model proposed it",
  "this site has every permit approved",
  "a reported fault is confirmed before anything trips",
  "the grid is already as asked",
  "an agent only observes until its authority is set, in its class or in eneros.toml",
  "no safe point was found",
  "the grid changed after it was issued",
  "it expired",
  "its run has ended",
  "a newer permit replaces it",
  "the power flow does not converge",
  "{a} tripped for a fault in the zone of {b}.",
  "{a} MW is cut off.",
  "Open {a}.",
  "No breaker has tripped for a fault that is still there.",
  "There is no fault to isolate.",
  "Nothing more to open.",
  "No load is without supply.",
  "{a} of {b} MW can be restored in {c} operations.",
  "{a} MW unserved, {b} pu, loading {c} %, losses {d} MW, {e} limits broken.",
  "{a} MW unserved, {b} pu, loading {c} %, losses {d} MW, 1 limit broken.",
  "To relieve what the fault left: {a}.",
  "For more relief, run operations with allow_shedding=true.",
  "economic dispatch",
  "isolate the fault",
  "restore supply",
  "return to the normal configuration",
  "shed load",
  "pick up shed load",
  "That token is wrong or revoked. Ask the site's owner for one.",
  "{a} lies in a faulted zone, which would be energised",
  "{a} lies in a tagged zone, which would be energised",
  "{a} runs radially, and would lie on a closed loop; open a switch in the loop first",
  "{a} is tagged ({b})",
  "{a} did not move",
  "declined by {a}",
  "{a} MW would be left without supply ({b})",
  "{a} MW is still without supply",
  "{a} isolates the tagged zone of {b}, and stays open",
  "{a} could feed the tagged zone of {b}",
  "{a} could feed the faulted zone of {b}",
  "{a} is live: a tag does not switch it off, so isolate it before any work",
  "{a} MW is off between the steps ({b}), and comes back by the same path",
  "{a} MW is off between the steps ({b})",
  "the demand of {a} would not be served as it is asked for",
  "a trade-off, for a supervisor to weigh. Better: {a}. Worse: {b}",
  "{a} MW is supplied again",
  "back in service: {a}",
  "the power flow has a solution again",
  "the approval of permit {a} has lapsed, as {b}",
  "limits that are broken at its end: {a}",
  "with reactive limits held, {a}",
  "bring back what is out",
  "not back to normal: {a} ({b})",
  "{a} MW is still without supply ({b}): {c}",
  "{a} MW is still shed ({b}): {c}",
  "no safe way was found",
  "the units that are left cannot carry it",
  "it is sound, and its tag has not been lifted",
  "{a} branches are unrated, so their loading is unknown",
  "limits that were already broken, and are no worse: {a}",
  "step {a} ({b}) is not safe",
  "{a} MW is still without supply; still broken: {b}",
  "still broken: {a}",
].map((text) => {
  const pattern = text.replace(/[().]/g, "\\$&").replace(/\{(\w)\}/g, "(?<$1>.+?)");
  return [new RegExp(`^${pattern}$`), text];
});

/** One of the gate's broken limits, alone or in a list. */
const LIMIT =
  /(\w+:\d+) ([a-z ]+) is (\S+ (\S+)), (above|below) its limit of (\S+ \4)([,;] | and (\d+) more|\.$)?/g;

function limit(_whole, id, reading, value, _unit, side, bound, after, count) {
  const what = READINGS[reading] ? t(READINGS[reading]) : reading;
  const values = { id, what, value, limit: bound };
  const said =
    side === "above"
      ? t("{id} {what} is {value}, above its limit of {limit}", values)
      : t("{id} {what} is {value}, below its limit of {limit}", values);
  if (count) return `${said}；${t("and {count} more", { count })}`;
  return said + (after === "." ? "。" : after ? "；" : "");
}

const named = (names) => (key) => (Object.hasOwn(names, key) ? t(names[key]) : key);
export const kindName = named(KINDS);
export const stateName = named(STATES);
export const outcomeName = named(OUTCOMES);
export const levelName = named(LEVELS);
export const healthName = named(HEALTH);
export const workflowName = named(WORKFLOWS);

export const kindOf = (id) => id.slice(0, id.indexOf(":"));
export const idOf = (cell) => `${cell.element}:${cell.index}`;

/** English keeps the id that commands take; Chinese has it as chat does, such as 线路12. */
export function elementName(id) {
  const [kind, index] = id.split(":");
  return isChinese() && kind in KINDS ? `${kindName(kind)}${index}` : id;
}

export const figure = (value, decimals, unit = "") =>
  value == null ? "–" : `${value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "")} ${unit}`.trim();

export const short = (value) => String(Number(value.toPrecision(6)));

export const band = ({ min_vm_pu: low, max_vm_pu: high }, unit = "") =>
  low == null ? "–" : `${figure(low, 3)}–${figure(high, 3, unit)}`;

export function quantity(field) {
  const [name, unit, decimals] = QUANTITIES[field] ?? [field, "", 3];
  return { name: t(name), unit, show: (value) => figure(value, decimals, unit) };
}

/** The time of day on this computer's clock, with the date unless it is today's. */
export function clock(time) {
  const moment = new Date(time);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString("sv-SE").slice(isToday ? 11 : 0);
}

export function sentence(english) {
  if (!isChinese()) return english;
  for (const [pattern, text] of SENTENCES) {
    const found = pattern.exec(english);
    if (!found) continue;
    const parts = Object.entries(found.groups ?? {}).map(([key, part]) => [key, sentence(part)]);
    return t(text, Object.fromEntries(parts));
  }
  return english.replace(LIMIT, limit);
}

/** A result's own Chinese if it has any, and otherwise those of its sentences that have twins. */
export const summaryOf = ({ summary, summary_zh }) =>
  (isChinese() && summary_zh) || summary.split(/(?<=\.)( |\n)/).map(sentence).join("");

/** A change's entry in a result's `scaled_changes`, if its value is not the power that flows. */
const scaledTwin = (scaled, asked) =>
  scaled?.find((each) => ["element", "index", "field", "value"].every((k) => each[k] === asked[k]));

const powerField = (field) => (field === "scaling" ? "p_mw" : field);

/** The changes of a result in words, each as the power that flows. */
export const changesOf = ({ changes, scaled_changes: scaled }) =>
  changes.map((asked) => {
    const twin = scaledTwin(scaled, asked);
    return change(twin ? { ...asked, field: powerField(asked.field), value: twin.power } : asked);
  });

function change(asked) {
  const { field, value } = asked;
  const id = idOf(asked);
  if (field === "closed") return value ? t("Close {id}", { id }) : t("Open {id}", { id });
  if (field === "in_service") {
    return value ? t("Switch in {id}", { id }) : t("Switch out {id}", { id });
  }
  const { name, unit } = quantity(field);
  const to = `${short(value)} ${unit}`.trim();
  return t("Set {id} {what} to {to}", { id, what: name.toLowerCase(), to });
}

export const actions = ({ changes, tags, reported_fault: fault }, { scaled_changes }) => [
  ...changesOf({ changes, scaled_changes }),
  ...tags.map((tag) => t("Tag {id}", { id: tag.element })),
  ...(fault ? [t("Record a fault on {id}", { id: fault })] : []),
];

export function violation(found) {
  if (found.rule === "supply" && found.value != null) {
    const mw = figure(found.value, 3);
    return t("{mw} MW would lose supply, and no outage was declared", { mw });
  }
  const field = { voltage: "vm_pu", loading: "loading_percent", angle: "va_degree" }[found.rule];
  if (!isChinese() || !field || found.value == null) return sentence(found.message);
  const { name: what, unit, show } = quantity(field);
  const values = { id: idOf(found), what, value: show(found.value), limit: `${found.limit} ${unit}` };
  return t("{id} {what} is {value}, against a limit of {limit}", values);
}

function adjustment(moved, scaled) {
  const twins = [moved.asked, moved.granted].map((value) => scaledTwin(scaled, { ...moved, value }));
  const [asked, granted, field] = twins.every(Boolean)
    ? [...twins.map(({ power }) => power), powerField(moved.field)]
    : [moved.asked, moved.granted, moved.field];
  return t("{id}: {asked} was adjusted to {granted}", {
    id: idOf(moved),
    asked: short(asked),
    granted: `${short(granted)} ${quantity(field).unit}`.trim(),
  });
}

/** What the gate moved or objected to, and what it remarks. */
export const findings = (verdict) => [
  ...verdict.adjustments.map((moved) => adjustment(moved, verdict.scaled_changes)),
  ...[...verdict.violations, ...verdict.binding].map(violation),
  ...verdict.notes.map(sentence),
];

export function few(items, most = 6) {
  const count = items.length - most;
  const rest = count > 0 ? ` ${t("and {count} more", { count })}` : "";
  return listed(items.slice(0, most)) + rest;
}

/** A step of a switching order. */
export function moment({ kind, elements, ...made }) {
  const [id, done] = [few(elements), few(changesOf(made))];
  if (kind === "before") return t("Before");
  if (kind === "fault") return [t("Fault on {id}", { id }), done].filter(Boolean).join(": ");
  if (kind === "stuck") return t("{a} did not move", { a: id });
  return kind === "tags" ? t("Tag {id}", { id }) : done;
}
