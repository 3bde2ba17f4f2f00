// The chat. Each answer shows, as they happen, the agents and tools that are behind it.

import { Refusal, get, whyNot } from "../api.js";
import {
  ask, beginAgain, followWaitingTurns, isBusy, restoreConversation, say, turns,
} from "../conversation.js";
import { button, byId, fill, h } from "../dom.js";
import { listed, said, t } from "../language.js";
import { bullets, linked, prose } from "../links.js";
import { coalesced } from "../live.js";
import { leaveOrder, previewScenario } from "../picture/stepper.js";
import { scenarioOf, showCall } from "../results/panel.js";
import { showOutage } from "../results/schedules.js";
import { listsIn } from "../results/tables.js";
import { state, watch } from "../store.js";
import { clock, outcomeName } from "../wording.js";
import { needsAnOutage, replayButton } from "./outcome.js";
import { runButton } from "./run.js";
import { callInWords } from "./run_events.js";

const CATCH_UP_MS = 200;
const MOST_BUTTONS = 4;

/** Who did it, and what. */
const TRAIL = {
  consulted: (event) => [event.agent, h("code", {}, callInWords(event.tool, event.arguments))],
  reported: (event) => [event.node, linked(said(event, "summary"))],
  judged: ({ verdict }) => [t("The gate"), outcomeName(verdict.decision)],
  operated: (made) => [made.agent, linked(said(made, "text"))],
  stuck: ({ device }) => ["", linked(t("{id} did not move", { id: device }))],
  tripped: ({ breakers }) => ["", linked(t("Protection opened {ids}.", { ids: listed(breakers) }))],
};

const toTheEnd = () => byId("turns").scrollTo(0, byId("turns").scrollHeight);
const isAtTheEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 40;

/** A request is about the grid as it is, so the picture goes back to that. */
function begin(text, allowsOutage) {
  if (!say(text, allowsOutage)) return false;
  leaveOrder();
  toTheEnd();
  return true;
}

/** What each agent's model has written since it last called a tool. It has no links. */
const unchecked = (turn) =>
  [...turn.words].map(([agent, words]) =>
    h(
      "p",
      { class: "unchecked" },
      h("b", {}, t("From {agent}, not yet checked:", { agent })),
      words.trim(),
    ),
  );

/** Only the words are drawn again, so that the rest can be clicked and selected meanwhile. */
function showWords() {
  const { turn } = state.writing ?? {};
  const words = byId("turns").children[turns.indexOf(turn)]?.querySelector(".words");
  if (!words) return;
  const wasAtTheEnd = isAtTheEnd(byId("turns"));
  fill(words, unchecked(turn));
  if (wasAtTheEnd) toTheEnd();
}

function showRows(turn, made, more) {
  if (made.tool === "plan_outage") return showOutage(made.result, { crew: made.arguments.crew });
  showCall(made, () => turn.request, more);
}

const hasRows = ({ tool, result }) => listsIn(result).length > 0 || tool === "plan_outage";

/** Fetches the results of a turn's tools, which the server keeps for its latest runs. */
async function findCalls(turn) {
  if (turn.calls || !turn.run?.tools.length) return;
  const events = await get(`runs/${turn.id ?? turn.run.id}/results`).catch(() => []);
  turn.calls = events
    .filter(({ kind, result }) => kind === "called" && result)
    .map(({ name, fields, result, is_cut }) => ({ tool: name, arguments: fields, result, is_cut }))
    .slice(-MOST_BUTTONS);
  render();
}

async function takeAnswer(turn) {
  // A request that was refused goes back into the box, to be mended there.
  if (turn.error instanceof Refusal && !byId("request").value) {
    byId("request").value = (turn.allow_outage ? "/outage " : "") + turn.request;
  }
  await findCalls(turn);
  const [rows, supposed] = [hasRows, scenarioOf].map((test) => turn.calls?.findLast(test));
  if (rows) showRows(turn, rows, { revision: turn.revision });
  if (supposed && !turn.run.pending) previewScenario(scenarioOf(supposed), { takesFocus: false });
}

