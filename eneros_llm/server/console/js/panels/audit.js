// The latest entries of the audit, newest first.

import { button, byId, fill, h, table } from "../dom.js";
import { said, t } from "../language.js";
import { linked } from "../links.js";
import { stepThrough } from "../picture/stepper.js";
import { state, update, watch } from "../store.js";
import { clock } from "../wording.js";

function render() {
  if (state.dock !== "audit") return;
  const moved = new Set(
    state.audit.filter(({ kind }) => kind === "executed").map(({ run }) => run),
  );
  const row = ({ seq, time, kind, run, ...entry }) => [
    h("span", { class: "soft" }, `${seq}`),
    clock(time),
    said(entry, "actor"),
    [
      linked(said(entry, "text")),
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

export const showHistory = () => update({ dock: "audit" });
