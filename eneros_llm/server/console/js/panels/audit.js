// The audit trail: a search of the whole audit, a page of runs at a time, latest first.

import { get, whyNot } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { label, t } from "../language.js";
import { coalesced } from "../live.js";
import { state, update, watch } from "../store.js";
import { elementName } from "../wording.js";
import { auditGroup } from "./audit-group.js";

const REST_MS = 200;

const words = (english) => h("span", { "data-text": english }, t(english));
const field = (name, attributes) => h("input", { name, ...attributes });
const HINT = label("Words, elements, people or ids");

const search = field("search", { type: "search", "data-hint": HINT, autocomplete: "off" });
const [since, until] = ["since", "until"].map((name) => field(name, { type: "datetime-local" }));
const everything = field("everything", { type: "checkbox" });
const span = h(
  "div",
  { class: "row", id: "audit-span", hidden: true },
  h("label", {}, words(label("From this time")), since),
  h("label", {}, words(label("Up to this time")), until),
);
const buttons = h("div", { class: "row audit-buttons" });
const list = h("div", { id: "audit-list", tabindex: 0 });

/** The element whose history is shown, and the entry before which each older page begins. */
let [element, cursors] = [null, []];
/** The server's latest answer, or why there is none. */
let [page, failure] = [null, null];
/** Whether the reader has asked for another page than the one that is shown. */
let isLeaving = true;

function parameters() {
  const instant = ({ value }) => value && new Date(value).toJSON();
  // New runs wait above a reader who has scrolled down, or they would push theirs off the page.
  const held = !isLeaving && list.scrollTop > 0 && page?.groups[0]?.first + 1;
  const given = {
    search: search.value.trim(),
    element,
    since: instant(since),
    until: instant(until),
    everything: everything.checked,
    before: cursors.at(-1) ?? held,
  };
  return new URLSearchParams(Object.entries(given).filter(([, value]) => value)).toString();
}

const look = coalesced(async () => {
  if (state.dock !== "audit") return;
  const asked = parameters();
  const [found, error] = await get(`trail?${asked}`).then(
    (answer) => [answer, null],
    (refusal) => [null, refusal],
  );
  if (asked !== parameters()) {
    look(); // the reader has typed, turned or scrolled meanwhile
    return;
  }
  [page, failure] = [found ?? (isLeaving ? null : page), error];
  render();
  if (isLeaving) list.scrollTop = 0;
  isLeaving = false;
}, REST_MS);

function turnTo(pages) {
  [cursors, isLeaving] = [pages, true];
  list.ariaBusy = "true";
  look();
}

function setElement(id) {
  element = id;
  turnTo([]);
}

function toggleSpan() {
  span.hidden = !span.hidden;
  if (span.hidden && (since.value || until.value)) {
    since.value = until.value = "";
    turnTo([]);
  }
  renderButtons();
}

function renderButtons() {
  const { newer = 0, older = 0, groups = [] } = page ?? {};
  const turn = (key, text, count, pages) =>
    button(key, text, () => count && !isLeaving && turnTo(pages()), {
      "aria-disabled": String(!count),
    });
  const history = element && t("History of {id}", { id: elementName(element) });
  fill(
    buttons,
    button("span", span.hidden ? t("Time span") : t("Any time"), toggleSpan),
    element &&
      button("element", `${history} ×`, () => setElement(null), {
        class: "primary",
        title: t("Show all elements"),
      }),
    h(
      "span",
      { class: "soft", id: "audit-count", role: "status" },
      groups.length > 0 &&
        t("{first}–{last} of {count}", {
          first: newer + 1,
          last: newer + groups.length,
          count: newer + groups.length + older,
        }),
    ),
    h(
      "div",
      { class: "group" },
      turn("newer", t("Newer"), newer, () => cursors.slice(0, -1)),
      turn("older", t("Older"), older, () => [...cursors, page.groups.at(-1).first]),
    ),
  );
}

function showEverything() {
  everything.checked = true;
  turnTo([]);
}

/** Draws the page, and leaves the run that is being read where it is on the screen. */
function render() {
  const top = list.getBoundingClientRect().top;
  const read = [...list.children].find((node) => node.getBoundingClientRect().bottom > top);
  const was = list.scrollTop > 0 && read?.id && read.getBoundingClientRect().top;
  fill(
    list,
    failure && h("p", { class: "bad", role: "alert" }, whyNot(failure)),
    page?.groups.map((group) => auditGroup(group, everything.checked)),
    page?.groups.length === 0 && h("p", { class: "soft" }, t("Nothing matches.")),
    page?.routine > 0 &&
      page.older === 0 &&
      h(
        "p",
        { class: "soft" },
        t("Left out as routine: {count}", { count: page.routine }),
        button("routine", t("Show"), showEverything, { class: "small" }),
      ),
  );
  if (was && byId(read.id)) list.scrollTop += byId(read.id).getBoundingClientRect().top - was;
  list.ariaBusy = "false";
  renderButtons();
}

export function startAudit() {
  const onsubmit = (event) => {
    event.preventDefault();
    turnTo([]);
  };
  search.placeholder = search.ariaLabel = t(HINT);
  const routine = label("Also chat turns that proposed nothing, time steps and estimates");
  const all = h("label", {}, everything, words(label("Everything")));
  const form = h("form", { class: "row", role: "search", onsubmit }, search, all, buttons);
  byId("audit").append(form, span, list);
  form.oninput = span.oninput = () => turnTo([]);
  list.onscroll = () => list.scrollTop === 0 && page?.newer > 0 && cursors.length === 0 && look();
  watch(["audit", "dock"], look);
  watch(["approvals"], () => {
    all.title = t(routine);
    render();
  });
}

/** Opens the trail on all that was done to an element, or to its switches. */
export function showHistory(id) {
  search.value = since.value = until.value = "";
  update({ dock: "audit" });
  setElement(id);
  list.focus();
}
