// The page's one tooltip.

import { el, update } from "./dom.js";

const tooltip = document.getElementById("tooltip");
const GAP_PX = 14;

/** `rows` are [label, value], and the place is in the window's pixels. */
export function showTooltip(x, y, title, rows) {
  update(
    tooltip,
    el("strong", {}, title),
    rows.map(([label, value]) => el("div", {}, el("span.muted", {}, label), el("b", {}, value))),
  );
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const left = x + GAP_PX + width < innerWidth - GAP_PX ? x + GAP_PX : Math.max(x - GAP_PX - width, 4);
  tooltip.style.left = `${left}px`;
  tooltip.style.top = `${Math.max(Math.min(y + GAP_PX, innerHeight - height - 4), 4)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

addEventListener("wheel", hideTooltip, { passive: true });
addEventListener("touchmove", hideTooltip, { passive: true });
addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());

/** The step that an arrow key asks for, or 0. */
export function arrowStep(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0;
  if (step) event.preventDefault();
  return step;
}
