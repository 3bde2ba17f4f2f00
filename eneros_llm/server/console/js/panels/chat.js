// A conversation. Each answer shows, as they happen, the agents and tools that are behind it.

import { Refusal, events, get, newKey, persistently, whyNot } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { listed, said, t } from "../language.js";
import { bullets, linked } from "../links.js";
import { coalesced } from "../live.js";
import { state, watch } from "../store.js";
import { outcomeName } from "../wording.js";
import { needsAnOutage, replayButton } from "./outcome.js";

const KEPT_TURNS = 50;
const CATCH_UP_MS = 200;
const thread = newKey();
const turns = [];

const call = ({ tool, arguments: given }) =>
  `${tool}(${Object.entries(given)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(", ")})`;

/** Who did it, and what. */
const TRAIL = {
  consulted: (event) => [event.agent, h("code", {}, call(event))],
  reported: (event) => [event.node, linked(said(event, "summary"))],
  judged: ({ verdict }) => [t("The gate"), outcomeName(verdict.decision)],
  operated: (made) => [made.agent, linked(said(made, "text"))],
  stuck: ({ device }) => ["", linked(t("{id} did not move", { id: device }))],
  tripped: ({ breakers }) => ["", linked(t("Protection opened {ids}.", { ids: listed(breakers) }))],
};

const toTheEnd = () => byId("turns").scrollTo(0, byId("turns").scrollHeight);
const isAtTheEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
const isBusy = () => turns.some((turn) => !turn.run && !turn.error);

async function ask(turn) {
  const { request, allow_outage, key } = turn;
  const options = { method: "POST", body: { request, thread, allow_outage }, key };
  turn.error = null;
  render();
  try {
    await persistently(async () => {
      turn.words.clear();
      for await (const [name, data] of events("chat", options)) {
        if (name === "run") turn.run = data;
        else if (name in TRAIL) turn.trail.push([name, data]);
        if (name === "consulted" || name === "reported") turn.words.delete(data.agent ?? data.node);
        if (name === "token") addWords(turn, data);
        else render();
      }
      if (!turn.run) throw new Error("The stream ended early.");
    });
  } catch (error) {
    turn.error = error;
  }
  render();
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
function addWords(turn, { agent, text }) {
  const wasAtTheEnd = isAtTheEnd(byId("turns"));
  turn.words.set(agent, (turn.words.get(agent) ?? "") + text);
  fill(byId("turns").children[turns.indexOf(turn)].querySelector(".words"), unchecked(turn));
  if (wasAtTheEnd) toTheEnd();
}

function say(request, allow_outage = false) {
  if (isBusy() || state.connection !== "live") return false;
  turns.push({ request, allow_outage, key: newKey(), trail: [], words: new Map() });
  turns.splice(0, turns.length - KEPT_TURNS);
  ask(turns.at(-1));
  toTheEnd();
  return true;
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
    ];
  }
  // The answer's last line lists the tools, which the trail has shown unless this was a retry.
  const isTraced = turn.trail.some(([name]) => name === "consulted");
  const answer = isTraced ? run.answer?.replace(/\n\[[^\n]*\]$/, "") : run.answer;
  const declare = () => say(turn.request, true);
  return [
    answer ? h("p", { class: "answer" }, linked(answer)) : bullets(said(run, "reasons")),
    h(
      "div",
      { class: "row" },
      (run.status !== "completed" || run.steps.length > 0) &&
        h("b", { class: run.status }, outcomeName(run.status)),
      replayButton(run),
      needsAnOutage(run) && turn === turns.at(-1) && button(key, t("Declare the outage"), declare),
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
    h("p", { class: "request" }, turn.request),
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
  const example = (text, place) => button(`example ${place}`, text, () => say(text));
  const welcome = [
    h(
      "p",
      { class: "soft" },
      t("Ask or command in English or Chinese. Whatever a model proposes waits for approval."),
    ),
    h("div", { class: "examples" }, examples.map(example)),
  ];
  fill(log, turns.length ? turns.map(shown) : welcome);
  if (wasAtTheEnd) toTheEnd();
  byId("send").ariaDisabled = String(isBusy() || state.connection !== "live");
}

/** A turn that waited has gone on once its permit was answered, here or anywhere else. */
async function catchUp() {
  for (const turn of turns.filter(({ run }) => run?.pending)) {
    if (!state.audit.some(({ kind, run }) => kind === "ended" && run === turn.run.id)) continue;
    turn.run = await get(`runs/${turn.run.id}`).catch(() => turn.run);
    render();
  }
}

export function startChat() {
  byId("request").form.onsubmit = (event) => {
    event.preventDefault();
    const input = byId("request");
    if (input.value.trim() && say(input.value.trim())) input.value = "";
  };
  // An approval card takes room from the chat, and must not hide the answer that it belongs to.
  new ResizeObserver(toTheEnd).observe(byId("turns"));
  watch(["connection"], render);
  watch(["audit"], coalesced(catchUp, CATCH_UP_MS));
}
