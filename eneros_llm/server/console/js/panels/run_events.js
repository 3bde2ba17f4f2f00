// One line of a run's page: when, who, and what. Only words that have been checked get links.

import { get, whyNot } from "../api.js";
import { fill, h } from "../dom.js";
import { label, said, t } from "../language.js";
import { bullets, linked, prose } from "../links.js";
import { clock, named, outcomeName, stepName } from "../wording.js";

const caseName = named({
  case: label("case"),
  incident: label("incident"),
  lesson: label("lesson"),
  procedure: label("procedure"),
});

const title = (...parts) => h("p", { class: "run-what" }, parts);
const flag = (status) => h("b", { class: status }, outcomeName(status));
const mishap = ({ status }) => ["failed", "rejected", "escalated"].includes(status) && flag(status);
const reasons = (event) => bullets(said(event, "reasons"));
const shownValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function words(event) {
  const text = said(event, "text");
  if (!text) return null;
  if (event.is_checked !== false) return h("div", { class: "answer" }, prose(text));
  return h("p", { class: "unchecked" }, h("b", {}, t("A model's words, not checked:")), text);
}

function fields(event) {
  const value = (each) =>
    typeof each === "boolean" ? h("b", {}, each ? t("Yes") : t("No")) : linked(shownValue(each));
  const rows = Object.entries(event.fields).map(([name, each]) => [
    h("dt", {}, name),
    h("dd", {}, value(each)),
  ]);
  return rows.length > 0 && h("dl", {}, rows);
}

/** It is fetched when it is first opened, and stays as it is while its line is drawn again. */
function result(event, { run }, line) {
  if (!event.result) return null;
  const data = h("pre", { tabindex: "0" }, t("Working…"));
  const ontoggle = () =>
    get(`runs/${run}/results?event=${event.id}`).then(
      ([found]) => fill(data, found ? JSON.stringify(found.result, null, 2) : t("No longer kept.")),
      (error) => fill(data, whyNot(error)),
    );
  line.result ??= h("details", { ontoggle }, h("summary"), data);
  fill(line.result.firstChild, event.is_cut ? t("The result, cut short") : t("The result"));
  return line.result;
}

export const callInWords = (tool, given) =>
  `${tool}(${Object.entries(given)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(", ")})`;

const judged = (event, who) => [
  bullets(said(event, "actions"), linked, "ol"),
  h("p", {}, who, " ", flag(event.status)),
  reasons(event),
];

const outcome = (event, ...more) => [
  words(event),
  fields(event),
  reasons(event),
  result(event, ...more),
];

function round({ round: number, status }) {
  if (status === "again") return t("Round {number} did not pass, and another begins.", { number });
  return status === "success"
    ? t("Round {number} passed.", { number })
    : t("Round {number} did not pass, and was the last.", { number });
}

/** Each gives what stands beside the agent's name. The audit's other entries come in words. */
const CONTENT = {
  asked: (event) => [title(t("Is asked:")), h("p", { class: "request" }, event.text)],
  recalled: ({ cases }) => [
    title(t("Recalls similar cases:")),
    bullets(cases, ({ kind, score, summary }) => [
      summary,
      h(
        "span",
        { class: "soft" },
        ` (${caseName(kind)}, ${t("similarity {score}", { score: score.toFixed(2) })})`,
      ),
    ]),
  ],
  wrote: words,
  called: (event, context, line) => [
    title(
      t("Calls the tool"),
      " ",
      h("code", {}, callInWords(event.name, event.fields)),
      " ",
      mishap(event),
      context.isLive && !event.status && h("span", { class: "working" }, t("Working…")),
    ),
    words(event),
    result(event, context, line),
  ],
  drafted: (event) => [
    title(t("Drafts:")),
    judged(event, t("The gate, in a dry run:")),
    words(event),
  ],
  delegated: (event) => [
    title(
      event.name
        ? t("Sends {agent} the request {name}:", { agent: event.to, name: event.name })
        : t("Gives {agent} a task:", { agent: event.to }),
    ),
    words(event),
    fields(event),
  ],
  replied: (event) => {
    const isTyped = Object.keys(event.fields).length > 0;
    const heading = title(t("Replies to {agent}:", { agent: event.to }), " ", mishap(event));
    return [heading, isTyped ? fields(event) : words(event), reasons(event)];
  },
  handed: ({ to }) => title(t("Hands the request to {agent}.", { agent: to })),
  found: (event, ...more) => [mishap(event), outcome(event, ...more)],
  looped: (event) => h("p", {}, h("b", { class: event.status }, round(event))),
  verdict: (event) => [
    title(
      event.text
        ? t("Proposes, for the reason “{why}”:", { why: said(event, "text") })
        : t("Proposes:"),
    ),
    judged(event, t("The gate:")),
    event.approval_reasons.length > 0 && title(t("It needs approval:")),
    bullets(said(event, "approval_reasons")),
  ],
  ended: (event) => [
    h("p", {}, t("The run has ended:"), " ", flag(event.status)),
    reasons(event),
    event.answer && h("div", { class: "answer run-answer" }, prose(event.answer)),
  ],
};

const NOBODYS = ["looped", "ended"];

/** `line` keeps what must outlast a new drawing of the same event. */
export function eventLine(event, context, line) {
  const agent = NOBODYS.includes(event.kind) ? "" : said(event, "agent");
  const isNamedApart = agent && event.step && event.step.split(".").at(-1) !== event.agent;
  return [
    h("time", { class: "soft", datetime: event.time }, clock(event.time)),
    h(
      "p",
      { class: "run-who" },
      h("b", {}, agent),
      isNamedApart && h("span", { class: "soft" }, stepName(event.step)),
    ),
    h("div", {}, (CONTENT[event.kind] ?? words)(event, context, line)),
  ];
}
