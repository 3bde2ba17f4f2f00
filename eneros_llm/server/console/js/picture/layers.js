// Studies of the whole grid that are drawn over the picture, as a shade at each bus or load.

import { byId, fill, h } from "../dom.js";
import { label, said, t } from "../language.js";
import { closeStudy, showCall, study } from "../results/panel.js";
import { state, update, watch } from "../store.js";
import { short } from "../wording.js";

const CLASSES = 5;

const capacity = (name, kind) => ({
  name,
  unit: "MW",
  call: ["hosting_capacity", { kind }],
  points: ({ rows }) => rows.map((row) => ({ id: row.bus, value: row.p_mw, row })),
  isLowWorst: true,
});

const reliability = (name, unit, key) => ({
  name,
  unit,
  call: ["reliability", {}],
  points: ({ loads }) => loads.map((row) => ({ id: row.element, value: row[key], row })),
});

const LAYERS = {
  load: capacity(label("Hosting capacity for load"), "load"),
  generation: capacity(label("Hosting capacity for generation"), "generation"),
  saidi: reliability(label("Time off supply (SAIDI)"), label("h a year"), "saidi_hours"),
  saifi: reliability(label("Interruptions (SAIFI)"), label("a year"), "saifi"),
};

/** Each class holds about as many elements. The shade that stands out most is the worst. */
function classify(points, isLowWorst) {
  const values = points.map(({ value }) => value).sort((a, b) => a - b);
  const at = (share) => values[Math.floor(share * values.length)];
  const floors = [...new Set(Array.from({ length: CLASSES }, (_, n) => at(n / CLASSES)))];
  const classes = floors.map((low, n) => {
    const rank = floors.length > 1 ? Math.round((n * (CLASSES - 1)) / (floors.length - 1)) : 2;
    const high = values.findLast((value) => value < (floors[n + 1] ?? Infinity));
    return { low, high, colour: `shade-${isLowWorst ? CLASSES - rank : rank + 1}` };
  });
  const shaded = (point) => ({ ...point, ...classes.findLast(({ low }) => low <= point.value) });
  return { classes, points: new Map(points.map((point) => [point.id, shaded(point)])) };
}

async function showLayer(key) {
  const { name, unit, call, points, isLowWorst } = LAYERS[key];
  const [[tool, given], title, { revision }] = [call, () => t(name), state.frame];
  const empty = { key, name, unit, classes: [], points: new Map() };
  update({ layer: empty });
  const result = await study(title, tool, given);
  if (state.layer !== empty) return;
  if (!result) return update({ layer: null });
  const known = points(result).filter(({ id, value }) => value !== null && state.elements.has(id));
  const again = () => showLayer(key);
  showCall({ tool, arguments: given, result }, title, { lit: [], revision, again });
  update({ layer: { ...empty, revision, ...(known.length && classify(known, isLowWorst)) } });
}

/** What the layer says of an element, as sentences. */
export function layerReading(id) {
  const { layer } = state;
  const point = layer?.points.get(id);
  if (!point) return [];
  const reading = `${t(layer.name)}: ${short(point.value, 3)} ${t(layer.unit)}`;
  return [point.row.binding ? `${reading} (${said(point.row, "binding")})` : reading];
}

function renderKey() {
  const { layer, frame } = state;
  byId("layer").value = layer?.key ?? "";
  byId("shades").hidden = !layer?.classes.length;
  if (byId("shades").hidden) return;
  const span = ({ low, high }) => [...new Set([short(low, 3), short(high, 3)])].join("–");
  fill(
    byId("shades"),
    h("b", {}, `${t(layer.name)}, ${t(layer.unit)}`),
    layer.classes.map((each) => h("span", {}, h("i", { class: each.colour }), span(each))),
    layer.revision !== frame.revision && h("b", { class: "adjusted" }, t("Out of date")),
  );
}

export function startLayers() {
  const option = ([value, { name }]) => h("option", { value }, t(name));
  byId("layer").onchange = ({ target }) => (target.value ? showLayer(target.value) : closeStudy());
  watch([], () =>
    fill(byId("layer"), [["", { name: label("No layer") }], ...Object.entries(LAYERS)].map(option)),
  );
  watch(["layer", "frame"], renderKey);
}
