// The picture. Leaflet pans and zooms one canvas, which is painted again when it comes to rest.

import { byId, fill, h } from "../dom.js";
import { shownFrame, state, statesOf, update, watch } from "../store.js";
import { elementName, idOf, kindOf, quantity } from "../wording.js";
import { writeLabels } from "./labels.js";
import { layerReading } from "./layers.js";
import { palette, stateName } from "./looks.js";
import { paint } from "./painter.js";
import { anchor, pick, scene } from "./scene.js";

const MARGIN_PX = 40;
const CLICK_REACH_PX = 10;
const KEY_REACH_PX = 60;
const LARGEST_FIT_ZOOM = 7;
const ROOM_WHEN_FOUND_PX = { switch: 18, other: 64 };
const ZOOM_WHEN_FOUND = 4.5;
const ZOOM_FOR_AN_ORDER = 5.5;

let map, whole, seen, framedOrder;

const placeOf = ({ at: [x, y] }) => L.latLng(y, x);

/** The elements that the order's present step acts on. */
const stepped = () => (state.order ? actedOn(state.order.entries[state.order.at]) : []);

const actedOn = ({ elements, changes }) =>
  [...elements, ...changes.map(idOf)].filter((id) => state.elements.has(id));

// The names with an underscore are private to Leaflet, whose version is fixed here.
const GridCanvas = L.Canvas.extend({
  /** Leaflet's own leaves the canvas between two pixels, which blurs it. */
  _reset() {
    this._postponeUpdatePaths = false;
    this._update();
  },

  _draw() {
    const scale = map.options.crs.scale(map.getZoom());
    const origin = map.getPixelOrigin();
    const { min, max } = this._bounds;
    const view = {
      scale,
      px: (point) => [point[0] * scale - origin.x, -point[1] * scale - origin.y],
      holds: (points) =>
        points.some((p) => p[0] >= min.x) &&
        points.some((p) => p[0] <= max.x) &&
        points.some((p) => p[1] >= min.y) &&
        points.some((p) => p[1] <= max.y),
    };
    const pinned = [...stepped(), state.selected].filter(Boolean);
    const rings = pinned.map((id) => ({ id, at: anchor(state.elements.get(id), view) }));
    const [frame, colour] = [shownFrame(), palette()];
    seen = scene(state, frame, view, pinned);
    paint(this._ctx, seen, colour, rings);
    writeLabels(this._ctx, state, frame, view, seen, colour, rings);
  },
});

export function startMap() {
  map = L.map("map", {
    crs: L.CRS.Simple,
    attributionControl: false,
    zoomControl: false,
    trackResize: false,
    zoomSnap: 0,
    zoomDelta: 0.75,
    wheelPxPerZoomLevel: 80,
    minZoom: -20,
    maxZoom: 18,
  });
  whole = L.latLngBounds([...state.elements.values()].map(placeOf));
  fit(false);
  map.setMinZoom(map.getZoom() - 2);
  const canvas = new GridCanvas({ padding: 0.3 }).addTo(map);
  const repaint = () => canvas._redraw();
  watch(["frame", "order", "selected", "labels", "study", "layer"], repaint);
  watch(["order"], followTheOrder);
  watch(["study"], followTheStudy);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
  followTheWindow();
  listen();
}

function fit(animate) {
  const padding = [MARGIN_PX, MARGIN_PX];
  map.fitBounds(whole, { padding, maxZoom: LARGEST_FIT_ZOOM, animate });
}

/** A view of the whole grid stays one when the picture's size changes. */
function followTheWindow() {
  new ResizeObserver(() => {
    const { clientWidth, clientHeight } = byId("map");
    if (!clientHeight || map.getSize().equals([clientWidth, clientHeight])) return;
    const wasWhole = map.getBounds().contains(whole);
    map.invalidateSize({ animate: false });
    if (wasWhole) fit(false);
  }).observe(byId("map"));
}

