// Flower's side: the real nodes, those in trouble first.

import { el } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, card, command, download, meter, notice, swatch, table } from "../lib/parts.js";

const BUSY_WORTH_SAYING_SECONDS = 5;

function lastContact({ quiet_seconds }, isCurrent) {
  if (quiet_seconds == null) return "never";
  if (quiet_seconds < 1) return isCurrent ? "just now" : "at the end";
  const step = quiet_seconds < 120 ? 1 : 60;
  return `${format.duration(step * Math.round(quiet_seconds / step))} ${isCurrent ? "ago" : "before the end"}`;
}

function presenceColumns({ is_current }) {
  const busy = ({ busy_seconds }) =>
    is_current &&
    busy_seconds > BUSY_WORTH_SAYING_SECONDS &&
    el("small", {}, ` busy for ${format.duration(Math.round(busy_seconds))}`);
  return [
    ["Node", (node) => [node.name, node.problem && el("small.trouble", {}, node.problem)]],
    ["State", (node) => [badge(node.state), busy(node)]],
    ["Last contact", (node) => lastContact(node, is_current)],
  ];
}

export function runNodesCard({ id, nodes }) {
  const longest = Math.max(...nodes.rows.map((node) => node.compute_seconds + node.transfer_seconds)) || 1;
  const columns = [
    ...presenceColumns(nodes),
    [
      "Architecture",
      (node) => [
        node.architecture ?? "–",
        node.cores > 0 &&
          el("small", {}, ` ·\u00a0${format.count(node.cores, "core").replace(" ", "\u00a0")}`),
      ],
    ],
    [
      "Latest work",
      (node) =>
        meter(["delivered", node.compute_seconds / longest], ["late", node.transfer_seconds / longest]),
      "wide",
    ],
    ["Compute", (node) => format.seconds(node.compute_seconds), "number"],
    ["Transfer", (node) => format.seconds(node.transfer_seconds), "number"],
    ["Updates", (node) => format.whole(node.updates), "number"],
    ["Down", (node) => format.bytes(node.bytes_down), "number"],
    ["Up", (node) => format.bytes(node.bytes_up), "number"],
    [
      "Failures",
      (node) => el(node.failures ? "b.trouble" : "span", {}, format.whole(node.failures)),
      "number",
    ],
  ];
  const key = el(
    "div.key",
    {},
    el("span", {}, swatch("delivered", "block"), "compute"),
    el("span", {}, swatch("late", "block"), "transfer"),
  );
  return card(
    nodes.is_current ? "Flower nodes" : "Flower nodes, as last reported",
    el("div.row", {}, key, download("CSV", "nodes.csv", { run: id })),
    nodes.rows.length ? table(columns, nodes.rows) : el("p.muted", {}, "No node has joined yet."),
  );
}

export function stationCard({ address, is_reporting, nodes }) {
  return card(
    "The station's nodes",
    el("small", {}, address),
    !is_reporting &&
      notice("warning", "The station has stopped reporting.", "Start it with ", command("cellfed station")),
    nodes.rows.length
      ? table(presenceColumns(nodes), nodes.rows)
      : el("p.muted", {}, "No node yet. Add one with ", command("cellfed enroll NAME")),
  );
}
