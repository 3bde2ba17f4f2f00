// Writes labels where they cover neither a symbol nor each other. What matters most goes first.

import { having, ranked } from "../store.js";
import { elementName, idOf, kindOf, short } from "../wording.js";
import { anchor } from "./scene.js";

const CELL_PX = 6;
const HEIGHT_PX = 12;
const ROOM_PX = 48;
const MOST_LABELS = 400;
const MOST_LINES_AVOIDED = 1500;
const MOST_BREACHES = 25;
const MOST_LIT = 12;
const LONGEST_NAME = 28;
const SIDES = [
  [1, 0],
  [-1, 0],
  [0, 1],
  [0, -1],
  [1, 1],
  [1, -1],
  [-1, 1],
  [-1, -1],
];

function reading(id, frame) {
  if (id in frame.vm_pu) return frame.vm_pu[id].toFixed(3);
  return id in frame.loading_percent ? `${frame.loading_percent[id].toFixed(0)} %` : "";
}

function nameOf({ id, name }) {
  return name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name || elementName(id);
}

function* wanted({ drawing, elements, labels, study, layer, order }, frame, view, pinned) {
  const titled = (id) => `${elementName(id)} ${reading(id, frame)}`.trim();
  const urgent = [
    ...pinned.map((id) => [id, "action"]),
    ...["fault", "tripped", "stuck"]
      .flatMap((name) => having(name, frame))
      .map((id) => [id, "fault"]),
    ...frame.violations.slice(0, MOST_BREACHES).map((found) => [idOf(found), "breach"]),
    ...(study?.lit.slice(0, MOST_LIT) ?? []).map((id) => [id, "ink"]),
  ];
  for (const [id, colour] of urgent.filter(([id]) => elements.has(id))) {
    yield { element: elements.get(id), text: titled(id), colour, isUrgent: true };
  }
  if (labels === "none") return;
  if (layer?.points.size && !order && labels === "readings") {
    for (const { id, value } of layer.points.values()) {
      const element = elements.get(id);
      const { room } = elements.get(element.bus) ?? element;
      if (room * view.scale >= ROOM_PX) yield { element, text: short(value, 3), colour: "ink" };
    }
    return;
  }
  // However far out the view, it has the two ends of the voltage band.
  const byVoltage = labels === "readings" ? ranked(frame.vm_pu) : [];
  for (const id of [byVoltage[0], byVoltage.at(-1)].filter(Boolean)) {
    yield { element: elements.get(id), text: `${reading(id, frame)} pu`, colour: "ink" };
  }
  for (const element of [...drawing.buses, ...drawing.branches]) {
    const needed = labels === "names" && kindOf(element.id) !== "bus" ? 3 * ROOM_PX : ROOM_PX;
    if (element.room * view.scale < needed || !view.holds([view.px(element.at)])) continue;
    const text = labels === "names" ? nameOf(element) : reading(element.id, frame);
    if (text) yield { element, text, colour: kindOf(element.id) === "bus" ? "ink" : "soft" };
  }
}

const inCells = (px) => Math.round(px / CELL_PX);
const cellOf = (x, y) => inCells(x) * 65536 + inCells(y);

function cells(x, y, width, height) {
  const found = [];
  for (let column = inCells(x - width / 2); column <= inCells(x + width / 2); column++) {
    for (let row = inCells(y - height / 2); row <= inCells(y + height / 2); row++) {
      found.push(column * 65536 + row);
    }
  }
  return found;
}

/** The cells that lines run through. A view with very many has no room for labels anyway. */
function crossed(lines) {
  const found = new Set();
  for (const { points } of lines.length > MOST_LINES_AVOIDED ? [] : lines) {
    for (let end = 1; end < points.length; end++) {
      const [[x, y], [toX, toY]] = [points[end - 1], points[end]];
      const steps = Math.min(Math.ceil(Math.hypot(toX - x, toY - y) / CELL_PX), 200);
      for (let step = 0; step < steps; step++) {
        found.add(cellOf(x + ((toX - x) * step) / steps, y + ((toY - y) * step) / steps));
      }
    }
  }
  return found;
}

export function writeLabels(pen, state, frame, view, { lines, symbols, marks }, colour, rings) {
  const [taken, onLines, written] = [new Set(), crossed(lines), new Set()];
  const take = (...box) => cells(...box).forEach((cell) => taken.add(cell));
  for (const { at } of marks) take(...at, 8, 8);
  for (const { at } of rings) take(...at, 20, 20);
  let symbolsToSpare = symbols;

  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  const pinned = rings.map(({ id }) => id);
  for (const { element, text, colour: ink, isUrgent } of wanted(state, frame, view, pinned)) {
    const [x, y] = anchor(element, view);
    if (written.has(element.id) || !view.holds([[x, y]])) continue;
    if (!isUrgent) {
      for (const { at } of symbolsToSpare) take(...at, 4, 4);
      symbolsToSpare = [];
    }
    pen.font = `${isUrgent ? "600 12px" : "11px"} system-ui, sans-serif`;
    const { width } = pen.measureText(text);
    const clearOf = (used) => (spot) =>
      !cells(...spot, width, HEIGHT_PX - 4).some((cell) => used.has(cell));
    const beside = (isUrgent ? [19, 30] : [9]).flatMap((gap) =>
      SIDES.map(([dx, dy]) => [x + dx * (width / 2 + gap), y + dy * (HEIGHT_PX / 2 + gap)]),
    );
    // A line's label stands on it, since one beside it could be taken for its neighbour's.
    const isOnIt = !isUrgent && kindOf(element.id) === "line" && !frame.states[element.id];
    const free = (isOnIt ? [[x, y]] : beside).filter(clearOf(taken));
    const place = free.find(clearOf(onLines)) ?? free[0];
    if (!place) continue;
    take(...place, width + 4, HEIGHT_PX);
    if (isUrgent) {
      // It stands far enough off to be taken for a neighbour's, so a line leads to its element.
      const end = [Math.min(Math.max(x, place[0] - width / 2), place[0] + width / 2), place[1]];
      Object.assign(pen, { strokeStyle: colour("soft"), lineWidth: 0.8 });
      pen.stroke(new Path2D(`M${x + (end[0] - x) * 0.3} ${y + (end[1] - y) * 0.3}L${end}`));
    }
    pen.fillStyle = colour("canvas");
    pen.fillRect(place[0] - width / 2 - 1, place[1] - HEIGHT_PX / 2, width + 2, HEIGHT_PX - 1);
    pen.fillStyle = colour(ink);
    pen.fillText(text, ...place);
    if (written.add(element.id).size >= MOST_LABELS) return;
  }
}
