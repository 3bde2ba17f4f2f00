// The tab's conversation. It is kept through a reload, and a turn that was under way goes on.

import { Refusal, events, get, newKey, persistently } from "./api.js";
import { state, update } from "./store.js";

const KEPT_AS = "eneros.conversation";
const KEPT_TURNS = 50;
const OUTAGE_PREFIX = /^\/outage(?![\w=-])\s*/;
const TRAILED = ["consulted", "reported", "judged", "operated", "stuck", "tripped"];

let [owner, thread, onAnswer] = [];
export let turns = [];

export const isBusy = () => turns.some((turn) => !turn.run && !turn.error);
export const hasTurnOf = (id) => turns.some(({ run }) => run?.id === id);

/** Of a run it keeps what is shown. If the browser has no room, the oldest turns go. */
function keep() {
  const slim = ({ words, calls, run, error, ...rest }) => ({
    ...rest,
    run: run && { ...run, reports: {}, verdicts: run.verdicts.slice(-1) },
    error: error instanceof Refusal ? { ...error } : error && {},
  });
  for (let first = 0; first <= turns.length; first++) {
    try {
      const kept = { owner, thread, turns: turns.slice(first).map(slim) };
      return sessionStorage.setItem(KEPT_AS, JSON.stringify(kept));
    } catch {
      continue;
    }
  }
}

function changed() {
  keep();
  update({ turns: [...turns] });
}

/** The id of the turn's own run. Its result is another's, if it starts a workflow. */
const idOf = ({ key }) => get(`started/${key}`).then(({ run }) => run, () => null);

/** A turn has one key, so the server answers it once however often it is sent. */
export async function ask(turn) {
  const { request, allow_outage, key } = turn;
  const options = { method: "POST", body: { request, thread, allow_outage }, key };
  turn.error = null;
  changed();
  try {
    await persistently(async () => {
      turn.words.clear();
      for await (const [name, data] of events("chat", options)) {
        if (name !== "ping") turn.id ??= await idOf(turn);
        if (name === "token") {
          turn.words.set(data.agent, (turn.words.get(data.agent) ?? "") + data.text);
          update({ writing: { turn } });
          continue;
        }
        if (name === "run") turn.run = data;
        else if (TRAILED.includes(name)) turn.trail.push([name, data]);
        if (name === "consulted" || name === "reported") turn.words.delete(data.agent ?? data.node);
        changed();
      }
      if (!turn.run) throw new Error("The stream ended early.");
    });
  } catch (error) {
    turn.error = error;
  }
  changed();
  onAnswer(turn);
}

/** Begins a turn, unless one is under way. `/outage` before the words declares an outage. */
export function say(text, allow_outage = OUTAGE_PREFIX.test(text)) {
  if (isBusy() || state.connection !== "live") return false;
  const request = text.replace(OUTAGE_PREFIX, "");
  const when = { time: new Date().toJSON(), revision: state.frame.revision };
  const turn = { request, allow_outage, ...when, key: newKey(), trail: [], words: new Map() };
  turns = [...turns, turn].slice(-KEPT_TURNS);
  ask(turn);
  return true;
}

export function beginAgain() {
  [thread, turns] = [newKey(), []];
  changed();
}

/** A turn that waited has gone on once its permit was answered, here or anywhere else. */
export async function followWaitingTurns() {
  const waiting = new Set(state.approvals.map(({ id }) => id));
  for (const turn of turns.filter(({ run }) => run?.pending && !waiting.has(run.pending.id))) {
    turn.run = await get(`runs/${turn.run.id}`).catch(() => turn.run);
    changed();
  }
}

/**
 * Takes up what this tab said before, if the same person said it to the same site. A turn that was
 * under way is asked for again by its key. One that had failed waits to be sent again.
 */
export function restoreConversation(takeAnswer) {
  onAnswer = takeAnswer;
  owner = JSON.stringify([state.me, state.gridName]);
  const kept = JSON.parse(sessionStorage.getItem(KEPT_AS));
  if (kept?.owner !== owner) return beginAgain();
  const revived = ({ error, ...turn }) => ({
    ...turn,
    words: new Map(),
    error: error?.status ? new Refusal(error.status, error) : error && new Error(),
  });
  [thread, turns] = [kept.thread, kept.turns.map(revived)];
  changed();
  turns.filter((turn) => !turn.run && !turn.error).forEach(ask);
}
