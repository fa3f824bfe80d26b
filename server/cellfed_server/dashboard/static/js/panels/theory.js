// What the radio did, beside what the closed forms say it does.

import { Unreachable, tryGet } from "../lib/api.js";
import { CLOCKS, share } from "../lib/axes.js";
import { Chart } from "../lib/chart.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "../lib/parts.js";

const DISTANCE_REFRESH_MS = 2000;
const BLANK = "No round yet.";
const MEASURED = { tone: "delivered", look: "line" };
const THEORY = { tone: "outage", look: "dashed" };

function runningMean(values) {
  let sum = 0;
  return values.map((value, index) => (sum += value) / (index + 1));
}

export function theoryPanel() {
  let run,
    distancesCursor = null,
    nextFetchAt = 0;
  const charts = { delivered: new Chart(), distance: new Chart(), empty: new Chart(), analog: new Chart() };
  const notes = el("small");

  function show(latest, rounds) {
    run = latest;
    const [{ forms }, x] = [run.theory, rounds.round];
    update(notes, run.theory.notes.join(" "));

    const mean = runningMean(rounds.delivered);
    charts.delivered.draw({
      x: CLOCKS.round,
      y: { label: "Delivered (devices)", format: format.number, isWhole: true },
      blank: BLANK,
      series: [
        { label: "Each round", tone: "delivered", look: "bars", x, y: rounds.delivered },
        { ...MEASURED, label: `Mean ${format.number(mean.at(-1))}`, x, y: mean },
        {
          ...THEORY,
          label: `${forms?.label} ${format.number(forms?.mean_delivered)}`,
          level: forms?.mean_delivered,
        },
      ],
    });

    const empty = runningMean(rounds.delivered.map((count) => Number(count === 0)));
    const level = forms?.p_empty ?? forms?.p_empty_poisson;
    const label = forms?.p_empty == null ? `${forms?.label}, if Poisson,` : forms.label;
    const isRare = level < 0.01 && empty.every((value) => value < 0.01);
    charts.empty.draw({
      x: CLOCKS.round,
      y: share("Empty rounds so far", isRare ? [-0.0005, 0.01] : undefined),
      blank: BLANK,
      series: [
        { ...MEASURED, label: `Measured ${format.percent(empty.at(-1))}`, x, y: empty },
        { ...THEORY, label: `${label} ${format.number(100 * level)}%`, level },
      ],
    });

    charts.analog.element.hidden = run.settings["radio.scheme"] !== "analog";
    charts.analog.draw({
      x: CLOCKS.round,
      y: { label: "Aggregation error (MSE)", format: format.number, isLog: true },
      blank: x.length ? "No interference has reached the sum." : BLANK,
      series: [
        { ...MEASURED, label: "Measured", x, y: rounds.analog_error },
        { ...THEORY, label: forms?.label, x: forms ? x : [], y: rounds.analog_error_expected },
      ],
    });
  }

  /** This reads much of the log, so a live run asks less often than for the rest. */
  async function refreshDistances(cursor) {
    if (cursor === distancesCursor || performance.now() < nextFetchAt) return;
    nextFetchAt = Infinity;
    const { value, problem, error } = await tryGet("distance", { run: run.id });
    nextFetchAt = performance.now() + (value?.rounds ? DISTANCE_REFRESH_MS : 0);
    if (error instanceof Unreachable) return;
    distancesCursor = cursor;
    const [{ forms }, unit] = [run.theory, format.lengthUnit(run.settings)];
    const scaled = (distances = []) => distances.map((distance) => distance * unit.perUnit);
    charts.distance.draw({
      x: { label: `Distance (${unit.name})`, format: (at) => `${format.number(at)} ${unit.symbol}` },
      y: share("Success", [0, 1.04]),
      blank: problem ?? "No device has sent yet.",
      series: [
        {
          ...MEASURED,
          look: "dots",
          label: `Measured in ${format.count(value?.rounds, "round")}`,
          x: scaled(value?.distance),
          y: value?.success ?? [],
        },
        {
          ...THEORY,
          label: forms?.label,
          x: problem ? [] : scaled(forms?.distance),
          y: forms?.success ?? [],
        },
      ],
    });
  }

  const row = el(
    "div.trio",
    {},
    Object.values(charts).map((chart) => chart.element),
  );
  return { element: card("Measurement beside theory", notes, row), show, refreshDistances };
}
