// The cell in one round: fetch it, place it, and explain the device under the pointer.

import { Unreachable, coalesced, tryGet } from "../lib/api.js";
import { el, svg, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "../lib/parts.js";
import { keepPainted } from "../lib/theme.js";
import { arrowStep, hideTooltip, showTooltip } from "../lib/tooltip.js";
import { fittingRadius, ground, highlight, scaleBar, traffic, veil } from "./cell-drawing.js";
import { FATES, mark } from "./fates.js";

const REACH_PX = 22;

export function cellPanel(controls) {
  let run,
    wanted,
    fetched,
    cell = null;
  let devices = [],
    interferers = [],
    pointer = null,
    chosenIndex = -1;

  const [scene, rings] = [svg("g"), svg("g")];
  const picture = svg("svg", { "aria-hidden": "true" }, scene, rings);
  const map = el(
    "div.map",
    { tabindex: 0, role: "img", "aria-label": "The cell. Arrow keys go through its devices." },
    picture,
  );
  const [caption, key] = [el("small"), el("div.key")];

  const load = coalesced(async () => {
    const asked = wanted;
    if (asked.identity === fetched) return;
    const answer = asked.offset == null ? {} : await tryGet("cell", { run: run.id, offset: asked.offset });
    if (answer.error instanceof Unreachable) return;
    [fetched, cell] = [asked.identity, answer.value];
    const sample = cell?.x.length < asked.inCell ? `, ${format.whole(cell.x.length)} drawn` : "";
    const described =
      cell && `Round ${format.whole(cell.round)} · ${format.count(asked.inCell, "device")}${sample}`;
    update(caption, answer.problem ?? described ?? "No round yet");
    update(
      key,
      asked.counts.map(([fate, count]) => keyEntry(fate, count)),
      keyEntry("interferer"),
    );
    paint();
  });

  function show(latest, rounds, index) {
    run = latest;
    const canBeLate = run.settings["radio.deadline_seconds"] != null;
    wanted = {
      identity: `${index} ${rounds.wall_seconds[index]}`,
      offset: rounds.cell_offset[index],
      inCell: rounds.in_cell[index],
      counts: FATES.filter((fate) => fate !== "late" || canBeLate).map((fate) => [fate, rounds[fate][index]]),
    };
    load();
  }

  function paint() {
    const { clientWidth: width, clientHeight: height } = map;
    if (!run || !width) return;
    const [radius, cellRadius] = [fittingRadius(width, height), run.settings["cell.radius"]];
    const placed = ({ x, y, subcarrier }) =>
      x.map((_, i) => ({
        x: (x[i] * radius) / cellRadius,
        y: (-y[i] * radius) / cellRadius,
        subcarrier: subcarrier[i],
      }));
    interferers = cell ? placed(cell.interferers) : [];
    devices = cell
      ? placed(cell).map((point, i) => ({
          ...point,
          fate: FATES[cell.status[i]] ?? "silent",
          name: cell.name?.[i],
        }))
      : [];
    picture.setAttribute("viewBox", `${-width / 2} ${-height / 2} ${width} ${height}`);
    scene.replaceChildren();
    update(
      scene,
      ground(radius, run.settings["cell.shape"]),
      traffic(devices, interferers),
      veil(width, height),
      scaleBar({ x: 4 - width / 2, y: height / 2 - 6 }, radius / 2, length(cellRadius / 2)),
    );
    if (pointer || chosenIndex >= 0) explain(pointer ? nearest() : Math.min(chosenIndex, devices.length - 1));
  }

  function length(units) {
    const { perUnit, symbol } = format.lengthUnit(run.settings);
    return `${format.number(units * perUnit)} ${symbol}`;
  }

  function centre() {
    const box = map.getBoundingClientRect();
    return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
  }

  function nearest() {
    const origin = centre();
    const gaps = devices.map(({ x, y }) => Math.hypot(origin.x + x - pointer.x, origin.y + y - pointer.y));
    return gaps.indexOf(Math.min(REACH_PX, ...gaps));
  }

  function explain(index) {
    chosenIndex = index;
    const device = devices[index];
    update(rings, device && highlight(device, [...devices, ...interferers]));
    if (!device) return hideTooltip();
    const [origin, sir] = [centre(), cell.sir_db[index]];
    const hasSent = device.subcarrier >= 0;
    const ratio = run.settings["radio.noise_figure_db"] == null ? "SIR" : "SINR";
    showTooltip(origin.x + device.x, origin.y + device.y, device.name ?? `Device ${cell.device[index]}`, [
      ["Update", format.words(device.fate)],
      ["Distance", length(Math.hypot(cell.x[index], cell.y[index]))],
      ["Sub-carrier", hasSent ? device.subcarrier : "none"],
      [ratio, sir == null ? "–" : `${sir.toFixed(1)} dB`],
    ]);
  }

  map.onpointermove = map.onpointerdown = (event) => {
    pointer = { x: event.clientX, y: event.clientY };
    explain(nearest());
  };
  map.onblur = map.onmouseleave = () => {
    pointer = null;
    explain(-1);
  };
  map.onkeydown = (event) => {
    const step = arrowStep(event);
    if (!step) return;
    pointer = null;
    explain((Math.max(chosenIndex + step, -1) + devices.length) % devices.length);
  };
  keepPainted(map, paint);

  return { element: card("The cell", caption, map, key, controls), show };
}

function keyEntry(fate, count) {
  const icon = svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" }, mark(fate));
  return el(
    "span",
    {},
    icon,
    count != null && el("b", {}, format.whole(count)),
    { outage: "in outage", interferer: "interferers" }[fate] ?? fate,
  );
}
