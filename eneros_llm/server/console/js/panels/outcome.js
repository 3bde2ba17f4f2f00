// What became of the latest command.

import { Refusal } from "../api.js";
import { act, commandButton, run } from "../commands.js";
import { hasTurnOf } from "../conversation.js";
import { button, byId, fill, h } from "../dom.js";
import { listed, said, t } from "../language.js";
import { bullets, linked, prose } from "../links.js";
import { stepThrough } from "../picture/stepper.js";
import { showSchedulesOf } from "../results/schedules.js";
import { ABILITY, having, state, update, watch } from "../store.js";
import { few, outcomeName, stepName, workflowName } from "../wording.js";
import { runButton } from "./run.js";

const MOST_STEPS_LISTED = 12;

export const needsAnOutage = ({ status, verdicts }) =>
  status === "rejected" && verdicts.at(-1)?.violations.some(({ rule }) => rule === "supply");

/** A limit may be traded off only on a grid that is already in trouble. */
function mayTradeOff({ status, verdicts }) {
  const { frame } = state;
  const isInTrouble = frame.violations.length > 0 || frame.margins.unserved_mw > 0;
  const rules = status === "rejected" ? (verdicts.at(-1)?.violations ?? []) : [];
  return (
    (isInTrouble || having("off_normal", frame).length > 0) &&
    rules.some(({ rule }) => rule === "voltage" || rule === "loading")
  );
}

/** The card says why a run waits, and the verdict why it was rejected. */
function reasons(result, words) {
  const { status, verdicts } = result;
  if (status === "awaiting_approval" || status === "instructed") return [];
  const isTheGates = status === "rejected" && verdicts.at(-1)?.decision === "rejected";
  return isTheGates && words ? said(words, "findings") : said(result, "reasons");
}

/** What came of an answer that did not lead to its steps. */
function ofAnswer({ verdicts }, { permit: id, body }) {
  if (!id) return null;
  if (!body.approve) return h("p", { class: "notice" }, t("You declined permit {id}.", { id }));
  const lapse = verdicts.find(({ lapsed }) => lapsed?.includes(id));
  const words = lapse && [h("b", {}, t("Not carried out:")), " ", linked(said(lapse, "lapsed"))];
  return words && h("p", { class: "notice" }, words);
}

export const replayButton = ({ id, steps }) =>
  steps.length > 0 && button(`replay ${id}`, t("Step through"), () => stepThrough("runs", id));

function ofRun(result, command) {
  const [{ id, workflow, status, reports, steps }, { body, words }] = [result, command];
  const done = words ? [...said(words, "done"), ...said(words, "recorded")] : [];
  const more = done.length - MOST_STEPS_LISTED;
  const found = Object.entries(reports).filter(([, report]) => report.summary);
  const declare = (what, text) =>
    body.workflow === "act" && !body.input[what] && commandButton(act({ ...body.input, [what]: true }), text);
  const hasSchedule = steps.length > 0 || Object.values(reports).some((report) => report.schedule);
  const isDeclined = status === "rejected" && body.approve === false;
  const isIdle = status === "completed" && words && !words.done.length && !words.recorded.length;
  return [
    ofAnswer(result, command),
    h(
      "p",
      {},
      h("b", { class: status }, isDeclined ? t("Declined") : outcomeName(status)),
      isIdle && ` · ${t("Nothing was operated.")}`,
    ),
    bullets(reasons(result, words)),
    done.length > 0 && h("h3", {}, t("Carried out")),
    bullets(done.slice(0, MOST_STEPS_LISTED), linked, "ol"),
    more > 0 && h("p", { class: "soft" }, t("and {count} more", { count: more })),
    workflow !== "act" &&
      found.length > 0 &&
      h(
        "details",
        { open: status !== "awaiting_approval" },
        h("summary", {}, t("What the agents found")),
        found.map(([step, report]) =>
          h("div", { class: "finding" }, h("b", {}, stepName(step)), prose(said(report, "summary"))),
        ),
      ),
    h(
      "div",
      { class: "row" },
      replayButton(result),
      hasSchedule && button(`schedule ${id}`, t("Schedule"), () => showSchedulesOf(id)),
      needsAnOutage(result) && declare("allow_outage", t("Declare the outage")),
      mayTradeOff(result) && declare("allow_tradeoff", t("Ask for a trade-off")),
      runButton(id, t("Details"), { class: "link" }),
    ),
  ];
}

function ofTrip({ tripped }) {
  if (!tripped.length) return h("p", {}, t("Nothing tripped."));
  const heal = { ...run("fdir"), name: "heal" };
  const latest = state.audit.findLast(
    ({ kind, detail }) => kind === "scenario" || detail.workflow === "fdir",
  );
  return [
    h("p", {}, linked(t("Protection opened {ids}.", { ids: listed(tripped) }))),
    latest?.kind === "started"
      ? h("p", {}, t("{who} has started the self-healing.", { who: latest.actor }))
      : h(
          "div",
          { class: "row" },
          commandButton(heal, t("Isolate and restore"), { class: "primary" }),
        ),
  ];
}

function ofError(command) {
  if (command.error instanceof Refusal)
    return h("p", { class: "bad" }, linked(said(command.error, "detail")));
  if (!command.key) return h("p", { class: "bad" }, t("No answer came."));
  return [
    h("p", { class: "bad" }, t("No answer came, so it may or may not have been carried out.")),
    h("p", {}, t("Sending it again is safe: the server carries it out only once.")),
    h(
      "div",
      { class: "row" },
      commandButton(command, t("Send again"), { "data-key": command.key }),
    ),
  ];
}

function told(command) {
  const { result, error } = command;
  if (error) return ofError(command);
  if (!result) return h("p", { class: "working" }, t("Working…"));
  if (result.workflow) return ofRun(result, command);
  if (result.warning) return h("p", { class: "bad" }, linked(said(result, "warning")));
  return result.tripped ? ofTrip(result) : h("p", {}, h("b", {}, outcomeName("completed")));
}

/** An answer to an approval gives the whole of its run. A command is called what it asked for. */
function titleOf({ title, result, permit, words }) {
  if (result?.workflow && permit) return workflowName(result.workflow);
  const isWorded = result?.workflow === "act" && words?.actions.length > 0;
  return isWorded ? few(said(words, "actions")) : title();
}

/** "Awaiting approval" stops being true once someone else has answered. */
function isOvertaken({ result }) {
  const id = result?.pending?.id;
  return id && state.audit.some(({ kind, detail }) => kind !== "verdict" && detail.permit === id);
}

export function startOutcome() {
  const dismiss = () => update({ command: null });
  watch(["command", "audit", ...ABILITY], () => {
    const { command } = state;
    const close = button("dismiss", "×", dismiss, { class: "quiet", "aria-label": t("Dismiss") });
    const isShown = command && !isOvertaken(command);
    const heading = () => h("h2", {}, h("span", {}, linked(titleOf(command))), close);
    fill(byId("outcome"), isShown && [heading(), told(command)]);
  });
  // This chat's own result shows in the chat. All else, and above all a refusal, must not go unseen.
  watch(["command"], () => {
    const { result, error } = state.command ?? {};
    if (error || (result && !hasTurnOf(result.id))) update({ side: "operate" });
    byId("operate").scrollTop = 0;
    // On a phone it lies below the picture. A card that has come instead lies above it.
    if (error || result) byId(result?.pending ? "approvals" : "outcome").scrollIntoView({ block: "nearest" });
  });
}
