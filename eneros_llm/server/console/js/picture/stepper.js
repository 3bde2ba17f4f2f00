// Steps through what is not live on the picture: a run as it was, or a permit, an order or a
// scenario as it would be.

import { get, post } from "../api.js";
import { button, byId, fill, h } from "../dom.js";
import { said, t } from "../language.js";
import { mayAct, state, update, watch } from "../store.js";
import { clock } from "../wording.js";

let latestRequest = 0;
let opener = null;

/** Frames come a page at a time, as a long order on a large grid has megabytes of them. */
async function goTo(order, at) {
  const request = ++latestRequest;
  if (!order.frames[at]) {
    try {
      const page = await order.load(at);
      page.frames.forEach((frame, place) => (order.frames[page.first + place] = frame));
      order = { ...order, ...page, frames: order.frames };
    } catch (error) {
      update({ command: { title: () => t("Step through"), error }, side: "operate" });
      return;
    }
  }
  if (request === latestRequest) update({ order: { ...order, at } });
}

async function begin(order, at = 0, takesFocus = true) {
  opener = document.activeElement;
  await goTo({ ...order, frames: [], liveRevision: state.frame.revision }, at);
  if (!takesFocus) return;
  byId("stepper").querySelector("[data-key=next]")?.focus({ preventScroll: true });
  for (const id of ["stepper", "map"]) byId(id).scrollIntoView({ block: "nearest" });
}

/** `source` is "approvals" or "runs". */
export const stepThrough = (source, id) =>
  begin({ source, id, load: (at) => get(`${source}/${id}/frames?step=${at}`) });

const preview = (body) => ({
  source: "previews",
  id: JSON.stringify(body),
  load: (at) => post(`previews/frames?step=${at}`, body),
});

export const previewOrder = (changes) => begin(preview({ changes }));

export const previewScenario = (scenario, { takesFocus } = {}) =>
  begin(preview({ scenario }), 1, takesFocus);

export function leaveOrder() {
  latestRequest++;
  const hadFocus = byId("stepper").matches(":focus-within");
  update({ order: null });
  if (hadFocus) (opener?.isConnected ? opener : byId("map")).focus();
}

function move(by) {
  const { order } = state;
  goTo(order, Math.min(Math.max(order.at + by, 0), order.entries.length - 1));
}

function render() {
  const { order } = state;
  byId("stepper").hidden = !order;
  document.body.classList.toggle("stepping", Boolean(order));
  if (!order) return fill(byId("stepper"));
  const { at, entries, source } = order;
  const { actor, time } = entries[at];
  const last = entries.length - 1;
  const caption = [
    entries[last].kind === "scenario"
      ? t("Simulated only")
      : t("Step {at} of {last}", { at: `${at}`, last: `${last}` }),
    actor,
    time && clock(time),
    mayAct() && source !== "approvals" && t("Commands are off"),
    state.frame.revision !== order.liveRevision && t("The live grid has changed"),
  ];
  const arrow = (key, text, label, by, isAtEnd) =>
    button(key, text, () => move(by), { "aria-label": label, "aria-disabled": String(isAtEnd) });
  fill(
    byId("stepper"),
    h("b", { class: "flag" }, source === "runs" ? t("Past, not live") : t("Preview, not live")),
    h(
      "div",
      { class: "group" },
      arrow("previous", "‹", t("Previous step"), -1, at === 0),
      arrow("next", "›", t("Next step"), 1, at === last),
    ),
    h(
      "p",
      { "aria-live": "polite" },
      h("span", { class: "soft" }, caption.filter(Boolean).join(" · ")),
      h("b", {}, said(order, "captions")[at]),
    ),
    button("leave", t("Back to live"), leaveOrder),
  );
}

export function startStepper() {
  watch(["order", "frame"], render);
  // Once a permit is answered, by anyone, its preview would hide what really happens.
  watch(["approvals", "instructions"], () => {
    const { order, approvals, instructions } = state;
    const isOpen = [...approvals, ...instructions].some(({ id }) => id === order?.id);
    if (order?.source === "approvals" && !isOpen) leaveOrder();
  });
  byId("stepper").addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!by) return;
    event.preventDefault();
    move(by);
  });
  document.addEventListener("keydown", ({ key, target }) => {
    if (key !== "Escape" || target.matches("input, select")) return;
    if (state.order) leaveOrder();
    else update({ selected: null });
  });
}
