// What can become of a device in a round. Each fate has its own shape, so colour is never needed.

import { svg } from "../lib/dom.js";

const circle = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

/** In the order of `status` in cells.jsonl. */
export const FATES = ["delivered", "outage", "silent", "failed", "late"];

const SHAPES = {
  delivered: circle(5),
  outage: circle(4),
  silent: "M-3.5 -3.5h7v7h-7z",
  failed: "M-4 -4l8 8M4 -4l-8 8",
  late: "M0 -5.5l5.5 10h-11z",
  interferer: circle(2),
};

export function mark(fate, transform) {
  return svg("path", { class: `mark ${fate}`, d: SHAPES[fate], transform });
}
