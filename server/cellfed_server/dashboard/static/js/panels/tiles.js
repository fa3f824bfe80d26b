// A run's headline figures.

import { el } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { meter } from "../lib/parts.js";

function tile(label, value, unit, detail, isWarning) {
  const figure = el("strong", {}, value, unit && el("small", {}, unit));
  const below = detail instanceof Node ? detail : el("small", { title: detail }, detail);
  const tag = isWarning ? "div.card.tile.warning" : "div.card.tile";
  return el(tag, { role: "group", "aria-label": label }, el("small", {}, label), figure, below);
}

export function tiles(run, rounds) {
  const count = rounds.round.length;
  const mean = (column) => (count ? column.reduce((sum, value) => sum + value, 0) / count : null);
  const [air, airUnit] = format.duration(rounds.air_seconds.at(-1) ?? 0).split(" ");
  // An app's planned rounds are cut to those that it ran.
  const planned = Math.max(run.planned_rounds, count);
  return el(
    "div.tiles",
    {},
    scoreTile(run, rounds),
    tile("Round", format.whole(count), `of ${format.whole(planned)}`, meter(["delivered", count / planned])),
    tile(
      "Delivered a round",
      format.number(mean(rounds.delivered)),
      count > 0 && `of ${format.number(mean(rounds.in_cell))}`,
      sentDetail(run, rounds),
    ),
    tile("Air time", air, airUnit, `${format.duration(rounds.wall_seconds.at(-1) ?? 0)} of wall time`),
    run.nodes ? nodesTile(run.nodes) : neverHeardTile(run, rounds),
  );
}

function sentDetail(run, rounds) {
  if (run.settings["radio.scheme"] === "analog") return "summed in the air";
  return `${format.bytes(rounds.uplink_bytes.at(-1) ?? 0)} uploaded`;
}

function scoreTile({ settings, summary }, rounds) {
  const [accuracy, loss] = [rounds.accuracy, rounds.loss].map((column) =>
    column.findLast((value) => value != null),
  );
  if (accuracy == null && loss != null)
    return tile("Test loss", format.number(loss), null, "this run reports no accuracy");
  const target = settings["learning.target_accuracy"];
  const reached = summary.rounds_to_target
    ? ` reached in round ${format.whole(summary.rounds_to_target)}`
    : "";
  const otherwise = accuracy == null ? "not evaluated" : loss == null ? "" : `loss ${format.number(loss)}`;
  const roundsUpToTarget = accuracy < target && format.percent(accuracy) === format.percent(target);
  return tile(
    "Accuracy",
    roundsUpToTarget ? format.percentTick(accuracy) : format.percent(accuracy),
    null,
    target ? `target ${format.percentTick(target)}${reached}` : otherwise,
  );
}

function nodesTile({ rows, online, is_current }) {
  const named = (state) => rows.filter((node) => node.state === state).map((node) => node.name);
  const troubles = Object.entries({ offline: "offline", problem: "cannot take part", slow: "slow" })
    .filter(([state]) => named(state).length)
    .map(([state, text]) => `${format.names(named(state), 2)} ${text}`);
  if (named("unknown").length)
    return tile("Nodes online", "–", `of ${rows.length}`, "no recent report", true);
  const detail = troubles.join(", ") || (rows.length ? "all keeping up" : "none has joined");
  return tile(
    is_current ? "Nodes online" : "Nodes at the end",
    online,
    `of ${rows.length}`,
    detail,
    troubles.length,
  );
}

function neverHeardTile({ summary, settings }, rounds) {
  if (!format.hasLastingDevices(settings)) {
    const empty = rounds.delivered.filter((count) => !count).length;
    return tile("Empty rounds", format.whole(empty), null, "with nothing delivered");
  }
  const unheard = summary.never_heard;
  const detail = unheard.length
    ? format.devices(unheard)
    : summary.delivered
      ? "every device got through"
      : "";
  return tile("Never heard", format.whole(unheard.length), null, detail, unheard.length);
}
