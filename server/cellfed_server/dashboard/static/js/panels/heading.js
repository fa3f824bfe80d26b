// A run's name and status, what to do next, its downloads and its settings.

import { address } from "../lib/api.js";
import { el } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, chips, command, download, notice } from "../lib/parts.js";

const MAX_CHIPS = 12;

export function heading(run) {
  const { summary, id } = run;
  const changed = Object.entries(run.changed).filter(([key]) => key !== "radio.scheme");
  const scheme = el("span.chip", {}, el("b", {}, `${format.words(run.settings["radio.scheme"])} uplink`));
  return [
    el(
      "div.row.spread",
      {},
      el(
        "div.row",
        {},
        el("h1", {}, run.name),
        badge(summary.status),
        el("small", {}, format.date(summary.created_at)),
      ),
      el(
        "div.row.tight",
        {},
        run.study && el("a.button", { href: address("#study", { study: run.study }) }, "Its study"),
        download("CSV", "rounds.csv", { run: id }),
        download("Scenario", "scenario.toml", { run: id }),
        run.has_model && download("Model", "model.safetensors", { run: id }),
      ),
    ),
    el(
      "div.row.tight",
      {},
      summary.source === "app" && el("span.chip", {}, el("b", {}, "Your Flower app")),
      scheme,
      chips(Object.fromEntries(changed.slice(0, MAX_CHIPS))),
      changed.length > MAX_CHIPS && el("small", {}, `and ${changed.length - MAX_CHIPS} more`),
    ),
    !(run.problems.length && summary.status === "finished") && advice(run),
    run.problems.map((problem) => notice("damaged", "Damaged.", problem)),
  ];
}

function advice({ summary, path, settings, study, has_model }) {
  const { status, message, source, accuracy, rounds_to_target } = summary;
  const resume = study
    ? "Repeat the sweep's command to go on."
    : source === "app"
      ? "Run your app again to repeat it."
      : ["Go on with ", command(`cellfed resume ${format.shellWord(path)}`)];
  const hasMissed = settings["learning.target_accuracy"] && accuracy != null && !rounds_to_target;
  const compare = el("a", { href: "#runs" }, "compare it with other runs");
  const [title, next] =
    {
      starting: ["Starting.", "The first round appears here by itself."],
      waiting: [
        "Waiting for nodes.",
        ["Training goes on once they join. On each board, start ", command("cellfed-node")],
      ],
      failed: ["The run failed.", resume],
      stopped: ["The run was stopped.", resume],
      interrupted: ["The run's process has gone.", resume],
      diverged: ["The run diverged.", message ? "" : "Lower the learning rate, or the interference."],
      empty_cell: ["Nothing can arrive.", ""],
      finished: hasMissed
        ? ["Finished below its target.", ["Raise learning.rounds, or ", compare, "."]]
        : [
            "Finished.",
            [`Replay its rounds below${has_model ? ", download the model," : ""} or `, compare, "."],
          ],
    }[status] ?? [];
  return title && notice(status, title, message && `${message} `, next);
}

export function settingsList({ settings, changed }) {
  return Object.entries(settings).map(([key, value]) =>
    el("div", { class: key in changed && "changed" }, el("dt", {}, key), el("dd", {}, format.setting(value))),
  );
}
