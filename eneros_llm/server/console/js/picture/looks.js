// Strokes and symbols, from the looks.json that the report draws with too.

import { svg } from "../dom.js";
import { label } from "../language.js";
import { kindOf, named } from "../wording.js";

export const looks = await (await fetch(new URL("../../looks.json", import.meta.url))).json();

const STROKES = Object.keys(looks.strokes);

export const stateName = named({ live: label("Live"), closed: label("Closed"), ...looks.legend });

export const strokeName = (states) => STROKES.find((name) => states.includes(name)) ?? "live";

export function unitSymbol(id) {
  const kind = looks.drawn_as[kindOf(id)] ?? kindOf(id);
  return kind in looks.symbols ? kind : "other";
}

/** A canvas cannot take CSS variables, so it is given their values. */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
}

/** A state or a symbol as it is in the picture, to stand beside text. */
export function icon(name) {
  const paint = (colour) => (colour ? `var(--${colour === "own" ? "live" : colour})` : "none");
  const stroke = looks.strokes[name];
  const line = (more) => svg("path", { d: "M-12 0H12", stroke: paint(stroke.colour), ...more });
  const layers = looks.marks[name]?.layers ?? looks.symbols[name] ?? [];
  return svg(
    "svg",
    { class: "icon", viewBox: "-14 -11 28 22", "aria-hidden": "true" },
    stroke?.halo && line({ "stroke-width": 12, opacity: 0.18 }),
    stroke &&
      line({ "stroke-width": stroke.width ?? 2, "stroke-dasharray": stroke.dash?.join(" ") }),
    layers.map(({ d, fill, stroke }) =>
      svg("path", { d, fill: paint(fill), stroke: paint(stroke), "stroke-width": 1.4 }),
    ),
  );
}
