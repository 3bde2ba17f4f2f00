// What an operator can do. Each command has one key, however often it has to be sent.

import { callTool, get, newKey, persistently, request } from "./api.js";
import { button } from "./dom.js";
import { t } from "./language.js";
import { mayAct, state, update } from "./store.js";
import { few, idOf, workflowName } from "./wording.js";

/** If they do not come, the command still has its answer. */
const wordsOf = ({ id }) => get(`runs/${id}/words`).catch(() => null);

/**
 * `title` is a function, so that it follows the language. `name` is its button's. `prepare` gives
 * the body, where that is known only when it is sent. It resolves to whether the server took it.
 */
export async function send(command) {
  const { name, path, method = "POST", key = newKey() } = command;
  const sent = { ...command, result: undefined, words: undefined, error: undefined };
  update({ command: { ...sent }, inHand: [...state.inHand, name] });
  try {
    sent.body ??= await command.prepare?.();
    sent.key = key;
    sent.result = await persistently(() => request(path, { method, body: sent.body, key }));
    sent.words = sent.result.workflow && (await wordsOf(sent.result));
  } catch (error) {
    sent.error = error;
  }
  update({ command: sent, inHand: state.inHand.filter((each) => each !== name) });
  return !sent.error;
}

/** While the picture is not the live one, only the permit that it previews can be answered. */
export const canSend = (name, permit) =>
  mayAct() &&
  state.connection === "live" &&
  !state.inHand.includes(name) &&
  !state.unsettled.includes(permit) &&
  (!state.order || state.order.id === permit);

/**
 * A button that acts. The second click of a double click is dropped, as another button may have
 * come under the pointer. `aria-disabled` keeps the focus, which `disabled` would lose.
 */
export function commandButton(command, text, attributes = {}) {
  const isOn = () => canSend(command.name, command.permit);
  const onclick = ({ detail }) => detail < 2 && isOn() && send(command);
  return button(command.name, text, onclick, { "aria-disabled": String(!isOn()), ...attributes });
}

export const run = (workflow) => ({
  name: workflow,
  title: () => workflowName(workflow),
  path: "runs",
  body: { workflow },
});

const titled = (ids) => () => t("Command for {ids}", { ids: few([...new Set(ids)]) });

/** `proposal` has `changes`, and perhaps `tags`, `earths`, a `reason` and what it declares. */
function actBody(proposal, reason) {
  const { changes = [], tags, earths, allow_outage, allow_tradeoff } = proposal;
  const input = { changes, tags, earths, allow_outage, allow_tradeoff };
  return { workflow: "act", input: { ...input, reason: reason?.() || proposal.reason } };
}

/** `reason` is a function, which is called when the command is sent. */
export function act(proposal, reason) {
  const { changes = [], tags = [], earths = [], allow_outage, allow_tradeoff } = proposal;
  const asked = changes.map((each) => `${idOf(each)} ${each.field} ${each.value}`);
  const guarded = [...tags, ...earths].map((each) => each.element);
  return {
    name: `act ${[...asked, ...guarded, allow_outage, allow_tradeoff]}`,
    title: titled([...changes.map(idOf), ...guarded]),
    path: "runs",
    prepare: () => actBody(proposal, reason),
  };
}

/** A command whose changes one of the server's planners works out. */
export const planned = (id, tool, given, reason) => ({
  name: `${tool} ${JSON.stringify(given)}`,
  title: titled([id]),
  path: "runs",
  prepare: async () => actBody((await callTool(tool, given)).proposal, reason),
});

export const answer = (id, approve) => ({
  name: `${approve ? "approve" : "decline"} ${id}`,
  title: () => (approve ? t("Approve permit {id}", { id }) : t("Decline permit {id}", { id })),
  path: `approvals/${id}`,
  body: { approve },
  permit: id,
});

export const fault = (id) => ({
  name: `fault ${id}`,
  title: () => t("Fault on {id}", { id }),
  path: "faults",
  body: { element: id },
});

export const repair = (id) => ({
  name: `repair ${id}`,
  title: () => t("Repair {id}", { id }),
  path: "repairs",
  body: { elements: [id] },
});

export const tag = (id, reason, crew) => ({
  name: `tag ${id}`,
  title: () => t("Tag {id}", { id }),
  path: "tags",
  body: { element: id, reason, crew },
});

export const untag = (id, crew) => ({
  name: `untag ${id} ${crew}`,
  title: () => t("Lift the tags of {crew} on {id}", { id, crew }),
  path: `tags/${id}?${new URLSearchParams({ crew })}`,
  method: "DELETE",
});

/** `crew` is a function, as `reason` is. By default the earths are held by whoever applies them. */
export function earth(ids, crew, reason) {
  const earths = () => ids.map((element) => ({ element, crew: crew() || state.me.name }));
  return {
    name: `earth ${ids}`,
    title: () => t("Earth {id}", { id: few(ids) }),
    path: "runs",
    prepare: () => actBody({ earths: earths() }, reason),
  };
}

export const unearth = (id, crew) => ({
  name: `unearth ${id} ${crew}`,
  title: () => t("Remove the earth of {crew} from {id}", { id, crew }),
  path: `earths/${id}?${new URLSearchParams({ crew })}`,
  method: "DELETE",
});
