// Signs in, and starts the picture and the panels once there is a grid to show.

import { hasToken, takeTokenFromLink } from "./api.js";
import { byId } from "./dom.js";
import { follow } from "./live.js";
import { startAgents } from "./panels/agents.js";
import { startAlarms } from "./panels/alarms.js";
import { startApprovals } from "./panels/approvals.js";
import { startAudit } from "./panels/audit.js";
import { startChat } from "./panels/chat.js";
import { startControls } from "./panels/controls.js";
import { startHeader } from "./panels/header.js";
import { startInspector } from "./panels/inspector.js";
import { startOutcome } from "./panels/outcome.js";
import { startPlans } from "./panels/plans.js";
import { startRun } from "./panels/run.js";
import { startSession } from "./panels/session.js";
import { startTabs } from "./panels/tabs.js";
import { startLayers } from "./picture/layers.js";
import { startLegend } from "./picture/legend.js";
import { startMap } from "./picture/map.js";
import { startSearch } from "./picture/search.js";
import { startStepper } from "./picture/stepper.js";
import { startResults } from "./results/panel.js";
import { update } from "./store.js";

const PARTS = [
  startTabs, startHeader, startLegend, startSearch, startStepper, startApprovals, startOutcome,
  startInspector, startControls, startChat, startAlarms, startAudit, startAgents, startPlans,
  startResults, startLayers, startRun, startMap,
];

function open() {
  document.querySelector("main").hidden = false;
  byId("figures").hidden = false;
  for (const start of PARTS) start();
}

takeTokenFromLink();
addEventListener("hashchange", () => takeTokenFromLink() && location.reload());
update({ connection: hasToken() ? "connecting" : "signed_out" });
startSession();
if (hasToken()) follow(open);
