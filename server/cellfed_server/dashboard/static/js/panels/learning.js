// Accuracy and loss against round, air time or wall time.

import { ACCURACY, CLOCKS, clockChoice, lossAxis, showMeasured } from "../lib/axes.js";
import { Chart } from "../lib/chart.js";
import { el } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card } from "../lib/parts.js";

export function learningPanel() {
  let run,
    rounds,
    clock = "round",
    markedIndex = null;
  const [accuracy, loss] = [new Chart(), new Chart()];
  const charts = el("div.pair", {}, accuracy.element, loss.element);

  function paint() {
    const isTimeless = clock === "air_seconds" && rounds.air_seconds.at(-1) === 0;
    const [x, target] = [isTimeless ? [] : rounds[clock], run.settings["learning.target_accuracy"]];
    const blank = (measure) =>
      isTimeless ? "This run takes no air time." : `No ${measure} has been reported.`;
    // Before its first evaluation a classifier has only a training loss, and must not pass for a regression.
    const losses = rounds.accuracy.some(Number.isFinite) ? [rounds.loss, rounds.train_loss] : [rounds.loss];
    showMeasured(charts, [rounds.accuracy], losses);
    accuracy.draw({
      x: CLOCKS[clock],
      y: ACCURACY,
      blank: blank("accuracy"),
      series: [
        { label: "Test accuracy", tone: "delivered", look: "area", x, y: rounds.accuracy },
        { label: `Target ${format.percentTick(target)}`, tone: "outage", level: target },
      ],
    });
    loss.draw({
      x: CLOCKS[clock],
      y: lossAxis([rounds.loss, rounds.train_loss]),
      blank: blank("loss"),
      series: [
        { label: "Training loss", tone: "silent", look: "faint", x, y: rounds.train_loss },
        { label: "Test loss", tone: "late", look: "line", x, y: rounds.loss },
      ],
    });
    mark(markedIndex);
  }

  function mark(index) {
    markedIndex = index;
    for (const chart of [accuracy, loss]) chart.mark(index === null ? null : rounds[clock][index]);
  }

  function show(...state) {
    [run, rounds] = state;
    paint();
  }

  const chooser = clockChoice((chosen) => {
    clock = chosen;
    paint();
  });
  return { element: card("Learning", chooser, charts), show, mark };
}
