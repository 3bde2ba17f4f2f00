// Paints a scene on a canvas. All lines of one stroke go in one path, which keeps it quick.

import { looks } from "./looks.js";

const HALO = { width: 14, alpha: 0.17 };
const shapes = new Map();

export function paint(pen, { lines, symbols, marks, lit, shades, size }, colour, rings) {
  pen.lineJoin = "round";
  const litIds = new Set(lit.map(({ id }) => id));
  halo(pen, lines.filter(({ id }) => litIds.has(id)), colour("lit"), 12, 1);
  discs(pen, lit, 9, colour);
  const chosen = lines.filter((line) => rings.some((ring) => ring.id === line.id));
  halo(pen, chosen, colour("action"), 11, 0.35);

  const byStroke = Map.groupBy(lines, (line) => line.stroke);
  for (const [name, stroke] of Object.entries(looks.strokes).reverse()) {
    const own = byStroke.get(name) ?? [];
    if (stroke.halo) halo(pen, own, colour(stroke.colour), HALO.width * size, HALO.alpha);
    pen.strokeStyle = colour(stroke.colour);
    pen.setLineDash(stroke.dash ?? []);
    for (const [width, alike] of Map.groupBy(own, (line) => line.width)) {
      pen.lineWidth = width;
      trace(pen, alike);
    }
    pen.setLineDash([]);
  }

  pen.lineWidth = 1.4;
  const { a, b, c, d, e, f } = pen.getTransform();
  const stampEach = (all) => {
    for (const symbol of all) {
      stamp(pen, symbol, colour);
      pen.setTransform(a, b, c, d, e, f);
    }
  };
  stampEach(symbols);
  discs(pen, shades, 2 + 5 * size, colour);
  stampEach(marks);
  for (const { at } of rings) ring(pen, at, colour("action"));
}

function trace(pen, lines) {
  pen.beginPath();
  for (const { points } of lines) {
    pen.moveTo(points[0][0], points[0][1]);
    for (let n = 1; n < points.length; n++) pen.lineTo(points[n][0], points[n][1]);
  }
  pen.stroke();
}

function halo(pen, lines, strokeStyle, lineWidth, globalAlpha) {
  pen.save();
  Object.assign(pen, { strokeStyle, lineWidth, globalAlpha, lineCap: "round" });
  trace(pen, lines);
  pen.restore();
}

/** Where two overlap, the later colour by name lies on top, and that is the worse shade. */
function discs(pen, spots, radius, colour) {
  const byColour = Map.groupBy(spots, (spot) => spot.colour);
  for (const name of [...byColour.keys()].sort()) {
    pen.fillStyle = colour(name);
    pen.beginPath();
    for (const { at } of byColour.get(name)) {
      pen.moveTo(at[0] + radius, at[1]);
      pen.arc(at[0], at[1], radius, 0, 2 * Math.PI);
    }
    pen.fill();
  }
}

function stamp(pen, symbol, colour) {
  const paintOf = (name) => colour(name === "own" ? symbol.colour : name);
  pen.translate(symbol.at[0], symbol.at[1]);
  pen.scale(symbol.size, symbol.size);
  if (symbol.angle) pen.rotate(-symbol.angle);
  for (const { d, fill, stroke } of symbol.layers) {
    if (!shapes.has(d)) shapes.set(d, new Path2D(d));
    if (fill) {
      pen.fillStyle = paintOf(fill);
      pen.fill(shapes.get(d));
    }
    if (stroke) {
      pen.strokeStyle = paintOf(stroke);
      pen.stroke(shapes.get(d));
    }
  }
}

/** Four corners, as a circle already means "off normal". */
function ring(pen, [x, y], strokeStyle) {
  Object.assign(pen, { strokeStyle, lineWidth: 2.2 });
  const corners = [
    [-1, -1],
    [-1, 1],
    [1, -1],
    [1, 1],
  ].map(([dx, dy]) => ({
    points: [
      [x + 15 * dx, y + 7 * dy],
      [x + 15 * dx, y + 15 * dy],
      [x + 7 * dx, y + 15 * dy],
    ],
  }));
  trace(pen, corners);
}
