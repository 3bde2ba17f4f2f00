// Keeps the store in step with the server. The audit's new entries say when to look again.
// They are polled for, since a browser allows only six open connections for all of its tabs.

import { get, pause } from "./api.js";
import { state, update, watch } from "./store.js";

const KEPT_ENTRIES = 300;
const POLL_MS = 400;
const RECONNECT_MS = 1500;
const HEALTH_MS = 2000;
/** With no answer for this long, the connection counts as lost. */
const PATIENCE_MS = 15_000;
const ABOUT_PERMITS = [
  "verdict", "approved", "declined", "lapsed", "ended", "instructed", "confirmed",
];

/** One call at a time, and one more after it if anything asked meanwhile. */
export function coalesced(work, restMs = 0) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
        await pause(restMs);
      }
    } finally {
      isRunning = false;
    }
  };
}

let line = new AbortController();

/** If a look fails the page is out of date, so the line is dropped and the page says so. */
const look = (part, path, restMs) =>
  coalesced(
    () =>
      get(path).then(
        (found) => update({ [part]: found }),
        () => line.abort(),
      ),
    restMs,
  );

const lookAtFrame = look("frame", "grid/frame", 100);
const lookAtApprovals = look("approvals", "cards", 50);
const lookAtInstructions = look("instructions", "instructions", 50);
const lookAtAgents = look("agents", "agents", 500);

function hear(entries) {
  const has = (...kinds) => entries.some(({ kind }) => kinds.includes(kind));
  if (entries.at(-1).revision > state.frame.revision) lookAtFrame();
  if (has(...ABOUT_PERMITS)) lookAtApprovals();
  if (has("instructed") || (state.instructions.length && has(...ABOUT_PERMITS))) {
    lookAtInstructions();
  }
  // Any entry may end an alarm that stands.
  if (has("alarm") || state.agents.standing.length) lookAtAgents();
  update({ audit: [...state.audit, ...entries].slice(-KEPT_ENTRIES) });
}

/** The audit is read first, so that whatever happens during the rest is among its next entries. */
async function catchUp() {
  const audit = await get(`audit?last=${KEPT_ENTRIES}`);
  const [me, { name, drawing, frame }, approvals, instructions, agents] = await Promise.all(
    ["me", "grid", "cards", "instructions", "agents"].map((path) => get(path)),
  );
  if (!state.drawing) {
    const all = [drawing.buses, drawing.branches, drawing.switches, drawing.units].flat();
    update({ drawing, elements: new Map(all.map((element) => [element.id, element])) });
  } else if (JSON.stringify(drawing) !== JSON.stringify(state.drawing)) {
    location.reload();
  }
  update({ me, gridName: name, frame, approvals, instructions, agents, audit });
}

/** The last entry comes again. If it differs, another site now answers at this address. */
async function poll() {
  const last = state.audit.at(-1);
  const signal = AbortSignal.any([line.signal, AbortSignal.timeout(PATIENCE_MS)]);
  const [same, ...entries] = await get(`audit?after=${last.seq - 1}`, signal);
  if (same?.hash !== last.hash) throw new Error("The audit has begun again.");
  if (entries.length) hear(entries);
}

/** Runs until the token is refused. `ready` is called once, when there is a grid to show. */
export async function follow(ready) {
  setInterval(() => {
    if (state.connection === "live" && state.agents.supervised) lookAtAgents();
  }, HEALTH_MS);
  addEventListener("offline", () => line.abort());
  let wake;
  watch(["inHand"], () => wake?.());
  while (state.connection !== "signed_out") {
    line = new AbortController();
    try {
      await catchUp();
      while (state.connection !== "signed_out") {
        update({ connection: "live", heardAt: Date.now(), refusal: null });
        ready?.();
        ready = null;
        await Promise.race([pause(POLL_MS), new Promise((done) => (wake = done))]);
        await poll();
      }
    } catch (error) {
      if (error.status) update({ refusal: error });
      else if (state.connection === "live") console.warn(error);
    }
    if (state.connection !== "signed_out") update({ connection: "lost" });
    await pause(RECONNECT_MS);
  }
}
