// Writes labels where they cover neither a symbol nor each other. What matters most goes first.

import { having } from "../store.js";
import { elementName, idOf, kindOf } from "../wording.js";
import { anchor } from "./scene.js";

const CELL_PX = 6;
const HEIGHT_PX = 12;
const ROOM_PX = 42;
const MOST_LABELS = 400;
const MOST_BREACHES = 25;
const LONGEST_NAME = 28;
const SIDES = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [1, -1], [-1, 1], [-1, -1]];

function reading(id, frame) {
  if (id in frame.vm_pu) return frame.vm_pu[id].toFixed(3);
  return id in frame.loading_percent ? `${frame.loading_percent[id].toFixed(0)} %` : "";
}

function nameOf({ id, name }) {
  return name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name || elementName(id);
}

function* wanted({ drawing, elements, labels }, frame, view, pinned) {
  const titled = (id) => `${elementName(id)} ${reading(id, frame)}`.trim();
  const urgent = [
    ...pinned.map((id) => [id, "action"]),
    ...["fault", "tripped", "stuck"].flatMap((name) => having(name, frame)).map((id) => [id, "fault"]),
    ...frame.violations.slice(0, MOST_BREACHES).map((found) => [idOf(found), "breach"]),
  ];
  for (const [id, colour] of urgent.filter(([id]) => elements.has(id))) {
    yield { element: elements.get(id), text: titled(id), colour, isUrgent: true };
  }
  if (labels === "none") return;
  for (const element of [...drawing.buses, ...drawing.branches]) {
    const needed = labels === "names" && kindOf(element.id) !== "bus" ? 3 * ROOM_PX : ROOM_PX;
    if (element.room * view.scale < needed) continue;
    const text = labels === "names" ? nameOf(element) : reading(element.id, frame);
    if (text) yield { element, text, colour: kindOf(element.id) === "bus" ? "ink" : "soft" };
  }
}

function* cells(x, y, width, height) {
  const cell = (px) => Math.round(px / CELL_PX);
  for (let column = cell(x - width / 2); column <= cell(x + width / 2); column++) {
    for (let row = cell(y - height / 2); row <= cell(y + height / 2); row++) {
      yield column * 65536 + row;
    }
  }
}

export function writeLabels(pen, state, frame, view, { symbols, marks }, colour, pinned) {
  const taken = new Set();
  const take = (...box) => [...cells(...box)].forEach((cell) => taken.add(cell));
  const isFree = (...box) => [...cells(...box)].every((cell) => !taken.has(cell));
  for (const { at } of marks) take(...at, 8, 8);
  const written = new Set();
  let symbolsToSpare = symbols;

  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineWidth: 3 });
  pen.strokeStyle = colour("canvas");
  for (const { element, text, colour: ink, isUrgent } of wanted(state, frame, view, pinned)) {
    const [x, y] = anchor(element, view);
    if (written.has(element.id) || !view.holds([[x, y]])) continue;
    if (!isUrgent) {
      for (const { at } of symbolsToSpare) take(...at, 4, 4);
      symbolsToSpare = [];
    }
    pen.font = `${isUrgent ? "600 12px" : "11px"} system-ui, sans-serif`;
    const { width } = pen.measureText(text);
    const places = (isUrgent ? [19, 30] : [9]).flatMap((gap) =>
      SIDES.map(([dx, dy]) => [x + dx * (width / 2 + gap), y + dy * (HEIGHT_PX / 2 + gap)]),
    );
    const place = places.find((spot) => isFree(...spot, width, HEIGHT_PX - 4));
    if (!place) continue;
    take(...place, width + 4, HEIGHT_PX);
    pen.fillStyle = colour(ink);
    pen.strokeText(text, ...place);
    pen.fillText(text, ...place);
    if (written.add(element.id).size >= MOST_LABELS) return;
  }
}
