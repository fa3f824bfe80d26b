// The learning curves of several runs, or of several groups of runs, on shared axes.

import { ACCURACY, CLOCKS, clockChoice, lossAxis, showMeasured } from "../lib/axes.js";
import { Chart } from "../lib/chart.js";
import { el } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, swatch } from "../lib/parts.js";

const TONES = 8;
const LOOKS = ["line", "dashed", "faint"];
export const MAX_CURVES = TONES * LOOKS.length;
const penOf = (index) => ({
  tone: `series-${index % TONES}`,
  look: LOOKS[Math.floor(index / TONES) % LOOKS.length],
});

/** A name behind the swatch of its curve. */
export function keyed(index, name) {
  const { tone, look } = penOf(index);
  return el("span.name", {}, swatch(tone, look), name);
}

export function curvesPanel(title, clocks) {
  let contenders = [],
    target = null,
    clock = "round";
  const [accuracy, loss] = [new Chart(), new Chart()];
  const charts = el("div.pair.tall", {}, accuracy.element, loss.element);

  function paint() {
    const series = (measure) =>
      contenders.map(({ name, curve }, index) => ({
        label: name,
        ...penOf(index),
        x: curve[clock],
        y: curve[measure],
      }));
    const columns = (measure) => contenders.map(({ curve }) => curve[measure]);
    showMeasured(charts, columns("accuracy"), columns("loss"));
    const goal = { label: `Target ${format.percentTick(target)}`, tone: "muted", level: target };
    accuracy.draw({
      x: CLOCKS[clock],
      y: ACCURACY,
      series: [...series("accuracy"), goal],
      blank: "No accuracy has been reported.",
    });
    const y = lossAxis(columns("loss"));
    loss.draw({ x: CLOCKS[clock], y, series: series("loss"), blank: "No loss has been reported." });
  }

  /** Each has a `name`, and a `curve` with a column for each clock and measure. A shared target is drawn. */
  function show(all, targets) {
    [contenders, target] = [all, new Set(targets).size === 1 ? targets[0] : null];
    paint();
  }

  const chooser = clockChoice((chosen) => {
    clock = chosen;
    paint();
  }, clocks);
  return { element: card(title, chooser, charts), show };
}
