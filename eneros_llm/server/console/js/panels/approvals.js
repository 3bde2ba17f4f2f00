// A card for each permit that waits: what was asked, the gate's verdict, and before and after.

import { answer, commandButton } from "../commands.js";
import { button, byId, fill, h, table } from "../dom.js";
import { said, t } from "../language.js";
import { bullets, linked } from "../links.js";
import { stepThrough } from "../picture/stepper.js";
import { ABILITY, mayAct, state, watch } from "../store.js";
import { band, clock, figure, outcomeName } from "../wording.js";

function beforeAndAfter(margins) {
  const row = (name, unit, show) => {
    const [before, after] = [show(margins[0]), show(margins.at(-1))];
    return [`${name}, ${unit}`, before, before === after ? after : h("b", {}, after)];
  };
  return table(
    ["", t("Before"), t("After")],
    [
      row(t("Without supply"), "MW", (each) => figure(each.unserved_mw, 3)),
      row(t("Voltage"), "pu", band),
      row(t("Highest loading"), "%", (each) => figure(each.max_loading_percent, 1)),
    ],
  );
}

function card(permit) {
  const { id, agent, asked, verdict, expires } = permit;
  const entry = (name, ...content) => [h("dt", {}, name), h("dd", {}, content)];
  const { decision, margins } = verdict;
  return h(
    "article",
    { class: "approval", "aria-label": t("Permit {id}", { id }) },
    h("h2", {}, t("{agent} asks for approval", { agent })),
    h("p", { class: "soft" }, t("Permit {id}, valid until {time}", { id, time: clock(expires) })),
    h(
      "dl",
      {},
      entry(
        t("Asked"),
        bullets(said(permit, "actions"), linked, "ol"),
        asked.reason && h("p", { class: "soft" }, linked(said(asked, "reason"))),
      ),
      entry(
        t("The gate"),
        h("b", { class: decision }, outcomeName(decision)),
        bullets(said(permit, "findings")),
      ),
      entry(t("Why ask"), bullets(said(verdict, "approval_reasons"))),
    ),
    margins.length > 0 && beforeAndAfter(margins),
    h(
      "div",
      { class: "row" },
      mayAct() && commandButton(answer(id, true), t("Approve"), { class: "primary" }),
      mayAct() && commandButton(answer(id, false), t("Decline")),
      button(`preview ${id}`, t("Step through"), () => stepThrough("approvals", id)),
    ),
  );
}

export function startApprovals() {
  watch(["approvals", ...ABILITY], () => {
    const count = state.approvals.length;
    const heading = count > 1 && h("p", { class: "flag" }, t("{count} approvals wait", { count }));
    fill(byId("approvals"), heading, state.approvals.map(card));
  });
}
