// The site's agents and, if this server supervises them, their health.

import { byId, fill, h, table } from "../dom.js";
import { said, t } from "../language.js";
import { linked } from "../links.js";
import { state, watch } from "../store.js";
import { clock, healthName, levelName } from "../wording.js";

const MOST_LISTED = 200;

const hasFailed = ({ health }) => health?.state === "failed";

/** What the agent said, what came of its run, and its error, each with its time, newest first. */
function latest(agent) {
  const { health } = agent;
  const timeOf = (key) => Date.parse(health[`${key}_time`]);
  const keys = ["result", "summary", "last_error"]
    .filter((key) => health[key] && !(key === "result" && health.result === health.last_error))
    .sort((a, b) => timeOf(b) - timeOf(a));
  return keys.map((key, place) => {
    const isTrouble = key === "last_error" && (place === 0 || hasFailed(agent));
    const text = said(health, key);
    return h(
      "p",
      { class: isTrouble ? "bad" : place > 0 && "soft brief", title: text },
      h("time", { datetime: health[`${key}_time`] }, h("b", {}, clock(timeOf(key)))),
      " ",
      linked(text),
    );
  });
}

function supervised(agent) {
  const { state: now, busy, last_heartbeat, steps, restarts, waiting } = agent.health;
  const word = healthName(busy && now === "running" ? "busy" : now);
  const figures = [
    [t("Heartbeat"), clock(last_heartbeat)],
    [t("Steps"), steps],
    [t("Restarts"), restarts],
    [t("Queued"), waiting],
  ].map((pair) => pair.join("\u00a0"));
  return [
    [
      h("b", { title: said(agent, "role") }, agent.name),
      h("p", {}, hasFailed(agent) ? h("b", { class: "bad" }, `⚠\ufe0e ${word}`) : word),
    ],
    [latest(agent), h("small", { class: "soft" }, figures.join(" · "))],
  ];
}

const idle = (agent) => [
  h("b", {}, agent.name),
  levelName(agent.authority),
  agent.priority,
  said(agent, "role"),
];

function render() {
  const { agents, supervised: isSupervised } = state.agents;
  fill(byId("agent-count"), agents.filter(hasFailed).length || "");
  if (state.dock !== "agents") return;
  const listed = agents.toSorted((a, b) => hasFailed(b) - hasFailed(a)).slice(0, MOST_LISTED);
  const more = agents.length - listed.length;
  const hint = t(
    "These agents work only when a workflow or the chat calls them. To keep them running, start eneros serve with --agents.",
  );
  fill(
    byId("agents"),
    isSupervised
      ? table([t("Agent"), t("Latest")], listed.filter((agent) => agent.health).map(supervised))
      : [
          h("p", { class: "soft" }, hint),
          table([t("Agent"), t("Authority"), t("Priority"), t("Role")], listed.map(idle)),
        ],
    more > 0 && h("p", { class: "soft" }, t("and {count} more", { count: more })),
  );
}

export const startAgents = () => watch(["agents", "dock"], render);
