// The slider that chooses a round. At its right end it follows the run.

import { el, svg, update } from "../lib/dom.js";

const STEP_MS = 250;
const ICONS = { Play: "M4 2l10 6-10 6z", Pause: "M3 2h3.5v12H3zM9.5 2H13v12H9.5z" };

export function replayControls(onChange) {
  let length = 0,
    chosen = null,
    timer = null;
  const index = () => chosen ?? length - 1;

  const slider = el("input", {
    type: "range",
    min: 1,
    "aria-label": "Round to show",
    oninput: () => choose(slider.valueAsNumber - 1),
  });
  const play = el("button.icon", { type: "button", onclick: togglePlay });
  const latest = el("button", { type: "button", onclick: () => choose(length) }, "Latest");

  function moveTo(wanted) {
    chosen = wanted >= length - 1 ? null : Math.max(wanted, 0);
    if (chosen === null || !slider.isConnected) pause();
    paint();
    onChange();
  }

  function choose(wanted) {
    pause();
    moveTo(wanted);
  }

  function pause() {
    clearInterval(timer);
    timer = null;
  }

  function togglePlay() {
    if (timer) return choose(index());
    timer = setInterval(() => moveTo(index() + 1), STEP_MS);
    moveTo(chosen ?? 0);
  }

  function paint() {
    play.ariaLabel = timer ? "Pause" : "Play";
    update(
      play,
      svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[play.ariaLabel] })),
    );
    slider.max = Math.max(length, 1);
    slider.value = index() + 1;
    slider.disabled = play.disabled = length < 2;
    latest.disabled = chosen === null;
  }

  function setLength(count) {
    length = count;
    if (chosen >= length) chosen = null;
    paint();
  }

  const element = el("div.replay", {}, play, slider, latest);
  return { element, index, choose, setLength, isFollowing: () => chosen === null };
}
