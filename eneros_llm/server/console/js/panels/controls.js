// What can be done to the chosen element.

import {
  act, canSend, commandButton, earth, fault, planned, repair, send, tag, unearth, untag,
} from "../commands.js";
import { button, byId, fill, h } from "../dom.js";
import { t } from "../language.js";
import { previewScenario } from "../picture/stepper.js";
import { planOutage } from "../results/schedules.js";
import { ABILITY, mayAct, state, statesOf, update, watch } from "../store.js";
import { elementName, kindOf, quantity, short } from "../wording.js";

/** What can have a fault, an earth or a planned outage. */
const PLANT = ["line", "trafo", "trafo3w", "impedance", "bus", "gen", "sgen", "storage"];
const NOTCHED = ["tap_pos", "step"];
const POWERS = ["p_mw", "q_mvar"];

const changeOf = (id, field, value) => ({
  element: kindOf(id),
  index: Number(id.split(":")[1]),
  field,
  value,
});

const inputOf = (name) => byId("controls").querySelector(`[name=${name}]`);
const typed = (name) => inputOf(name)?.value.trim() ?? "";
const [reason, crew] = [() => typed("reason"), () => typed("crew")];

const field = (label, control) => h("label", {}, h("span", {}, label), control);

const textField = (id, name, label, maxlength, placeholder) =>
  field(
    label,
    h("input", { name, "data-key": `${name} ${id}`, maxlength, placeholder, autocomplete: "off" }),
  );

/** Says beside an input what it lacks. */
function askFor(input, what) {
  input.setCustomValidity(what);
  input.reportValidity();
  input.oninput = input.onblur = () => input.setCustomValidity("");
}

/** A labelled control and its button. `command` makes the command, or nothing, from the control. */
function entry(key, label, control, verb, command) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const made = command(event.target.elements[0]);
    if (!made || !canSend(key)) return;
    if (await send({ ...made, name: key })) {
      byId("controls").querySelector(`[data-key="${key}"]`)?.form.reset();
    }
  };
  control.dataset.key = key;
  return h(
    "form",
    { class: "entry", onsubmit },
    field(label, control),
    h("button", { "data-key": `send ${key}`, "aria-disabled": String(!canSend(key)) }, verb),
  );
}

/**
 * A power is shown and typed as it flows, and sent as the cell that the scaling multiplies.
 * The value that the field was filled with is never sent, as it may be the one just replaced.
 */
function setpoint(id, [name, value], { scaling }) {
  const { name: label, unit } = quantity(name);
  const factor = POWERS.includes(name) ? scaling : 1;
  if (factor === 0) return null;
  const step = NOTCHED.includes(name) ? 1 : "any";
  const command = (input) =>
    input.valueAsNumber === Number(input.defaultValue)
      ? askFor(input, t("Type a new value."))
      : act({ changes: [changeOf(id, name, input.valueAsNumber / factor)] }, reason);
  return entry(
    `${id} ${name}`,
    unit ? `${label}, ${unit}` : label,
    h("input", { type: "number", required: true, step, value: short(value * factor) }),
    t("Propose"),
    command,
  );
}

/** Closes an open point and opens another device on its loop, in parallel where that is safe. */
function transfer(id, devices) {
  const option = (device) => {
    const { name, on } = state.elements.get(device);
    const about = [elementName(device), name, on && elementName(on)];
    return h("option", { value: device }, about.filter(Boolean).join(" · "));
  };
  const first = h("option", { value: "" }, t("Choose a device"));
  return entry(
    `transfer ${id}`,
    t("Move the open point to"),
    h("select", { required: true }, first, devices.map(option)),
    t("Propose"),
    ({ value }) => planned(id, "transfer", { open: value, close: id }, reason),
  );
}

function switching(id, [name, value]) {
  const verbs =
    name === "closed"
      ? [t("Propose to close"), t("Propose to open")]
      : [t("Propose to switch in"), t("Propose to switch out")];
  const command = act({ changes: [changeOf(id, name, !value)] }, reason);
  return commandButton(command, verbs[Number(value)]);
}

