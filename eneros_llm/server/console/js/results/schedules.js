// Switching schedules, and a planned outage that is worked from its schedule.

import { get, whyNot } from "../api.js";
import { act, commandButton, earth } from "../commands.js";
import { button, h } from "../dom.js";
import { said, t } from "../language.js";
import { linked, prose } from "../links.js";
import { previewOrder } from "../picture/stepper.js";
import { mayAct, state } from "../store.js";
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
function stages({ element, take_out, earths, put_back, starts_now }, crew) {
  const reason = (proposal) => () => proposal.reason;
  const isHeld = [...state.frame.tags, ...state.frame.earths].some(
    (each) => each.element === element || earths.includes(each.element),
  );
  return h(
    "div",
    { class: "row" },
    take_out.changes.length > 0 &&
      button("preview", t("Step through"), () => previewOrder(take_out.changes)),
    mayAct() && [
      commandButton(
        act(take_out, reason(take_out)),
        starts_now ? t("Propose to take it out") : t("Propose to take it out now, before its window"),
      ),
      earths.length > 0 && commandButton(earth(earths, () => crew), t("Propose the earths")),
      commandButton(act(put_back, reason(put_back)), t("Propose to put it back")),
      isHeld &&
        h("span", { class: "soft" }, t("First take off its tags and earths, in the Operate tab.")),
    ],
  );
}

/** Shows a result of `plan_outage`. */
export function showOutage(plan, crew = "") {
  const schedules = plan.schedule ? [plan.schedule] : [];
  showStudy({
    title: () => t("Outage of {id}", { id: plan.element }),
    content: () => [
      h("div", {}, prose(schedules.length ? said(plan, "summary").split("\n")[0] : said(plan, "summary"))),
      schedules.length > 0 && stages(plan, crew),
      schedules.map(listing),
    ],
    lit: devicesOf(schedules),
    revision: null,
  });
}

export async function planOutage(element, crew) {
  const title = () => t("Outage of {id}", { id: element });
  const plan = await study(title, "plan_outage", { element, crew });
  if (plan) showOutage(plan, crew);
}
