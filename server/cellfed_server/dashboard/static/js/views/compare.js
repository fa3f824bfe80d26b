// Chosen runs side by side.

import { get } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paced } from "../lib/pace.js";
import { badge, card, notice, runLink, table, welcome } from "../lib/parts.js";
import { curvesPanel, keyed } from "../panels/curves.js";

export function compareView(parameters) {
  const ids = parameters.getAll("run");
  if (!ids.length) {
    return {
      element: welcome("Nothing to compare", el("a.button", { href: "#runs" }, "Choose runs")),
      refresh() {},
    };
  }
  const [top, bottom, curves] = [el("div.stack"), el("div.stack"), curvesPanel("Learning")];

  async function refresh() {
    const { runs, differing, problems } = await get("compare", { run: ids });
    document.title = "Comparison · cellfed";
    const name = ["Run", (run) => keyed(runs.indexOf(run), runLink(run))];
    const settings = runs.map((run) => [run.name, (key) => format.setting(run.settings[key])]);
    const targets = runs.map((run) => run.settings["learning.target_accuracy"]);
    const reference = runs.length > 0 && el("small", {}, `Accuracy lost is against ${runs[0].name}`);
    update(
      top,
      el(
        "div.row.spread",
        {},
        el("h1", {}, `Comparing ${format.count(runs.length, "run")}`),
        el("a.button", { href: "#runs" }, "Choose others"),
      ),
      problems.map((problem) => notice("damaged", "Left out.", problem)),
      card("Results", reference, table([name, ...resultColumns(runs)], runs)),
    );
    curves.show(runs, targets);
    update(
      bottom,
      card(
        "Settings that differ",
        null,
        differing.length
          ? table([["Setting", (key) => key], ...settings], differing)
          : el("p.muted", {}, "None: they share one scenario."),
      ),
    );
  }

  return { element: el("div.stack", {}, top, curves.element, bottom), refresh: paced(refresh) };
}

function resultColumns(runs) {
  const column = (heading, value, show) =>
    runs.some((run) => value(run) != null) && [heading, (run) => show(value(run)), "number"];
  const points = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)} points`);
  const unheard = ({ summary }) =>
    summary.never_heard.length
      ? `${summary.never_heard.length}: ${format.devices(summary.never_heard)}`
      : "none";
  return [
    ["Status", (run) => badge(run.summary.status)],
    column("Rounds", (run) => run.summary.rounds, format.whole),
    column("Accuracy", (run) => run.summary.accuracy, format.percent),
    column("Accuracy lost", (run) => (run === runs[0] ? null : run.accuracy_lost), points),
    column("Loss", (run) => run.summary.loss, format.number),
    column("Air time", (run) => run.summary.air_seconds, format.seconds),
    column("Air time to target", (run) => run.summary.air_seconds_to_target, format.seconds),
    column(
      "Uploaded",
      (run) => (run.settings["radio.scheme"] === "analog" ? null : run.summary.uplink_bytes),
      format.bytes,
    ),
    column("Delivered a round", (run) => run.mean_delivered, format.number),
    ["Never heard", (run) => (format.hasLastingDevices(run.settings) ? unheard(run) : "–"), "prose"],
  ].filter(Boolean);
}