function listen() {
  const middle = () => map.latLngToLayerPoint(map.getCenter());
  byId("zoom-in").onclick = () => map.zoomIn();
  byId("zoom-out").onclick = () => map.zoomOut();
  byId("fit").onclick = () => fit(true);
  byId("labels").onchange = ({ target }) => update({ labels: target.value });
  map.on("click", ({ layerPoint }) => choose(pick(seen, layerPoint, CLICK_REACH_PX)));
  map.on("mousemove", ({ layerPoint, containerPoint, originalEvent }) => {
    if (!originalEvent.buttons) tip(pick(seen, layerPoint, CLICK_REACH_PX), containerPoint);
  });
  map.on("mouseout movestart zoomstart", () => tip(null));
  map.on("moveend", () => {
    if (!byId("map").matches(":focus-visible")) return;
    tip(pick(seen, middle(), KEY_REACH_PX), map.getSize().divideBy(2));
  });
  byId("map").addEventListener("keydown", ({ key }) => {
    if (key === "Home") fit(true);
    if (key !== "Enter") return;
    choose(pick(seen, middle(), KEY_REACH_PX));
    if (state.selected) byId("inspector").focus();
  });
  byId("map").addEventListener("blur", () => tip(null));
}

const choose = (id) => update(id ? { selected: id, side: "operate" } : { selected: null });

function tip(id, point) {
  const node = byId("tip");
  node.hidden = !id;
  byId("map").classList.toggle("pointing", Boolean(id));
  if (!id) return;
  const frame = shownFrame();
  const readings = ["vm_pu", "loading_percent"]
    .filter((field) => id in frame[field])
    .map((field) => quantity(field).show(frame[field][id]));
  const { name } = state.elements.get(id);
  const facts = [name, ...readings, ...statesOf(id).map(stateName), ...layerReading(id)];
  fill(
    node,
    h("b", {}, elementName(id)),
    facts.filter(Boolean).map((fact) => ` · ${fact}`),
  );
  const left = Math.min(point.x + 14, map.getSize().x - node.offsetWidth - 4);
  const top = Math.min(point.y + 16, map.getSize().y - node.offsetHeight - 4);
  node.style.translate = `${left}px ${top}px`;
}

/** A new order is framed whole. After that the view moves only if a step is out of sight. */
function followTheOrder() {
  const isNew = state.order && state.order.id !== framedOrder;
  framedOrder = state.order?.id;
  // What a scenario does may lie far from what it names.
  if (isNew && state.order.entries.at(-1).kind === "scenario") return fit(false);
  const ids = isNew ? state.order.entries.flatMap(actedOn) : stepped();
  const places = ids.map((id) => placeOf(state.elements.get(id)));
  if (!places.length || (!isNew && places.every((place) => map.getBounds().contains(place))))
    return;
  const maxZoom = Math.max(map.getZoom(), isNew ? ZOOM_FOR_AN_ORDER : -Infinity);
  map.invalidateSize({ animate: false });
  map.fitBounds(places, { padding: [1.5 * MARGIN_PX, 1.5 * MARGIN_PX], maxZoom, animate: !isNew });
}

/** The whole grid is shown if some of what a study lights is out of sight. */
function followTheStudy() {
  const places = state.study?.lit.map((id) => placeOf(state.elements.get(id))) ?? [];
  if (!places.every((place) => map.getBounds().contains(place))) fit(false);
}

/** Chooses an element and brings it to the middle, near enough to tell it from its neighbours. */
export function show(id) {
  const element = state.elements.get(id);
  const roomPx = ROOM_WHEN_FOUND_PX[kindOf(id)] ?? ROOM_WHEN_FOUND_PX.other;
  const roomy = Math.log2(roomPx / (element.room || 1));
  const zoom = Math.max(map.getZoom(), ZOOM_WHEN_FOUND, Math.min(roomy, 9));
  const isInSight = map.getBounds().pad(-0.05).contains(placeOf(element));
  choose(id);
  if (zoom > map.getZoom() || !isInSight) map.setView(placeOf(element), zoom);
}
