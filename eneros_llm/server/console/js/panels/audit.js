// The latest entries of the audit, newest first.

import { button, byId, fill, h, table } from "../dom.js";
import { isChinese, t } from "../language.js";
import { linked } from "../links.js";
import { stepThrough } from "../picture/stepper.js";
import { state, watch } from "../store.js";
import {
  actions,
  changesOf,
  clock,
  few,
  outcomeName,
  sentence,
  workflowName,
} from "../wording.js";

/** The server words an entry in English. These word it from its detail, for Chinese. */
const WORDED = {
  opened: ({ grid }) => t("Opened the grid {grid}", { grid }),
  started: ({ workflow }) => t("Started {what}", { what: workflowName(workflow) }),
  scenario: ({ scenario: { fault } }) => fault && t("Simulated a fault on {id}", { id: fault }),
  verdict: ({ asked, verdict }) =>
    t("Asked to {what}: {verdict}", {
      what: few(actions(asked, verdict)),
      verdict: outcomeName(verdict.decision),
    }),
  approved: ({ permit }) => t("Approve permit {id}", { id: permit }),
  declined: ({ permit }) => t("Decline permit {id}", { id: permit }),
  lapsed: ({ permit, why }) => t("Permit {id} lapsed: {why}", { id: permit, why: sentence(why) }),
  executed: (made) => t("Executed: {what}", { what: few(changesOf(made)) }),
  stuck: ({ device }) => t("{a} did not move", { a: device }),
  tagged: ({ tags }) => t("Tag {id}", { id: few(tags.map((tag) => tag.element)) }),
  untagged: ({ element }) => t("Lift the tags on {id}", { id: element }),
  repaired: ({ element }) => t("Repair {id}", { id: element }),
  measured: ({ at }) => t("Replayed the loads and the weather of {time}", { time: at }),
  exhausted: ({ stores }) => t("{what} ran empty or full, and stopped", { what: few(stores) }),
  ended: ({ status }) => t("Ended: {status}", { status: outcomeName(status) }),
};

function render() {
  if (state.dock !== "audit") return;
  const moved = new Set(
    state.audit.filter(({ kind }) => kind === "executed").map(({ run }) => run),
  );
  const row = ({ seq, time, actor, kind, detail, text, run }) => [
    h("span", { class: "soft" }, `${seq}`),
    clock(time),
    actor,
    [
      linked((isChinese() && WORDED[kind]?.(detail)) || text),
      kind === "ended" &&
        moved.has(run) &&
        button(`run ${run}`, t("Step through"), () => stepThrough("runs", run), { class: "small" }),
    ],
  ];
  fill(
    byId("audit"),
    table([t("Entry"), t("Time"), t("By"), t("What")], state.audit.toReversed().map(row)),
  );
}

export const startAudit = () => watch(["audit", "dock"], render);
