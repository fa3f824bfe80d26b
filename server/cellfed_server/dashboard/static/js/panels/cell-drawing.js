// Draw the cell among its neighbours. Everything here is in pixels from the base station.

import { svg } from "../lib/dom.js";
import { shortName } from "../lib/format.js";
import { mark } from "./fates.js";

const CORNER_RADII = 2 / Math.sqrt(3);
const MAX_BEAMS = 120;
const MAX_LABELS = 24;
const LETTER_PX = 7;
const TOWER = "M-4 8L0 -2L4 8M-2.6 5h5.2M-3.2 -6.2a4.5 4.5 0 0 0 0 6.4M3.2 -6.2a4.5 4.5 0 0 1 0 6.4M0 -3v.1";

const at = ({ x, y }) => `translate(${x.toFixed(1)} ${y.toFixed(1)})`;
const polar = (length, degrees) => ({
  x: length * Math.cos((degrees * Math.PI) / 180),
  y: length * Math.sin((degrees * Math.PI) / 180),
});
const stop = (offset, opacity) => svg("stop", { offset, "stop-opacity": opacity });
const around = (make) => [0, 60, 120, 180, 240, 300].map(make);

function hexagon(radius, attributes) {
  const corners = around((degrees) => polar(radius * CORNER_RADII, degrees + 30));
  return svg("polygon", { points: corners.map(({ x, y }) => `${x},${y}`).join(" "), ...attributes });
}

export const fittingRadius = (width, height) =>
  Math.min(Math.max(width / 4.6, 120), width / 2.3, height / (2.3 * CORNER_RADII));

export function ground(radius, shape) {
  const stations = around((degrees) => polar(2 * radius, degrees));
  return [
    svg("radialGradient", { id: "coverage" }, stop(0, 0.26), stop(0.55, 0.09), stop(1, 0.03)),
    stations.map((station) => [
      hexagon(radius - 3, { class: "neighbour", transform: at(station) }),
      svg("path", { class: "far-station", d: "M0 -6l4 11h-8z", transform: at(station) }),
    ]),
    shape === "disk" ? svg("circle", { class: "own", r: radius }) : hexagon(radius, { class: "own" }),
    [0.25, 0.5, 0.75].map((share) => svg("circle", { class: "ring", r: share * radius })),
  ];
}

export function traffic(devices, interferers) {
  const heard = devices.filter((device) => device.fate === "delivered");
  const size = Math.min(1, Math.max(0.35, Math.sqrt(120 / devices.length)));
  const named = devices.filter((device) => device.name);
  return [
    svg(
      "g",
      {},
      interferers.map((point) => mark("interferer", at(point))),
    ),
    svg(
      "g",
      {},
      heard.length <= MAX_BEAMS &&
        heard.map(({ x, y }) => [
          svg("line", { class: "beam", x2: x, y2: y }),
          svg("circle", { class: "halo", cx: x, cy: y, r: 11 * size }),
        ]),
    ),
    svg("g", { class: "station" }, svg("circle", { r: 14 }), svg("path", { d: TOWER })),
    svg(
      "g",
      { class: "devices" },
      devices.map((device) => mark(device.fate, `${at(device)} scale(${size})`)),
    ),
    svg("g", {}, named.length <= MAX_LABELS && labels(named)),
  ];
}

/** Each name goes on the side away from the station, unless another name is already there. */
function labels(devices) {
  const placed = [];
  return devices.map(({ x, y, name }) => {
    const text = shortName(name);
    const reach = (text.length * LETTER_PX) / 2;
    const isFree = (top) =>
      placed.every((other) => Math.abs(other.y - top) > 11 || Math.abs(other.x - x) > other.reach + reach);
    const sides = y < 0 ? [y - 13, y + 21] : [y + 21, y - 13];
    placed.push({ x, y: sides.find(isFree) ?? sides[0], reach });
    return svg("text", { x, y: placed.at(-1).y }, text);
  });
}

/** Fade the neighbours out toward the picture's edge. */
export function veil(width, height) {
  const stops = [stop(0.66, 0), stop(0.98, 1)];
  return [
    svg("radialGradient", { id: "veil", r: 0.66 }, stops),
    svg("rect", { class: "veil", x: -width / 2, y: -height / 2, width, height }),
  ];
}

/** Ring the chosen device, and all that share its sub-carrier. */
export function highlight(chosen, everyone) {
  const ring = (kind, { x, y }, r) => svg("circle", { class: kind, cx: x, cy: y, r });
  const rivals = everyone.filter(
    (other) => other !== chosen && other.subcarrier >= 0 && other.subcarrier === chosen.subcarrier,
  );
  return [ring("chosen", chosen, 10), rivals.map((rival) => ring("rival", rival, 8))];
}

export function scaleBar(corner, length, label) {
  return svg(
    "g",
    { class: "scale", transform: at(corner) },
    svg("path", { d: `M0 -4v4h${length}v-4` }),
    svg("text", { y: -9 }, label),
  );
}
