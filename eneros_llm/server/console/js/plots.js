// Small SVG plots: series over time, and bars beside their present values.

import { h, svg } from "./dom.js";
import { short } from "./wording.js";

const HEIGHT = 132;
const FRAME = { left: 52, right: 14, top: 8, bottom: 20 };
const DASHES = ["none", "7 3", "2 3", "9 3 2 3", "12 4"];

/** Round figures that span the values. */
function ticks(values) {
  let [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  if (low === high) high = 1;
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = power * [1, 2, 5, 10].find((size) => size * power >= (high - low) / 4);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

const scale = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low || 1)) * (to - from);

const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);

/**
 * Each of `times` has its `date` and `minute`. Each series has `name` and `values`, and they differ by
 * dashes. `band` has `name`, `low` and `high`.
 */
export function timePlot({ width, title, times, series, band }) {
  const levels = ticks([...series.flatMap((each) => each.values), ...(band?.high ?? [])]);
  const x = scale(0, times.length - 1, FRAME.left, width - FRAME.right);
  const y = scale(levels[0], levels.at(-1), HEIGHT - FRAME.bottom, FRAME.top);
  const points = (values) => values.map((value, n) => `${x(n).toFixed(1)},${y(value).toFixed(1)}`);
  const every = Math.ceil(times.length / Math.max(Math.floor(width / 120), 2));
  const line = (drawn, n) =>
    svg("polyline", { class: "series", points: drawn.join(" "), "stroke-dasharray": DASHES[n] });
  const shade = (drawn) => svg("polygon", { class: "band", points: drawn.join(" ") });
  const key = (sample, name) => h("li", {}, svg("svg", { width: 26, height: 10 }, sample), name);
  const readout = (n) => [
    `${times[n].date} ${times[n].minute}`,
    ...series.map((s) => `${s.name}: ${short(s.values[n])}`),
  ];
  const tick = ({ date, minute }, n) =>
    date === times[n - every]?.date ? minute : `${date.slice(5)} ${minute}`;
  const slot = x(1) - x(0);
  return [
    svg(
      "svg",
      { class: "plot", width, height: HEIGHT, role: "img", "aria-label": title },
      levels.map((level) => [
        svg("path", { class: "rule", d: `M${FRAME.left} ${y(level)}H${width - FRAME.right}` }),
        text(FRAME.left - 6, y(level) + 4, "end", short(level)),
      ]),
      times.map((time, n) => n % every === 0 && text(x(n), HEIGHT - 4, "middle", tick(time, n))),
      band && shade([...points(band.high), ...points(band.low).reverse()]),
      series.map((each, n) => line(points(each.values), n)),
      times.map((_, n) =>
        svg(
          "rect",
          { class: "slot", x: x(n) - slot / 2, width: slot, height: HEIGHT - FRAME.bottom },
          svg("title", {}, readout(n).join("\n")),
        ),
      ),
    ),
    h(
      "ul",
      { class: "key" },
      series.map((each, n) => key(line(["0,5", "26,5"], n), each.name)),
      band && key(shade(["0,0", "26,0", "26,10", "0,10"]), band.name),
    ),
  ];
}

/** Each row has `name`, `value` for its bar and `now` for a tick across it. */
export function barPlot({ width, title, rows }) {
  const levels = ticks(rows.flatMap((row) => [row.value, row.now]));
  const x = scale(levels[0], levels.at(-1), 92, width - 120);
  const height = 18;
  return svg(
    "svg",
    { class: "plot", width, height: rows.length * height + 4, role: "img", "aria-label": title },
    rows.map(({ name, value, now, figures }, n) =>
      svg(
        "g",
        { transform: `translate(0 ${n * height + 2})` },
        text(84, 12, "end", name),
        svg("path", { class: "bar", d: `M${x(0)} 3H${x(value)}v10H${x(0)}z` }),
        svg("path", { class: "series", d: `M${x(now)} 0v16` }),
        text(width - 4, 12, "end", figures),
      ),
    ),
  );
}
