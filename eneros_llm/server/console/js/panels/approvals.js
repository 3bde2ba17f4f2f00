// A card for each permit that waits, and for each instruction that people are carrying out.

import { get } from "../api.js";
import { answer, commandButton } from "../commands.js";
import { button, byId, fill, h, table } from "../dom.js";
import { listed, said, t } from "../language.js";
import { bullets, linked, prose } from "../links.js";
import { coalesced } from "../live.js";
import { stepThrough } from "../picture/stepper.js";
import { showSchedules } from "../results/schedules.js";
import { ABILITY, mayAct, state, update, watch } from "../store.js";
import { band, clock, figure, outcomeName, workflowName } from "../wording.js";
import { runButton } from "./run.js";

const MOST_NAMED = 8;
const CHECK_MS = 5000;
const SETTLE_MS = 1000;
const MOST_LINES = 3;

const entry = (name, ...content) => [h("dt", {}, name), h("dd", {}, content)];

/** The middle column is the worst of the states between the steps, if there are any. */
function figures(margins) {
  const between = margins.slice(1, -1);
  const worst = (key, pick = Math.max) => {
    const known = between.map((each) => each[key]).filter((value) => value !== null);
    return [key, known.length ? pick(...known) : null];
  };
  const onTheWay = Object.fromEntries([
    ...["unserved_mw", "max_vm_pu", "max_loading_percent"].map((key) => worst(key)),
    worst("min_vm_pu", Math.min),
  ]);
  const states = [margins[0], between.length && onTheWay, margins.at(-1)].filter(Boolean);
  const row = (name, unit, show) => {
    const texts = states.map((each) => show(each));
    return [`${name}, ${unit}`, ...texts.map((text) => (text === texts[0] ? text : h("b", {}, text)))];
  };
  return table(
    ["", t("Before"), ...(between.length ? [t("On the way")] : []), t("After")],
    [
      row(t("Without supply"), "MW", (each) => figure(each.unserved_mw, 3)),
      row(t("Voltage"), "pu", band),
      row(t("Highest loading"), "%", (each) => figure(each.max_loading_percent, 1)),
    ],
  );
}

const folded = (key, count, content) =>
  count > 0 &&
  h("details", { "data-key": key }, h("summary", {}, t("and {count} more", { count })), content);

/** Every consumer is named. A long list folds. */
const named = (key, ids) => [
  h("p", {}, linked(listed(ids.slice(0, MOST_NAMED)))),
  folded(key, ids.length - MOST_NAMED, linked(listed(ids.slice(MOST_NAMED)))),
];

/** A reason may be a whole work order. */
function reason(id, text) {
  const lines = text.split("\n");
  const [first, rest] = [lines.slice(0, MOST_LINES), lines.slice(MOST_LINES)];
  return [prose(first.join("\n")), folded(`reason ${id}`, rest.length, prose(rest.join("\n")))];
}

function consumers(key, name, mwById, customers) {
  const ids = Object.keys(mwById).sort((a, b) => mwById[b] - mwById[a]);
  const mw = figure(Object.values(mwById).reduce((sum, each) => sum + each, 0), 3);
  const total = h("b", { class: "bad" }, t("{mw} MW; customers: {customers}", { mw, customers }));
  return ids.length > 0 && entry(name, total, named(key, ids));
}

function steps(permit) {
  const notes = {};
  for (const { steps: [made, broken] } of permit.verdict.parallels) {
    Object.assign(notes, { [made]: t("makes a parallel"), [broken]: t("breaks the parallel") });
  }
  const step = (text, place) =>
    h("li", {}, linked(text), notes[place + 1] && [" ", h("i", {}, notes[place + 1])]);
  const all = said(permit, "steps");
  return entry(t("Steps: {count}", { count: all.length }), h("ol", {}, all.map(step)));
}

const tradeOff = (weighed) => [
  entry(t("Gets better"), bullets(said(weighed, "better"))),
  entry(
    t("Gets worse"),
    h("div", { class: "bad" }, bullets(weighed.worse.map((each) => said(each, "message")))),
  ),
];

/** Whether the card still describes what an approval would do. */
function notice({ id, revision, verdict }) {
  const standing = state.standings[id];
  if (standing?.lapse) {
    return h(
      "p",
      { class: "notice" },
      h("b", {}, t("Out of date:")),
      " ",
      linked(said(standing, "lapse")),
      h("br"),
      t("An approval will not carry these steps out. The gate will judge the request again."),
    );
  }
  const moved =
    standing && standing.revision !== revision
      ? t("The grid has changed since. These steps are still safe, and the figures are the earlier ones.")
      : t("The grid has changed since. Checking these steps again…");
  return [
    verdict.lapsed &&
      h("p", { class: "notice" }, h("b", {}, t("Asked again:")), " ", linked(said(verdict, "lapsed"))),
    state.frame.revision > revision && h("p", { class: "soft" }, moved),
  ];
}

