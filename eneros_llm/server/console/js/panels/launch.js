// A form that starts one of the site's own workflows or teams, and then opens the run's page.

import { get, newKey, whyNot } from "../api.js";
import { canSend, run, send } from "../commands.js";
import { button, fill, h } from "../dom.js";
import { listed, said, t } from "../language.js";
import { state, update } from "../store.js";
import { openRun, runOf } from "./run.js";
import { inputFields, readInput } from "./schema_form.js";

const dialog = h("dialog", { id: "launch", "aria-labelledby": "launch-name" });

let asking = null;

/** They never change while a server runs, so they are asked for only until they have come. */
function lookAtWorkflows() {
  asking ??= get("workflows").then(
    (workflows) => update({ workflows }),
    () => (asking = null),
  );
}

async function start(workflow, form, problem) {
  const command = { ...run(workflow.name), key: newKey() };
  if (!canSend(command.name)) {
    const isBusy = state.inHand.includes(command.name);
    const notLive = t("Nothing can be started until the picture is live.");
    return fill(problem, isBusy ? t("It is under way already.") : notLive);
  }
  const input = readInput(workflow.input, form);
  if (!input) return;
  fill(problem);
  const sending = send({ ...command, body: { ...command.body, input } });
  const id = await runOf(command.key, sending);
  if (!id) return fill(problem, whyNot(state.command?.error));
  if (!dialog.open) return;
  dialog.close();
  openRun(id);
}

function open() {
  const inputs = h("div", { class: "launch-inputs" });
  const problem = h("p", { class: "bad", role: "alert" });
  const names = state.workflows.map(({ name }) => h("option", { value: name }, name));
  const choice = h("select", { onchange: showInputs }, names);
  const chosen = () => state.workflows[choice.selectedIndex];
  function showInputs() {
    const { steps, input } = chosen();
    fill(problem);
    inputs.replaceChildren(
      h("p", {}, said(chosen(), "description")),
      h("p", { class: "soft" }, t("Steps: {steps}", { steps: listed(steps) })),
      ...inputFields(input),
    );
  }
  const onsubmit = (event) => {
    event.preventDefault();
    start(chosen(), event.target, problem);
  };
  dialog.replaceChildren(
    h(
      "form",
      { onsubmit },
      h("h2", { id: "launch-name" }, t("Start a workflow or a team")),
      h("label", {}, t("Workflow"), choice),
      inputs,
      problem,
      h(
        "div",
        { class: "row" },
        h("button", { class: "primary" }, t("Start")),
        button("cancel", t("Cancel"), () => dialog.close()),
      ),
    ),
  );
  showInputs();
  document.body.append(dialog);
  dialog.showModal();
}

/** There is none if the site has no workflows of its own, so its caller watches `workflows`. */
export function launchButton() {
  lookAtWorkflows();
  if (!state.workflows?.length) return null;
  return button("launch", t("Start…"), open, { "aria-haspopup": "dialog" });
}
