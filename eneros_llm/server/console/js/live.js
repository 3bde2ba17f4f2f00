// Keeps the store in step with the server. The audit's stream says when to look again.

import { events, get, pause } from "./api.js";
import { state, update } from "./store.js";

const KEPT_ENTRIES = 300;
const RECONNECT_MS = 1500;
const HEALTH_MS = 2000;
const ABOUT_PERMITS = ["verdict", "approved", "declined", "lapsed", "ended"];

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
const lookAtAgents = look("agents", "agents", 500);

const unshown = [];
const showEntries = coalesced(() => {
  update({ audit: [...state.audit, ...unshown.splice(0)].slice(-KEPT_ENTRIES) });
}, 200);

function hear(entry) {
  if (entry.revision > state.frame.revision) lookAtFrame();
  if (ABOUT_PERMITS.includes(entry.kind)) lookAtApprovals();
  if (entry.kind === "alarm") lookAtAgents();
  unshown.push(entry);
  showEntries();
}

/** The audit is read first, so that whatever happens during the rest is in the stream. */
async function catchUp() {
  const audit = await get(`audit?last=${KEPT_ENTRIES}`);
  const [me, { name, drawing, frame }, approvals, agents] = await Promise.all(
    ["me", "grid", "cards", "agents"].map(get),
  );
  if (!state.drawing) {
    const all = [drawing.buses, drawing.branches, drawing.switches, drawing.units].flat();
    update({ drawing, elements: new Map(all.map((element) => [element.id, element])) });
  } else if (JSON.stringify(drawing) !== JSON.stringify(state.drawing)) {
    location.reload();
  }
  unshown.length = 0;
  update({ me, gridName: name, frame, approvals, agents, audit });
  return audit.at(-1).seq;
}

/** Runs until the token is refused. `ready` is called once, when there is a grid to show. */
export async function follow(ready) {
  setInterval(() => {
    if (state.connection === "live" && state.agents.supervised) lookAtAgents();
  }, HEALTH_MS);
  addEventListener("offline", () => line.abort());
  while (state.connection !== "signed_out") {
    line = new AbortController();
    try {
      const after = await catchUp();
      for await (const [name, data] of events(`events?after=${after}`, { signal: line.signal })) {
        update({ connection: "live", heardAt: Date.now(), refusal: null });
        ready?.();
        ready = null;
        if (name === "audit") hear(data);
      }
    } catch (error) {
      if (error.status) update({ refusal: error });
      else if (state.connection === "live") console.warn(error);
    }
    if (state.connection !== "signed_out") update({ connection: "lost" });
    await pause(RECONNECT_MS);
  }
}
