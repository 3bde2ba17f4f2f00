// The grid at a glance, and the workflows that can be started.

import { commandButton, run } from "../commands.js";
import { byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { ABILITY, having, mayAct, shownFrame, state, watch } from "../store.js";
import { band, dated, figure, workflowName } from "../wording.js";
import { launchButton } from "./launch.js";

const BUILT_IN = ["fdir", "recover", "operations"];

function figures() {
  const frame = shownFrame();
  const { margins, violations, failure, time } = frame;
  const breaks = (rule) => violations.some((found) => found.rule === rule);
  const isUnrated = margins.max_loading_percent === null && margins.min_vm_pu !== null;
  const loading = isUnrated ? t("Unrated") : figure(margins.max_loading_percent, 1, "%");
  const item = (name, value, isBad) =>
    h(
      "div",
      { class: isBad ? "bad" : null },
      h("dt", {}, name),
      h("dd", {}, isBad && "⚠\ufe0e ", value),
    );
  const plant = time && dated(time);
  fill(byId("grid-name"), state.gridName);
  fill(
    byId("figures"),
    item(t("Without supply"), figure(margins.unserved_mw, 3, "MW"), margins.unserved_mw > 0),
    item(t("Voltage"), band(margins, "pu"), breaks("voltage")),
    item(t("Highest loading"), loading, breaks("loading")),
    item(t("Broken limits"), failure ? "–" : `${violations.length}`, violations.length > 0),
    time && item(`${t("Plant time")}, ${plant.zone}`, `${plant.date} ${plant.minute}`),
  );
  byId("unsolved").hidden = !failure;
  fill(
    byId("unsolved"),
    failure && h("b", {}, t("No readings: {why}.", { why: said(frame, "failure") })),
    ` ${t("Switch positions and dead areas still hold.")}`,
  );
}

function workflows() {
  const { frame } = state;
  const isCutOff = having("tripped", frame).length > 0 && frame.margins.unserved_mw > 0;
  const isDue = { fdir: isCutOff && !state.approvals.length };
  const start = (name) =>
    commandButton(run(name), workflowName(name), { class: isDue[name] ? "primary" : null });
  const notice = h("span", { class: "flag" }, t("Observer: you can look, and not act"));
  fill(byId("workflows"), mayAct() ? [BUILT_IN.map(start), launchButton()] : notice);
}

export function startHeader() {
  watch(["frame", "order", "gridName"], figures);
  watch(["frame", "approvals", "workflows", ...ABILITY], workflows);
  watch(["approvals", "gridName"], () => {
    const waiting = state.approvals.length;
    document.title = `${waiting ? `(${waiting}) ` : ""}${state.gridName} · EnerOS`;
  });
}
