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
  rating_ka: [label("Rated current"), "kA", 3],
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

export function few(items, most = 6) {
  const count = items.length - most;
  const rest = count > 0 ? ` ${t("and {count} more", { count })}` : "";
  return listed(items.slice(0, most)) + rest;
}