function card(permit) {
  const { id, agent, asker, workflow, asked, verdict, expires } = permit;
  const { decision, margins, tradeoff } = verdict;
  const isOutOfDate = Boolean(state.standings[id]?.lapse);
  const mayApprove = mayAct() && (!tradeoff || state.me.level === "supervisor");
  // A trade-off's sentence comes first, and is laid out above. So is a lapse, which comes last.
  const whyAsk = said(verdict, "approval_reasons")
    .slice(tradeoff ? 1 : 0)
    .filter((why) => why !== said(verdict, "lapsed"));
  const via = agent === asker ? workflowName(workflow) : `${workflowName(workflow)} · ${agent}`;
  return h(
    "article",
    { class: isOutOfDate ? "approval stale" : "approval", "aria-label": t("Permit {id}", { id }) },
    h(
      "h2",
      {},
      tradeoff
        ? t("{asker} asks a supervisor for a trade-off", { asker })
        : t("{asker} asks for approval", { asker }),
    ),
    h(
      "p",
      { class: "soft" },
      runButton(permit.run, via, { class: "link" }),
      ` · ${t("Permit {id}, valid until {time}", { id, time: clock(expires) })}`,
    ),
    notice(permit),
    h(
      "dl",
      {},
      steps(permit),
      asked.reason && entry(t("Reason"), reason(id, said(asked, "reason"))),
      consumers(`off ${id}`, t("Left off"), verdict.outage_mw, verdict.customers_off),
      consumers(`dip ${id}`, t("Interrupted"), verdict.interrupted_mw, verdict.customers_interrupted),
      permit.still_off.length > 0 && entry(t("Stays off"), named(`still ${id}`, permit.still_off)),
      tradeoff && tradeOff(tradeoff),
      entry(
        isOutOfDate ? t("The gate then") : t("The gate"),
        h("b", { class: decision }, outcomeName(decision)),
        bullets(said(permit, "findings")),
      ),
      whyAsk.length > 0 && entry(t("Why ask"), bullets(whyAsk)),
    ),
    margins.length > 0 && figures(margins),
    mayAct() && !mayApprove && h("p", {}, t("Only a supervisor can approve a trade-off.")),
    h(
      "div",
      { class: "row" },
      mayApprove &&
        commandButton(answer(id, true), t("Approve"), { class: isOutOfDate ? null : "primary" }),
      mayAct() && commandButton(answer(id, false), t("Decline")),
      button(`preview ${id}`, t("Step through"), () => stepThrough("approvals", id), { class: "apart" }),
    ),
  );
}

function instruction(given) {
  const { id, agent, steps: all, done, schedule } = given;
  const operations = schedule.steps.filter((step) => step.change);
  const line = (step) => `${step.device}: ${said(step, "action")}`;
  return h(
    "article",
    { class: "approval", "aria-label": t("Instruction {id}", { id }) },
    h("h2", {}, t("For people to carry out")),
    h("p", { class: "soft" }, `${agent} · ${t("Instruction {id}", { id })}`),
    h(
      "dl",
      {},
      entry(t("Confirmed"), t("{done} of {all} steps, by telemetry", { done, all: all.length })),
      entry(t("Next"), bullets(operations.map(line), linked, "ol")),
      given.reason && entry(t("Reason"), linked(said(given, "reason"))),
    ),
    h(
      "div",
      { class: "row" },
      mayAct() && commandButton(answer(id, false), t("Withdraw")),
      button(`schedule ${id}`, t("Schedule"), () => showSchedules([schedule]), { class: "apart" }),
      button(`preview ${id}`, t("Step through"), () => stepThrough("approvals", id)),
    ),
  );
}

/** A permit also lapses with time alone, so each is asked about now and then. */
const check = coalesced(async () => {
  for (const { id } of state.approvals) {
    const standing = await get(`approvals/${id}/standing`).catch(() => state.standings[id]);
    const kept = state.approvals.map((each) => [each.id, state.standings[each.id]]);
    update({ standings: { ...Object.fromEntries(kept), [id]: standing } });
  }
}, 1000);

/** Scroll bars may be invisible, so a button says that the cards go on. */
function markTheRest() {
  const { scrollHeight, scrollTop, clientHeight } = byId("approvals");
  byId("more-cards").hidden = scrollHeight - scrollTop - clientHeight < 12;
}

/** The ids of the cards above each card, as it was last drawn. */
let places = new Map();
let settling;

/** A click that was aimed at another card must not answer one that has just taken its place. */
function holdMovedCards() {
  const ids = [...state.instructions, ...state.approvals].map(({ id }) => id);
  const now = new Map(ids.map((id, place) => [id, ids.slice(0, place).join()]));
  const moved = ids.filter((id) => places.get(id) !== now.get(id));
  places = now;
  if (!moved.length) return;
  clearTimeout(settling);
  settling = setTimeout(() => update({ unsettled: [] }), SETTLE_MS);
  update({ unsettled: [...state.unsettled, ...moved] });
}

export function startApprovals() {
  const cards = byId("approvals");
  watch(["approvals", "instructions"], holdMovedCards);
  watch(["approvals", "instructions", "standings", "frame", ...ABILITY], () => {
    const count = state.approvals.length;
    const heading = count > 1 && h("p", { class: "flag" }, t("{count} approvals wait", { count }));
    fill(cards, heading, state.instructions.map(instruction), state.approvals.map(card));
    markTheRest();
  });
  watch(["approvals", "frame"], check);
  setInterval(() => document.hidden || check(), CHECK_MS);
  cards.addEventListener("scroll", markTheRest);
  cards.addEventListener("toggle", markTheRest, true);
  new ResizeObserver(markTheRest).observe(cards);
  byId("more-cards").onclick = () => cards.scrollBy(0, 0.8 * cards.clientHeight);
}
