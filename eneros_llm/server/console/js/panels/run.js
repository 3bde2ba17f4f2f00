// A run's page: a sheet over the picture, with an address, that follows the run as it goes.

import { Refusal, get, pause, saveFrom, whyNot } from "../api.js";
import { button, byId, fill, h, table } from "../dom.js";
import { listed, said, t } from "../language.js";
import { stepThrough } from "../picture/stepper.js";
import { showSchedulesOf } from "../results/schedules.js";
import { state, update, watch } from "../store.js";
import { clock, outcomeName, workflowName } from "../wording.js";
import { eventLine } from "./run_events.js";

const POLL_MS = { running: 250, awaiting_approval: 1000, instructed: 1000 };
const RETRY_MS = 1500;
const STARTED_MS = 150;
/** A run that has only just begun has had no step here either, so the page waits to say so. */
const ELSEWHERE_MS = 5000;
const COVERED = ["picture", "dock"];

const top = h("div", { class: "run-top" });
const notes = h("div", { class: "run-notes" });
const list = h("ol", { class: "run-events" });
const now = h("div", { class: "run-now", role: "status" });
const usage = h("div", { class: "run-usage" });
const body = h("div", { class: "run-body", tabindex: "0" }, notes, list, now, usage);
const sheet = h("section", { id: "run", hidden: true, "aria-labelledby": "run-name" }, top, body);

/** The run that was shown last. It is kept while the page is closed, so that Back finds it. */
let shown = null;
let opener = null;

const idInAddress = () => /^#run=(\w+)$/.exec(location.hash)?.[1] ?? null;

function goTo(id) {
  if (id === idInAddress()) return;
  history.pushState(null, "", location.pathname + location.search + (id ? `#run=${id}` : ""));
  update({ runId: id });
}

export const openRun = (id) => goTo(id);
export const closeRun = () => goTo(null);

export const runButton = (id, text, attributes) =>
  button(`run ${id}`, text, () => openRun(id), attributes);

/** The id of the run that a command's key begins, or null if `sending` settles with none begun. */
export async function runOf(key, sending) {
  let isOver = false;
  Promise.allSettled([sending]).then(() => (isOver = true));
  for (;;) {
    const wasOver = isOver;
    const { run } = await get(`started/${key}`).catch(() => ({ run: null }));
    if (run || wasOver) return run;
    await pause(STARTED_MS);
  }
}

async function look(run) {
  const page = await get(`runs/${run.id}/page?${new URLSearchParams(run.page?.cursor)}`);
  // The events come first, as an old run's findings have the time of its end.
  run.settled.push(...page.events, ...page.entries);
  if (page.events.length || page.entries.length) run.heardAt = Date.now();
  Object.assign(run, { page, error: null });
}

/** Polls until the run has ended or its page is closed. */
async function follow(run) {
  if (run.isFollowed) return;
  run.isFollowed = true;
  while (run === shown && state.runId) {
    await look(run).catch((error) => (run.error = error));
    if (run === shown) render();
    const isRefused = run.error instanceof Refusal && run.error.status < 429;
    const rest = run.error ? !isRefused && RETRY_MS : POLL_MS[run.page.status];
    if (!rest) break;
    await pause(rest);
  }
  run.isFollowed = false;
}

function heading({ id, page, settled }) {
  const { workflow, status, started } = page ?? {};
  const hasMoved = settled.some(({ kind }) => kind === "executed" || kind === "confirmed");
  const saveReport = () =>
    saveFrom(`runs/${id}/report?language=${state.language}`, `run-${id}.html`).catch((error) => {
      shown.error = error;
      render();
    });
  const by = page && { who: said(page, "started_by"), time: clock(started), id };
  return [
    h(
      "div",
      {},
      h(
        "h2",
        { id: "run-name" },
        page ? workflowName(workflow) : t("Run {id}", { id }),
        " ",
        page &&
          h("span", { class: status }, status === "running" ? t("Under way") : outcomeName(status)),
      ),
      page && h("p", { class: "soft" }, t("Run {id}, started by {who} at {time}", by)),
    ),
    h(
      "div",
      { class: "row" },
      hasMoved && button("step through", t("Step through"), () => stepThrough("runs", id)),
      hasMoved && button("schedule", t("Schedule"), () => (closeRun(), showSchedulesOf(id))),
      page && button("report", t("Save the report"), saveReport),
    ),
    button("close", "×", closeRun, { class: "quiet", "aria-label": t("Close the run's page") }),
  ];
}

function limits({ page, error }) {
  const texts = [
    page?.hidden === "private" &&
      t("A chat's words are only for whoever asked. This is what the audit has of it."),
    page?.hidden === "not_kept" &&
      t("This run's messages, tool calls and drafts are no longer kept. The audit has the rest."),
    page?.left_out > 0 &&
      t("This run is too long to keep whole. Events left out: {count}.", { count: page.left_out }),
  ];
  return [
    error && h("p", { class: "bad", role: "alert" }, whyNot(error)),
    texts.map((text) => text && h("p", {}, text)),
  ];
}

