// The chosen element: its state and readings, and what it is joined to.

import { get } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { bullets, linked } from "../links.js";
import { coalesced } from "../live.js";
import { layerReading } from "../picture/layers.js";
import { icon, stateName } from "../picture/looks.js";
import { shownFrame, state, statesOf, update, watch } from "../store.js";
import { elementName, idOf, kindName, kindOf, quantity, short, suspicions } from "../wording.js";
import { showHistory } from "./audit.js";
import { watchlist } from "./watchlist.js";

const MOST_NEIGHBOURS = 24;

function badges(id) {
  const states = statesOf(id);
  const isNormal = !["dead", "off", "open"].some((name) => states.includes(name));
  const normal = isNormal ? [kindOf(id) === "switch" ? "closed" : "live"] : [];
  const badge = (name) => h("li", {}, name !== "closed" && icon(name), stateName(name));
  return h("ul", { class: "badges" }, [...normal, ...states].map(badge));
}

/** While an order is stepped through, only the frame's own readings are those of that step. */
function readings(id, details) {
  const frame = shownFrame();
  const framed = ["vm_pu", "loading_percent"].filter((field) => id in frame[field]);
  const found =
    details?.readings ?? Object.fromEntries(framed.map((field) => [field, frame[field][id]]));
  const cells = Object.entries(found).map(([field, value]) => {
    const { name, show } = quantity(field);
    return h("div", {}, h("dt", {}, name), h("dd", {}, show(value)));
  });
  return cells.length > 0 && h("dl", { class: "readings" }, cells);
}

function neighbours({ id, buses = [], bus, on }) {
  const { branches, switches, units } = state.drawing;
  const ids = [
    ...buses,
    bus,
    on,
    ...switches.filter((device) => device.on === id).map((device) => device.id),
    ...branches.filter((branch) => branch.buses.includes(id)).map((branch) => branch.id),
    ...units.filter((unit) => unit.bus === id).map((unit) => unit.id),
  ];
  const others = [...new Set(ids)]
    .filter((other) => other && other !== id)
    .slice(0, MOST_NEIGHBOURS);
  return (
    others.length > 0 &&
    h(
      "p",
      { class: "joined" },
      h("span", { class: "soft" }, t("Joined to")),
      others.map((other) => linked(other)),
    )
  );
}

function render() {
  const { selected: id, order } = state;
  if (!id) return fill(byId("element"), watchlist());
  const [element, frame] = [state.elements.get(id), shownFrame()];
  const details = !order && state.details?.id === id ? state.details : null;
  const kind = [
    kindName(element.kind ?? kindOf(id)),
    element.vn_kv && `${short(element.vn_kv)} kV`,
  ];
  const here = (each) => each.element === id;
  const who = ({ by, crew }) => (crew && crew !== by ? t("{by} for {crew}", { by, crew }) : by);
  const hung = (tag) => t("Tagged by {by}: {reason}", { by: who(tag), reason: said(tag, "reason") });
  const broken = frame.violations.filter((found) => idOf(found) === id);
  fill(
    byId("element"),
    h("h2", {}, elementName(id), h("span", { class: "soft" }, kind.filter(Boolean).join(", "))),
    element.name && h("p", { class: "name" }, element.name),
    badges(id),
    bullets([
      ...broken.map((found) => said(found, "message")),
      ...frame.tags.filter(here).map(hung),
      ...frame.earths.filter(here).map((earth) => t("Earthed by {by}", { by: who(earth) })),
      ...suspicions(frame).filter(here).map(({ text }) => text),
      ...layerReading(id),
    ]),
    readings(id, details),
    neighbours(element),
    h("p", {}, button("history", t("Its history"), () => showHistory(id), { class: "link" })),
  );
}

export function startInspector() {
  const look = coalesced(async () => {
    const id = state.selected;
    if (id) update({ details: await get(`grid/elements/${id}`).catch(() => null) });
  });
  watch(["selected", "frame"], look);
  watch(["selected", "details", "frame", "order", "layer"], render);
}
