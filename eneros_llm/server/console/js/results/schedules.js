// Switching schedules, and a planned outage that is worked from its schedule.

import { get, whyNot } from "../api.js";
import { act, commandButton, earth } from "../commands.js";
import { button, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked, prose } from "../links.js";
import { previewOrder } from "../picture/stepper.js";
import { mayAct, state, statesOf } from "../store.js";
import { idOf } from "../wording.js";
import { showStudy, study } from "./panel.js";
import { saveCsv, sortable } from "./tables.js";

/** A schedule cannot be sorted, as its order is what keeps people safe. */
function listing(schedule, place) {
  const ways = { remote: t("Remotely"), by_hand: t("By hand") };
  const table = {
    columns: [t("Step"), t("Place"), t("Device"), t("Name"), t("Action"), t("Expected"), t("How")],
    rows: schedule.steps.map((step) => [
      step.number,
      said(step, "place"),
      step.device ?? "",
      step.name,
      said(step, "action"),
      said(step, "expected"),
      ways[step.how] ?? "",
    ]),
  };
  return h(
    "section",
    {},
    h(
      "p",
      { class: "row" },
      h("b", {}, linked(said(schedule, "title"))),
      button(`save ${place}`, t("Save as CSV"), () => saveCsv("schedule", table), { class: "small" }),
    ),
    sortable(place, table),
  );
}

const devicesOf = (schedules) => schedules.flatMap(({ steps }) => steps.map((step) => step.device));

export function showSchedules(schedules) {
  const none = () => h("p", { class: "soft" }, t("This run has no schedule."));
  showStudy({
    title: () => t("Schedule"),
    content: schedules.length ? () => schedules.map(listing) : none,
    lit: devicesOf(schedules),
    revision: null,
  });
}

export const showSchedulesOf = (run) =>
  get(`runs/${run}/schedules`).then(showSchedules, (error) =>
    showStudy({ title: () => t("Schedule"), content: () => h("p", { class: "bad" }, whyNot(error)) }),
  );

/** Each stage goes through the gate, which judges it on the grid as it is then. */
function stages({ element, take_out, earths, put_back, starts_now }, { crew, reason }) {
  const { tags, earths: applied } = state.frame;
  const isTagged = tags.some((tag) => tag.element === element);
  const isEarthed = applied.some((each) => earths.includes(each.element));
  const propose = (proposal, text) =>
    proposal.changes.length > 0 && commandButton(act(proposal, () => reason), text);
  const takeOut = starts_now
    ? t("Propose to take it out")
    : t("Propose to take it out now, before its window");
  const next = isEarthed
    ? t("When the crew is clear, take off its earths and tags in the Operate tab.")
    : !put_back.changes.length && t("It is out already. Return to normal brings it back.");
  return h(
    "div",
    { class: "row" },
    take_out.changes.length > 0 &&
      button("preview", t("Step through"), () => previewOrder(take_out.changes)),
    mayAct() && [
      !isTagged && commandButton(act(take_out, () => reason), takeOut),
      earths.length > 0 &&
        !isEarthed &&
        commandButton(earth(earths, () => crew, () => reason), t("Propose the earths")),
      propose(put_back, t("Propose to put it back")),
      next && h("span", { class: "soft" }, next),
    ],
  );
}

/** Shows a result of `plan_outage`. `job` has the `crew` and the `reason`. */
export function showOutage(plan, job = {}) {
  const schedules = plan.schedule ? [plan.schedule] : [];
  const summary = () => said(plan, "summary");
  showStudy({
    title: () => t("Outage of {id}", { id: plan.element }),
    content: () => [
      h("div", {}, prose(schedules.length ? summary().split("\n")[0] : summary())),
      schedules.length > 0 && stages(plan, job),
      schedules.map(listing),
    ],
    lit: devicesOf(schedules),
    revision: null,
  });
}

const isOff = (id) => statesOf(id, state.frame).some((name) => name === "open" || name === "off");
const keyOf = (element) => `eneros.outage ${state.gridName} ${element}`;

/** The tab keeps a plan while its element is out, since a new one would not know the way back. */
export async function planOutage(element, crew, reason) {
  const kept = JSON.parse(sessionStorage.getItem(keyOf(element)));
  const isMade = ({ value, ...cell }) =>
    typeof value !== "boolean" || isOff(idOf(cell)) !== value;
  const { changes = [] } = kept?.plan.take_out ?? {};
  if (changes.length && changes.every(isMade)) return showOutage(kept.plan, kept.job);
  const title = () => t("Outage of {id}", { id: element });
  const plan = await study(title, "plan_outage", { element, crew });
  if (!plan) return;
  showOutage(plan, { crew, reason });
  sessionStorage.setItem(keyOf(element), JSON.stringify({ plan, job: { crew, reason } }));
}
