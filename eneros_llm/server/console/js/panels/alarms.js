// What is wrong with the grid now, and then what the supervised agents have raised.

import { byId, fill, h, table } from "../dom.js";
import { said, t } from "../language.js";
import { linked, linkedWithNames } from "../links.js";
import { icon, stateName } from "../picture/looks.js";
import { having, state, statesOf, watch } from "../store.js";
import { clock, few, figure, idOf, suspicions } from "../wording.js";

const MOST_LISTED = 100;
const BREACHES = ["overloaded", "high", "low", "beyond_limit"];

/** Each is a state and its words, the gravest first. */
function standing(frame) {
  const each = (name) => having(name, frame).map((id) => [name, id]);
  const mw = frame.margins.unserved_mw;
  const ids = few(frame.unserved);
  const breach = (found) => statesOf(idOf(found), frame).find((name) => BREACHES.includes(name));
  return [
    ...(frame.failure ? [[null, said(frame, "failure")]] : []),
    ...each("fault"),
    ...(mw > 0
      ? [["dead", t("{mw} MW is without supply: {ids}", { mw: figure(mw, 3), ids })]]
      : []),
    ...each("tripped"),
    ...each("stuck"),
    ...suspicions(frame).map(({ text }) => ["suspect", text]),
    ...frame.violations.map((found) => [breach(found), said(found, "message")]),
  ];
}

/** The rows of the agents' alarms that stand, and of those that are past, newest first. */
function raised({ alarms, standing: lasting, ended }) {
  const stands = ({ seq }) => lasting.includes(seq);
  const word = (alarm) => {
    if (stands(alarm)) return h("b", { class: "bad" }, `⚠\ufe0e ${t("Standing")}`);
    return ended.includes(alarm.seq) ? t("Ended") : t("Event");
  };
  const row = (alarm) => [
    word(alarm),
    [
      h("time", { datetime: alarm.time }, clock(alarm.time)),
      " ",
      h("b", {}, alarm.agent),
      " ",
      linked(said(alarm, "text")),
    ],
  ];
  const newest = alarms.toReversed();
  return [newest.filter(stands).map(row), newest.filter((alarm) => !stands(alarm)).map(row)];
}

function render() {
  const { frame, agents } = state;
  const alarms = standing(frame);
  const tags = frame.tags.map((tag) => ["tagged", [tag.element, said(tag, "reason"), tag.crew].filter(Boolean).join(" · ")]);
  const earths = frame.earths.map((earth) => ["earthed", `${earth.element} · ${earth.crew ?? earth.by}`]);
  const row = ([name, text]) => [
    h(
      "span",
      { class: "state" },
      name ? [icon(name), stateName(name)] : h("b", { class: "bad" }, t("No solution")),
    ),
    (state.elements.has(text) ? linkedWithNames : linked)(text),
  ];
  const rows = [...alarms.slice(0, MOST_LISTED), ...tags, ...earths].map(row);
  const more = alarms.length - MOST_LISTED;
  const [lasting, past] = raised(agents);
  fill(byId("alarm-count"), alarms.length + lasting.length || "");
  fill(
    byId("alarms"),
    alarms.length + lasting.length === 0 &&
      h("p", { class: "soft" }, t("No fault, no load without supply, and no limit broken.")),
    rows.length > 0 && table([], rows),
    more > 0 && h("p", { class: "soft" }, t("and {count} more", { count: more })),
    lasting.length > 0 &&
      h("div", { id: "standing-alarms" }, h("h3", {}, t("Raised by agents")), table([], lasting)),
    past.length > 0 &&
      h("div", { id: "past-alarms", class: "soft" }, h("h3", {}, t("Past")), table([], past)),
  );
}

export const startAlarms = () => watch(["frame", "agents"], render);
