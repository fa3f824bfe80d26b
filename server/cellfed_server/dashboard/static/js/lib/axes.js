// The axes that several charts share.

import * as format from "./format.js";
import { choice } from "./parts.js";

/** By the name of their column. */
export const CLOCKS = {
  round: { name: "Round", label: "Round", isWhole: true, format: (value) => `Round ${format.whole(value)}` },
  air_seconds: { name: "Air time", label: "Air time (s)", format: format.seconds },
  wall_seconds: { name: "Wall time", label: "Wall time (s)", format: format.seconds },
};

export const share = (label, range) => ({
  label: `${label} (%)`,
  format: format.percent,
  tick: format.percentTick,
  range,
});

export function clockChoice(onChoose, clocks = Object.keys(CLOCKS)) {
  return choice("Plot against", Object.fromEntries(clocks.map((key) => [key, CLOCKS[key].name])), onChoose);
}

export const ACCURACY = share("Accuracy", [0, 1]);

/** Regression has no accuracy, and an app may report no loss. The chart that is left takes the room. */
export function showMeasured(pair, accuracies, losses) {
  const [hasAccuracy, hasLoss] = [accuracies, losses].map((curves) =>
    curves.flat().some((one) => one != null),
  );
  const [accuracy, loss] = pair.children;
  [accuracy.hidden, loss.hidden] = [hasLoss && !hasAccuracy, hasAccuracy && !hasLoss];
  pair.classList.toggle("single", hasAccuracy !== hasLoss);
}

/** Logarithmic once a loss has grown so far that it would flatten the rest. */
export function lossAxis(curves) {
  const values = curves.flat().filter((value) => value != null);
  const least = values.reduce((a, b) => Math.min(a, b), Infinity);
  const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const range = least < 0 ? [1.1 * least, Math.max(1.1 * most, 0)] : undefined;
  return {
    label: "Loss (mean per sample)",
    format: format.number,
    isLog: least > 0 && most > 100 * least,
    range,
  };
}