/** A branch that has switches is switched by them, in the order that the server works out. */
function bySwitches(id) {
  const own = state.drawing.switches.filter((device) => device.on === id);
  const areOpen = own.map((device) => statesOf(device.id).includes("open"));
  const command = (action) => planned(id, "operate", { elements: [id], action }, reason);
  return [
    areOpen.includes(false) && commandButton(command("open"), t("Propose to switch out")),
    areOpen.includes(true) && commandButton(command("close"), t("Propose to switch in")),
  ];
}

function hanging(id) {
  const name = `tag ${id}`;
  const hang = async () => {
    if (!canSend(name)) return;
    if (!reason()) return askFor(inputOf("reason"), t("A tag needs a reason."));
    if ((await send(tag(id, reason(), crew()))) && state.selected === id) {
      inputOf("reason").value = "";
    }
  };
  return button(name, t("Hang a tag"), hang, { "aria-disabled": String(!canSend(name)) });
}

/** A crew's protection comes off for that crew alone, and only after a second thought. */
function releasing(id, safeguards, command, label) {
  const own = safeguards.filter((each) => each.element === id);
  return [...new Set(own.map((each) => each.crew ?? each.by))].map((holder) => {
    const made = command(id, holder);
    const ask = (confirming) => () => update({ confirming });
    if (state.confirming !== made.name) return button(`ask ${made.name}`, label(holder), ask(made.name));
    return h(
      "div",
      { class: "notice row" },
      h("b", {}, t("Has {crew} reported clear of {id}?", { crew: holder, id: elementName(id) })),
      button(`ask ${made.name}`, t("Not yet"), ask(null)),
      commandButton(made, t("Yes, take it off"), { class: "danger" }),
    );
  });
}

function controls(id, details) {
  const [states, { tags, earths }] = [statesOf(id), state.frame];
  const fields = Object.entries(details.controls);
  const flags = fields.filter(([, value]) => typeof value === "boolean");
  const isAny = (...names) => names.some((name) => states.includes(name));
  const isPlant = PLANT.includes(kindOf(id));
  const row = (...buttons) => h("div", { class: "row" }, buttons);
  return [
    h(
      "div",
      { class: "pair" },
      textField(id, "reason", t("Reason"), 1000, t("For a proposal or a tag")),
      textField(id, "crew", t("Crew"), 100, state.me.name),
    ),
    details.scaling === 0 &&
      h("p", { class: "soft" }, t("Its scaling is 0, so no power flows whatever its setpoint.")),
    fields.filter((each) => !flags.includes(each)).map((each) => setpoint(id, each, details)),
    details.transfers.length > 0 && !isAny("tripped", "faulted") && transfer(id, details.transfers),
    row(
      flags.length ? flags.map((each) => switching(id, each)) : bySwitches(id),
      hanging(id),
      isPlant && isAny("dead", "off") && commandButton(earth([id], crew, reason), t("Propose to earth")),
    ),
    row(
      releasing(id, tags, untag, (holder) => t("Lift the tags of {crew}", { crew: holder })),
      releasing(id, earths, unearth, (holder) => t("Remove the earth of {crew}", { crew: holder })),
    ),
    row(
      isPlant && studies(id),
      isAny("fault", "stuck")
        ? commandButton(repair(id), t("Report repaired"))
        : isPlant && commandButton(fault(id), t("Simulate a fault"), { class: "danger" }),
    ),
  ];
}

const studies = (id) => [
  button(`lose ${id}`, t("Preview its loss"), () => previewScenario({ outages: [id] })),
  button(`outage ${id}`, t("Plan an outage"), () => planOutage(id, crew(), reason())),
];

function render() {
  const { selected: id, details, order } = state;
  const isShown = mayAct() && id && details?.id === id;
  const hint = h("p", { class: "soft" }, t("Go back to live to operate it."));
  fill(byId("controls"), isShown && (order ? hint : controls(id, details)));
}

export function startControls() {
  watch(["selected", "command"], () => update({ confirming: null }));
  watch(["selected", "details", "frame", "confirming", ...ABILITY], render);
}