function showApprovals() {
  if (getComputedStyle(sheet).position === "fixed") closeRun();
  byId("approvals").focus();
}

function doing({ page, error, heardAt }) {
  if (!page) return !error && h("p", { class: "working" }, t("Working…"));
  if (page.status === "awaiting_approval") {
    const words = h("b", { class: page.status }, t("It waits for an approval."));
    return h("div", { class: "row" }, words, button("cards", t("Go to its card"), showApprovals));
  }
  if (page.status === "instructed")
    return h("p", {}, t("It waits for people to carry out its order."));
  if (page.status !== "running" || error) return null;
  if (!page.is_here && Date.now() - heardAt > ELSEWHERE_MS) {
    return [
      h(
        "p",
        {},
        t("No step of it is under way in this server. Another process's steps show as each ends."),
      ),
      h("p", { class: "soft" }, t("If that process has died, finish the run with eneros resume.")),
    ];
  }
  const agents = listed(page.working);
  return h("p", { class: "working" }, agents ? t("At work: {agents}", { agents }) : t("Working…"));
}

function tokens({ page }) {
  if (!page?.usage.calls) return null;
  const row = (name, used) => [
    name,
    ...[used.calls, used.input_tokens, used.output_tokens].map((n) => n.toLocaleString("en")),
  ];
  const agents = Object.entries(page.usage.by_agent).map(([name, used]) => row(name, used));
  const all = agents.length !== 1 ? [row(h("b", {}, t("In all")), page.usage)] : [];
  return [
    h("h3", {}, t("Use of models")),
    table([t("Agent"), t("Calls"), t("Tokens read"), t("Tokens written")], [...agents, ...all]),
  ];
}

/** Only the lines that have changed are drawn again, so that the rest can be read and selected. */
function renderEvents(run) {
  const byTime = (a, b) => (a.time > b.time) - (a.time < b.time);
  const events = [...run.settled, ...(run.page?.under_way ?? [])].sort(byTime);
  const lines = new Map();
  events.forEach((event) => {
    const context = { run: run.id, isLive: run.page.under_way.includes(event) };
    const look = JSON.stringify([event, context.isLive, state.language]);
    const line = run.lines.get(event.id) ?? { node: h("li", { "data-kind": event.kind }) };
    if (line.look !== look) fill(line.node, eventLine(event, context, line));
    lines.set(event.id, Object.assign(line, { look }));
  });
  for (const [id, { node }] of run.lines) if (!lines.has(id)) node.remove();
  [...lines.values()].forEach(({ node }, place) => {
    if (list.children[place] !== node) list.insertBefore(node, list.children[place] ?? null);
  });
  run.lines = lines;
}

function render() {
  if (!state.runId) return;
  const wasAtTheEnd = body.scrollHeight - body.scrollTop - body.clientHeight < 40;
  const isFollowing = wasAtTheEnd && (shown.lines.size > 0 || shown.page?.status in POLL_MS);
  fill(top, heading(shown));
  fill(notes, limits(shown));
  renderEvents(shown);
  fill(now, doing(shown));
  fill(usage, tokens(shown));
  if (isFollowing) body.scrollTop = body.scrollHeight;
}

function openOrClose() {
  const [id, wasOpen] = [state.runId, !sheet.hidden];
  const hadFocus = sheet.matches(":focus-within");
  if (wasOpen) shown.scrollTop = body.scrollTop;
  else opener = document.activeElement;
  sheet.hidden = !id;
  for (const part of COVERED) byId(part).inert = Boolean(id);
  if (!id) return hadFocus && (opener?.isConnected ? opener : byId("map")).focus();
  if (shown?.id !== id) {
    shown = { id, settled: [], lines: new Map(), heardAt: Date.now(), scrollTop: 0 };
    list.replaceChildren();
  }
  render();
  body.scrollTop = shown.scrollTop;
  if (!wasOpen) body.focus({ preventScroll: true });
  follow(shown);
}

export function startRun() {
  document.querySelector("main").append(sheet);
  const followAddress = () => update({ runId: idInAddress() });
  addEventListener("popstate", followAddress);
  followAddress();
  watch(["runId"], openOrClose);

  // Whatever is to be seen on the picture takes the sheet off it, and Back brings the sheet again.
  let { order } = state;
  watch(["order"], () => {
    if (state.order && state.order !== order) closeRun();
    ({ order } = state);
  });
  const beforeLinks = ({ target }) =>
    state.elements.has(target.closest("button")?.dataset.key) && closeRun();
  addEventListener("click", beforeLinks, { capture: true });

  const beforeOtherKeys = (event) => {
    if (event.key !== "Escape" || !state.runId || event.target.closest("input, dialog")) return;
    event.stopPropagation();
    closeRun();
  };
  addEventListener("keydown", beforeOtherKeys, { capture: true });
}