function results(turn) {
  const { calls = [], key, revision } = turn;
  const named = (text, { tool }) => (calls.length > 1 ? `${text} · ${tool}` : text);
  return calls.map((made, place) => [
    hasRows(made) &&
      button(`rows ${key} ${place}`, named(t("Table"), made), () => showRows(turn, made, { revision })),
    scenarioOf(made) &&
      button(`scenario ${key} ${place}`, named(t("Draw the scenario"), made), () =>
        previewScenario(scenarioOf(made)),
      ),
  ]);
}

function ending(turn) {
  const { run, error, key } = turn;
  if (error) {
    const again = !(error instanceof Refusal) && button(key, t("Send again"), () => ask(turn));
    return [h("p", { class: "bad" }, whyNot(error)), again];
  }
  if (!run) {
    const mayLoad = turn === turns[0] && !turn.trail.length;
    const slow = t("Working… The first answer waits for the model to load.");
    return [
      h("div", { class: "words", "aria-live": "off" }, unchecked(turn)),
      h("p", { class: "working" }, mayLoad ? slow : t("Working…")),
      turn.id && runButton(turn.id, t("Details"), { class: "link" }),
    ];
  }
  // The answer's last line lists the tools, which the trail or the run's page shows.
  const answer = run.tools.length ? run.answer?.replace(/\n\[[^\n]*\]$/, "") : run.answer;
  const declare = () => begin(turn.request, true);
  return [
    answer ? h("div", { class: "answer" }, prose(answer)) : bullets(said(run, "reasons")),
    h(
      "div",
      { class: "row" },
      (run.status !== "completed" || run.steps.length > 0) &&
        h("b", { class: run.status }, outcomeName(run.status)),
      replayButton(run),
      needsAnOutage(run) && turn === turns.at(-1) && button(key, t("Declare the outage"), declare),
      results(turn),
      turn.time && h("time", { class: "soft", datetime: turn.time }, clock(turn.time)),
      runButton(run.id, t("Details"), { class: "link" }),
    ),
  ];
}

function shown(turn) {
  const isTheAnswer = ([name, data]) =>
    name === "reported" &&
    [data.summary, data.summary_zh].some((text) => text && turn.run?.answer?.includes(text));
  const lines = turn.trail
    .filter((event) => !isTheAnswer(event))
    .map(([name, data]) => TRAIL[name](data));
  return h(
    "article",
    { class: "turn" },
    h(
      "p",
      { class: "request" },
      turn.allow_outage && h("b", { class: "adjusted" }, `${t("Outage declared")} · `),
      turn.request,
    ),
    h(
      "ul",
      { class: "trail" },
      lines.map(([who, what]) => h("li", {}, h("b", {}, who), " ", what)),
    ),
    ending(turn),
  );
}

function render() {
  const log = byId("turns");
  const wasAtTheEnd = isAtTheEnd(log);
  const examples = [
    t("Which line is most loaded?"),
    t("Are any limits broken?"),
    t("What happened in this shift?"),
  ];
  const example = (text, place) => button(`example ${place}`, text, () => begin(text));
  const welcome = [
    h(
      "p",
      { class: "soft" },
      t("Ask or command in English or Chinese. Whatever a model proposes waits for approval."),
    ),
    h("p", { class: "soft" }, t("Begin with /outage to declare that load may be left without supply.")),
    h("div", { class: "examples" }, examples.map(example)),
  ];
  const again = !isBusy() && button("begin", t("New conversation"), beginAgain, { class: "link" });
  fill(log, turns.length ? [turns.map(shown), again] : welcome);
  if (wasAtTheEnd) toTheEnd();
  byId("send").ariaDisabled = String(isBusy() || state.connection !== "live");
}

export function startChat() {
  byId("request").form.onsubmit = (event) => {
    event.preventDefault();
    const input = byId("request");
    if (input.value.trim() && begin(input.value.trim())) input.value = "";
  };
  // An approval card takes room from the chat, and must not hide the answer that it belongs to.
  new ResizeObserver(toTheEnd).observe(byId("turns"));
  restoreConversation(takeAnswer);
  for (const turn of turns) findCalls(turn);
  watch(["connection", "turns"], render);
  watch(["writing"], showWords);
  watch(["approvals", "audit"], coalesced(followWaitingTurns, CATCH_UP_MS));
}
