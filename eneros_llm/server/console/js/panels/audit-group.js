// One run in the audit trail: who asked and why, and then each proposal with what came of it.

import { button, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked } from "../links.js";
import { stepThrough } from "../picture/stepper.js";
import { state } from "../store.js";
import { clock, outcomeName, workflowName } from "../wording.js";
import { runButton } from "./run.js";

const SMALL = { class: "small" };

const fact = (text, attributes = {}) => text && h("span", attributes, text);
const why = (reason) => fact(linked(t("Reason: “{reason}”", { reason })));

const entryRow = (entry) =>
  h(
    "p",
    { class: "audit-entry" },
    h("time", { class: "soft", datetime: entry.time }, clock(entry.time)),
    h("span", { class: "audit-text" }, linked(said(entry, "text"))),
    h("span", { class: "soft" }, `${said(entry, "actor")} · #${entry.seq}`),
  );

function outcome({ status, sections }) {
  const waits = state.approvals.some(({ id }) => sections.some(({ permit }) => permit === id));
  const code = status ?? (waits && "awaiting_approval");
  return code ? fact(outcomeName(code), { class: code }) : fact(t("Under way"));
}

function heading(group) {
  const { run, asked_by: name } = group;
  const approver = said(group, "start_approved_by");
  return h(
    "div",
    { class: "audit-heading" },
    h("time", { datetime: group.time }, clock(group.time)),
    h(
      "p",
      { class: "audit-facts" },
      group.workflow && h("b", {}, workflowName(group.workflow)),
      fact(
        group.asker_is_agent
          ? t("Asked by the agent {name}", { name })
          : t("Asked by {name}", { name }),
      ),
      group.reason && why(said(group, "reason")),
      approver && fact(t("Start approved by {name}", { name: approver })),
      outcome(group),
    ),
    h(
      "span",
      {},
      group.has_steps &&
        button(`steps ${run}`, t("Step through"), () => stepThrough("runs", run), SMALL),
      group.parent && runButton(group.parent, t("Its chat turn"), SMALL),
      runButton(run, t("Show the run"), { ...SMALL, title: run }),
    ),
  );
}

function proposal(section, group) {
  const { agent, permit, reason } = section;
  const [approver, decliner] = ["approved_by", "declined_by"].map((key) => said(section, key));
  return h(
    "p",
    { class: "audit-facts audit-proposal" },
    fact(agent ? t("Through the agent {agent}", { agent }) : t("By direct command")),
    reason && reason !== group.reason && why(said(section, "reason")),
    !reason && !group.reason && fact(t("No reason was given")),
    approver && fact(t("Approved by {name}", { name: approver })),
    decliner && fact(t("Declined by {name}", { name: decliner }), { class: "bad" }),
    permit && fact(t("Permit {id}", { id: permit }), { class: "soft" }),
  );
}

/** Unless `isWhole`, an entry is left out if the headings say all that it does. */
export const auditGroup = (group, isWhole) =>
  h(
    "article",
    { id: `audit-${group.first}` },
    group.run && heading(group),
    group.sections.map((section) => [
      section.is_proposal && proposal(section, group),
      section.entries.filter((entry) => isWhole || !entry.is_implied).map(entryRow),
    ]),
  );
