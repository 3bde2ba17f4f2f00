// What is to be seen at one zoom: lines and symbols, in pixels. Detail appears as it finds room.

import { kindOf } from "../wording.js";
import { looks, strokeName, unitSymbol } from "./looks.js";

const UNIT_OFFSET_PX = 19;
const MARK_OFFSET_PX = 13;
const ROOM_PX = { bus: 20, switch: 9, generator: 26, unit: 52, transformer: 14 };
const CROWD = 500;
const NORMAL = [];

/** Where an element's symbol stands. */
export function anchor(element, view) {
  const [x, y] = view.px(element.at);
  if (element.is_infeed === undefined) return [x, y];
  return [
    x + UNIT_OFFSET_PX * Math.cos(element.angle),
    y - UNIT_OFFSET_PX * Math.sin(element.angle),
  ];
}

/**
 * `view` has `scale` in pixels to a typical branch, `px(point)` and `holds(points)`.
 * The elements in `pinned` are shown whether or not there is room.
 */
export function scene({ drawing, elements, study, layer, order }, frame, view, pinned) {
  const size = Math.min(Math.max(Math.sqrt(view.scale / 20), 0.5), 1) * (view.scale > 60 ? 1.2 : 1);
  const isCrowded = drawing.buses.length > CROWD && view.scale < ROOM_PX.bus;
  const lit = new Set(study?.lit);
  const statesOf = (id) => frame.states[id] ?? NORMAL;
  const fits = (element, roomPx) =>
    element.room * view.scale >= roomPx ||
    pinned.includes(element.id) ||
    lit.has(element.id) ||
    statesOf(element.id).some((name) => name in looks.marks);
  const lines = [];
  const symbols = [];

  function addLine(id, points, liveWidth) {
    if (!view.holds(points)) return;
    const stroke = strokeName(statesOf(id));
    const width = Math.round(4 * size * (looks.strokes[stroke].width ?? liveWidth)) / 4;
    // A line of one pixel or less is several times quicker to paint.
    const isFine = isCrowded && stroke === "live";
    lines.push({ id, points, stroke, width: isFine ? 0.7 : Math.max(width, 1) });
  }

  function addSymbol(element, name, angle = 0, grown = 1) {
    const at = anchor(element, view);
    if (!view.holds([at])) return;
    const { colour } = looks.strokes[strokeName(statesOf(element.id))];
    symbols.push({ id: element.id, at, layers: looks.symbols[name], colour, angle, size: grown });
  }

  for (const branch of drawing.branches) {
    const width = 1.1 + Math.min(frame.loading_percent[branch.id] ?? 15, 100) / 40;
    for (const leg of branch.legs) addLine(branch.id, leg.map(view.px), width);
    const kind = kindOf(branch.id);
    if (kind in looks.symbols && fits(branch, ROOM_PX.transformer)) {
      addSymbol(branch, kind, branch.angle, size);
    }
  }
  for (const bus of drawing.buses) {
    if (bus.bar) addLine(bus.id, [bus.at, bus.bar].map(view.px), 3);
    if (isCrowded && !statesOf(bus.id).length) continue;
    addSymbol(bus, statesOf(bus.id).includes("dead") ? "dead_bus" : "bus", 0, size * 1.15);
  }
  for (const device of drawing.switches) {
    if (fits(device, ROOM_PX.switch)) addSymbol(device, device.kind, device.angle, size);
  }
  for (const unit of drawing.units) {
    const name = unitSymbol(unit.id);
    if (!unit.is_infeed && !fits(unit, name === "gen" ? ROOM_PX.generator : ROOM_PX.unit)) continue;
    addLine(unit.id, [view.px(unit.at), anchor(unit, view)], 1);
    addSymbol(unit, name, name === "load" || name === "shunt" ? unit.angle : 0);
  }
  const spot = (id, colour) => {
    const { at, bus } = elements.get(id);
    // A load's shade stands at its bus, since its symbol needs more room than most views have.
    return { id, colour, at: colour === "lit" || !bus ? anchor(elements.get(id), view) : view.px(at) };
  };
  const inSight = (spots) => spots.filter(({ at }) => view.holds([at]));
  const shaded = order ? [] : [...(layer?.points.values() ?? [])];
  return {
    lines,
    symbols,
    marks: marks(elements, frame, view, size),
    lit: inSight([...lit].map((id) => spot(id, "lit"))),
    shades: inSight(shaded.map(({ id, colour }) => spot(id, colour))),
    size,
  };
}

function marks(elements, frame, view, size) {
  const marked = Object.entries(frame.states).filter(([id]) => elements.has(id));
  const beside = {};
  const found = [];
  for (const [name, mark] of Object.entries(looks.marks)) {
    // The few marks of an incident keep their size; those that can come in hundreds shrink.
    const grown = name === "fault" || name === "tripped" ? 1 : Math.max(size, 0.7);
    for (const [id] of marked.filter(([, states]) => states.includes(name))) {
      let [x, y] = anchor(elements.get(id), view);
      if (mark.beside) {
        beside[id] = (beside[id] ?? -1) + 1;
        x += MARK_OFFSET_PX * grown * beside[id];
        y -= MARK_OFFSET_PX * grown;
      }
      if (view.holds([[x, y]])) found.push({ id, at: [x, y], layers: mark.layers, size: grown });
    }
  }
  return found;
}

/** The id of what lies nearest to a point, within `reach` pixels. A symbol outranks its line. */
export function pick({ lines, symbols, marks, shades }, point, reach) {
  let nearest = { id: null, distance: reach };
  const offer = (id, distance) => {
    if (distance < nearest.distance) nearest = { id, distance };
  };
  for (const { id, at } of [...marks.toReversed(), ...shades, ...symbols]) {
    offer(id, point.distanceTo(at) - 6);
  }
  for (const { id, points } of lines) {
    for (let end = 1; end < points.length; end++) {
      const [from, to] = [L.point(points[end - 1]), L.point(points[end])];
      offer(id, L.LineUtil.pointToSegmentDistance(point, from, to));
    }
  }
  return nearest.id;
}
