// All that the page knows. Panels watch the parts that they show.

export const state = {
  language: null,
  /** signed_out, connecting, live or lost. */
  connection: "connecting",
  /** When the server last spoke, and its latest refusal of the page. */
  heardAt: null,
  refusal: null,
  me: null,
  gridName: "",
  drawing: null,
  /** Each drawn element, by id. */
  elements: new Map(),
  /** The grid now. */
  frame: null,
  /** The switching order or the scenario that is being stepped through, if one is. */
  order: null,
  selected: null,
  /** The selected element's readings and controls. */
  details: null,
  labels: "readings",
  /** The name of the command that waits for a second click. */
  confirming: null,
  /** The study in the results tab, how its tables are sorted, and the layer that it has drawn. */
  study: null,
  sortings: {},
  layer: null,
  approvals: [],
  /** Whether an approval of each permit would stand, by its id. */
  standings: {},
  /** The permits whose cards have only just come to where they are, and cannot be answered yet. */
  unsettled: [],
  instructions: [],
  /** The site's own workflows, and the run whose page is open. */
  workflows: null,
  runId: null,
  /** The conversation, and the turn that a model's words have just been added to. */
  turns: [],
  writing: null,
  audit: [],
  agents: null,
  /** The latest command: what it was, and then its run or its error. */
  command: null,
  /** The names of the commands that have had no answer yet. */
  inHand: [],
  /** The panel that each set of tabs shows. */
  side: "operate",
  dock: "alarms",
};

const watchers = [];

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}

/** Calls `react` now, and whenever one of these parts or the language changes. */
export function watch(keys, react) {
  watchers.push({ keys: [...keys, "language"], react });
  react();
}

/** The frame in the picture, which is not the live one while an order is stepped through. */
export const shownFrame = () => state.order?.frames[state.order.at] ?? state.frame;

export const statesOf = (id, frame = shownFrame()) => frame.states[id] ?? [];

export const having = (name, { states }) =>
  Object.keys(states).filter((id) => states[id].includes(name));

const rankings = new WeakMap();

/** The ids of a frame's readings, highest first. */
export function ranked(readings) {
  if (!rankings.has(readings)) {
    rankings.set(
      readings,
      Object.keys(readings).sort((a, b) => readings[b] - readings[a]),
    );
  }
  return rankings.get(readings);
}

export const mayAct = () => state.me.level !== "observer";

/** The parts that decide whether a command can be sent. */
export const ABILITY = ["me", "connection", "inHand", "order", "unsettled"];
