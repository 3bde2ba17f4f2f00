// Names for the server's codes, and figures as they are shown.

import { chinese, isChinese, label, listed, t } from "./language.js";

const KINDS = {
  bus: label("Bus"), line: label("Line"), trafo: label("Transformer"),
  trafo3w: label("Three-winding transformer"), switch: label("Switch"), breaker: label("Breaker"),
  load_break: label("Load-break switch"), disconnector: label("Disconnector"),
  ext_grid: label("Infeed"), gen: label("Generator"), sgen: label("Static generator"),
  storage: label("Storage"), load: label("Load"), shunt: label("Shunt"),
  impedance: label("Impedance"),
};

/** Each with its name, its unit and the decimals that it is shown to. */
const QUANTITIES = {
  vm_pu: [label("Voltage"), "pu", 4], vm_kv: [label("Voltage"), "kV", 2],
  va_degree: [label("Angle"), "°", 2], loading_percent: [label("Loading"), "%", 1],
  p_mw: [label("Active power"), "MW", 3], q_mvar: [label("Reactive power"), "Mvar", 3],
  i_ka: [label("Current"), "kA", 3], pl_mw: [label("Losses"), "MW", 4],
  load_mw: [label("Demand"), "MW", 3], tap_pos: [label("Tap"), "", 0],
  step: [label("Stage"), "", 0], soc_percent: [label("Charge"), "%", 0],
  max_p_mw: [label("Maximum"), "MW", 1], max_i_ka: [label("Rating"), "kA", 3],
  length_km: [label("Length"), "km", 2], scaling: [label("Scaling"), "", 2],
  s_mva: [label("Apparent power"), "MVA", 3], generation_mw: [label("Generation"), "MW", 3],
  installed_mw: [label("Installed"), "MW", 3], rating_mva: [label("Rated power"), "MVA", 3],
  rating_ka: [label("Rated current"), "kA", 3], losses_mw: [label("Losses"), "MW", 4],
  unserved_mw: [label("Without supply"), "MW", 3], headroom_mw: [label("Headroom"), "MW", 3],
  headroom_mva: [label("Headroom"), "MVA", 3], min_vm_pu: [label("Lowest voltage"), "pu", 4],
  max_vm_pu: [label("Highest voltage"), "pu", 4], vn_kv: [label("Rated voltage"), "kV", 1],
  max_loading_percent: [label("Highest loading"), "%", 1], ens_mwh: [label("Not served"), "MWh", 3],
  saifi: ["SAIFI", "", 3], saidi_hours: ["SAIDI", "h", 3], caidi_hours: ["CAIDI", "h", 3],
  maifi: ["MAIFI", "", 3],
};

/** The usual columns and lists of tools' results that are no quantities. */
const COLUMNS = {
  element: label("Element"), name: label("Name"), bus: label("Bus"), feeder: label("Feeder"),
  type: label("Type"), count: label("Count"), customers: label("Customers"), unit: label("Unit"),
  binding: label("Held by"), limit: label("Limit"), value: label("Value"), time: label("Time"),
  message: label("What"), rule: label("Rule"), outage: label("Outage"), cause: label("Cause"),
  quantity: label("Quantity"), scenario: label("Scenario"), rows: label("Rows"),
  loads: label("Loads"), feeders: label("Feeders"), violations: label("Broken limits"),
  worst_faults: label("Worst faults"), assumptions: label("Assumptions"),
  without_self_healing: label("Without self-healing"), field: label("Quantity"),
  now: label("Now"), then: label("In the scenario"),
};

/** The steps of the built-in workflows, which are known by these names in English. */
const STEPS = {
  detect: label("detect"), isolate: label("isolate"), restore: label("restore"),
  verify: label("verify"), escalate: label("escalate"), manual: label("manual"),
  normalise: label("normalise"), restart: label("restart"), pick_up: label("pick_up"),
  make_room: label("make_room"), trade_off: label("trade_off"),
};

const WORKFLOWS = {
  fdir: label("Self-healing"), recover: label("Return to normal"),
  operations: label("Operations cycle"), act: label("Command"), chat: label("Chat"),
};

const LEVELS = {
  observer: label("observer"), operator: label("operator"), supervisor: label("supervisor"),
  emergency: label("emergency"),
};

const HEALTH = {
  created: label("Starting"), initialized: label("Starting"), running: label("Running"),
  busy: label("Busy"), paused: label("Paused"), stopped: label("Stopped"), failed: label("Failed"),
};

