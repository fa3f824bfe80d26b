// A study: its progress, and each setting averaged over its paths.

import { address, get } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paced } from "../lib/pace.js";
import { badge, card, command, download, meter, notice, table } from "../lib/parts.js";
import { MAX_CURVES, curvesPanel, keyed } from "../panels/curves.js";

const COMPLETE = ["finished", "empty_cell", "diverged"];
const LIVE = ["starting", "waiting", "running"];

export function studyView(parameters) {
  const id = parameters.get("study") ?? ".";
  const [top, bottom] = [el("div.stack"), el("div.stack")];
  const curves = curvesPanel("Learning, averaged over complete paths", ["round", "air_seconds"]);

  async function refresh() {
    const study = await get("study", { study: id });
    const { name, settings } = study;
    document.title = `${name} · cellfed`;
    update(top, heading(study, id));
    curves.show(
      settings.slice(0, MAX_CURVES),
      settings.map(({ figures }) => figures.target_accuracy).filter(Boolean),
    );
    const drawn = settings.length > MAX_CURVES ? `The first ${MAX_CURVES} are drawn. ` : "";
    const aside = el("small", {}, `${drawn}Means, with 95% intervals over paths`);
    update(bottom, card("Settings", aside, table(columns(study), settings)));
  }

  return { element: el("div.stack", {}, top, curves.element, bottom), refresh: paced(refresh) };
}

function heading({ name, path, statuses, has_results }, id) {
  const count = (kinds) => kinds.reduce((sum, kind) => sum + (statuses[kind] ?? 0), 0);
  const [complete, total] = [count(COMPLETE), count(Object.keys(statuses))];
  const progress = `${format.whole(complete)} of ${format.count(total, "run")} complete.`;
  const [tone, next] =
    complete === total
      ? ["finished", ["Make tables and figures with ", command(`cellfed report ${format.shellWord(path)}`)]]
      : count(LIVE)
        ? ["running", "The averages grow as runs finish."]
        : ["stopped", "None is running. Repeat the sweep's command to do the rest."];
  return [
    el(
      "div.row.spread",
      {},
      el(
        "div.row",
        {},
        el("h1", {}, name),
        Object.entries(statuses).map(([status, runs]) => badge(status, ` ${format.whole(runs)}`)),
      ),
      has_results && download("CSV", "results.csv", { study: id }),
    ),
    notice(tone, progress, next),
    complete < total && meter(["delivered", complete / total]),
  ];
}

function columns({ name, settings }) {
  const has = (field) => settings.some(({ figures }) => figures[field] != null);
  const estimate = (title, field, show) => [
    title,
    ({ figures }) => {
      const [value, low, high] = ["", "_low", "_high"].map((end) => figures[field + end]);
      const isTried = figures.target_accuracy && figures.paths > figures.paths_incomplete;
      if (value == null) return isTried && field.endsWith("to_target") ? "not reached" : "–";
      return [
        show(value),
        low != null && el("small.below", {}, `${show(low)} to ${high == null ? "never" : show(high)}`),
      ];
    },
    "number",
  ];
  const paths = (setting) => {
    const more = setting.figures.paths - setting.runs.length;
    const all = address("#runs", { search: `${name} ${setting.name}` });
    return el(
      "div.row.tight",
      {},
      setting.runs.map(pathLink),
      more > 0 && el("a", { href: all }, `+${more}`),
    );
  };
  const label = (setting, index = settings.indexOf(setting)) =>
    index < MAX_CURVES ? keyed(index, setting.name) : setting.name;
  return [
    ["Setting", label],
    has("accuracy")
      ? estimate("Accuracy", "accuracy", format.percent)
      : estimate("Loss", "loss", format.number),
    has("target_accuracy") && estimate("Rounds to target", "rounds_to_target", format.number),
    has("target_accuracy")
      ? estimate("Air time to target", "air_seconds_to_target", format.seconds)
      : estimate("Air time", "air_seconds", format.seconds),
    estimate("Delivered a round", "mean_delivered", format.number),
    has("mean_delivered_theory") && estimate("Theory", "mean_delivered_theory", format.number),
    ["Paths", paths, "prose"],
  ].filter(Boolean);
}

/** A run that has not begun has no folder to show. */
function pathLink({ id, status, message }, index) {
  const title = [`Path ${index}: ${format.words(status)}`, message].filter(Boolean).join(". ");
  const href = status !== "pending" && address("#run", { run: id });
  const text =
    status === "finished" || status === "pending" ? `${index}` : `${index} ${status.replace("_", " ")}`;
  return el("a", { class: `path ${status}`, href, title, "aria-label": title }, text);
}