export const named = (names) => (key) => (Object.hasOwn(names, key) ? t(names[key]) : key);
export const kindName = named(KINDS);
export const levelName = named(LEVELS);
export const healthName = named(HEALTH);
export const stepName = named(STEPS);
export const workflowName = named(WORKFLOWS);

/** A verdict's decision or a run's status. */
export const outcomeName = (code) =>
  isChinese() ? chinese.status[code] : code[0].toUpperCase() + code.slice(1).replace("_", " ");

export const kindOf = (id) => id.slice(0, id.indexOf(":"));
export const idOf = (cell) => `${cell.element}:${cell.index}`;

/** English keeps the id that commands take. Chinese names the table, as the server does. */
export function elementName(id) {
  const [kind, index] = id.split(":");
  return isChinese() && kind in chinese.table ? chinese.table[kind] + index : id;
}

export const figure = (value, decimals, unit = "") =>
  value == null ? "–" : `${value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "")} ${unit}`.trim();

export const short = (value, digits = 6) => String(Number(value.toPrecision(digits)));

export const band = ({ min_vm_pu: low, max_vm_pu: high }, unit = "") =>
  low == null ? "–" : `${figure(low, 3)}–${figure(high, 3, unit)}`;

export function quantity(field) {
  const [name, unit, decimals] = QUANTITIES[field] ?? [field, "", 3];
  return { name: t(name), unit, show: (value) => figure(value, decimals, unit) };
}

/** A heading for a key of a tool's result. One that is not known stays as it is. */
export function columnName(key) {
  const nested = key.indexOf(".");
  if (nested > 0) return `${columnName(key.slice(0, nested))}: ${columnName(key.slice(nested + 1))}`;
  const [, how, rest] = /^(now|sum|mean)_(.+)/.exec(key) ?? [];
  if (how) return `${columnName(rest)} (${{ now: t("now"), sum: t("sum"), mean: t("mean") }[how]})`;
  if (!Object.hasOwn(QUANTITIES, key)) return named(COLUMNS)(key);
  const { name, unit } = quantity(key);
  return unit ? `${name}, ${unit}` : name;
}

/** What the meters cast doubt on, each as its `element` and its `text`. */
export const suspicions = ({ suspect, contradicted }) => [
  ...suspect.map(({ element, quantity: name, value, estimated }) => ({
    element,
    text: t("The meter of {id} reads {name} = {value}, and the estimate has {estimated}. It is set aside.", {
      id: element,
      name,
      value: short(value, 4),
      estimated: short(estimated, 4),
    }),
  })),
  ...contradicted.map((element) => ({
    element,
    text: t("The meters contradict the state of {id}. Have it checked.", { id: element }),
  })),
];

/** A zone by its offset, such as UTC+08:00. By default it is this computer's, at that time. */
export function zoneName(time = Date.now()) {
  const format = new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" });
  const { value } = format.formatToParts(new Date(time)).at(-1);
  return value.replace("GMT", "UTC").replace("+00:00", "");
}

/**
 * A time's `date`, `minute` and `zone`. One in UTC is put on this computer's clock. One with an
 * offset comes from the grid's own data, and keeps that clock.
 */
export function dated(time) {
  const [offset] = /[+-]\d\d:\d\d$/.exec(time.replace("+00:00", "Z")) ?? [];
  const text = offset ? time : new Date(time).toLocaleString("sv-SE");
  const zone = offset ? `UTC${offset}` : zoneName(time);
  return { date: text.slice(0, 10), minute: text.slice(11, 16), zone };
}

/** The server writes a time in its sentences with its date and UTC, in either language. */
export const onThisClock = (text) =>
  text.replace(/(\d{4}-\d\d-\d\d) (\d\d:\d\d(:\d\d)?) UTC(?![+-]\d)/g, (whole, day, time) => {
    const moment = new Date(`${day}T${time}Z`);
    if (Number.isNaN(moment.getTime())) return whole;
    return `${moment.toLocaleString("sv-SE").slice(0, 11 + time.length)} ${zoneName(moment)}`;
  });

/** The time of day on this computer's clock, with the date unless it is today's. */
export function clock(time) {
  const moment = new Date(time);
  const isToday = moment.toDateString() === new Date().toDateString();
  return moment.toLocaleString("sv-SE").slice(isToday ? 11 : 0);
}

export function few(items, most = 6) {
  const count = items.length - most;
  const rest = count > 0 ? ` ${t("and {count} more", { count })}` : "";
  return listed(items.slice(0, most)) + rest;
}
