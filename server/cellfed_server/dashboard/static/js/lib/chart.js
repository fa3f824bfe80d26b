// A chart with its key, tooltip and arrow keys, drawn by uPlot.
//
// An axis is { label, format, tick?, range?, isLog?, isWhole? }. A series is { label, tone, look, x, y },
// where `look` is line, faint, area, dashed, dots or bars. With `level` for x and y, it is a flat line.

import { el, update } from "./dom.js";
import * as format from "./format.js";
import { swatch } from "./parts.js";
import { colour, font, keepPainted } from "./theme.js";
import { arrowStep, hideTooltip, showTooltip } from "./tooltip.js";

const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
const MAX_BARS = 400;
const MAX_TOOLTIP_ROWS = 12;

export class Chart {
  #area = el("div.plot", { tabindex: 0, role: "img" });
  #key = el("div.key");
  #marker = el("div.marker", { hidden: true });
  #plot = null;
  #shape = "";
  #spec = null;
  #markedX = null;
  element = el("figure.chart", {}, this.#area, this.#key);

  constructor() {
    keepPainted(
      this.#area,
      () => this.#paint(),
      () => this.#clear(),
    );
    this.#area.onkeydown = (event) => this.#step(arrowStep(event));
    this.#area.onblur = hideTooltip;
  }

  /** `blank` is what to say if no series has a point. */
  draw({ x, y, series, blank }) {
    const measured = series
      .filter((one) => one.x)
      .map((one) => withoutGaps(one, y.isLog))
      .filter((one) => one.x.length);
    const ends = [
      Math.min(...measured.map((one) => one.x[0])),
      Math.max(...measured.map((one) => one.x.at(-1))),
    ];
    const levels = series
      .filter((one) => one.level != null)
      .map((one) => ({ ...one, look: "dashed", x: ends, y: [one.level, one.level] }));
    this.#spec = { x, y, blank, series: measured.length ? [...measured, ...levels] : [] };
    this.#paint();
  }

  /** Stand a line at `x`, or take it away with null. */
  mark(x) {
    this.#markedX = x;
    this.#marker.hidden = x == null || !this.#plot;
    if (!this.#marker.hidden) this.#marker.style.left = `${this.#plot.valToPos(x, "x")}px`;
  }

  #clear() {
    this.#plot?.destroy();
    this.#plot = null;
    this.#area.replaceChildren();
  }

  #paint() {
    const size = { width: this.#area.clientWidth, height: this.#area.clientHeight };
    if (!this.#spec || !size.width) return;
    const { x, y, series, blank } = this.#spec;
    update(
      this.#key,
      series.map((one) => el("span", {}, swatch(one.tone, one.look), one.label)),
    );
    this.#area.ariaLabel = series.length
      ? `${y.label} against ${x.label}. Arrow keys read the values.`
      : blank;
    if (!series.length) {
      this.#clear();
      return this.#area.append(el("p.blank", {}, blank));
    }
    const data = uPlot.join(series.map((one) => [one.x, one.y]));
    const looks = series.map((one) => [one.tone, one.look, one.x.length === 1, one.x.length > MAX_BARS]);
    const shape = JSON.stringify([x, y, looks, size, colour("text")]);
    if (this.#plot && shape === this.#shape) return this.#plot.setData(data);
    this.#clear();
    this.#shape = shape;
    this.#plot = new uPlot({ ...size, ...this.#options() }, data, this.#area);
    this.#plot.over.append(this.#marker);
    this.#plot.over.addEventListener("mouseleave", hideTooltip);
  }

  #options() {
    const { x, y, series } = this.#spec;
    return {
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false } },
      scales: {
        x: { time: false, range: (_, least, most) => x.range ?? [0, most || 1] },
        y: y.isLog ? { distr: 3 } : { range: (_, least, most) => y.range ?? [0, 1.08 * most || 1] },
      },
      axes: [axis(x, { size: 24, space: 56, grid: { show: false } }), axis(y, { size: 44, space: 30 })],
      series: [{}, ...series.map(pen)],
      hooks: { setCursor: [() => this.#explain()], draw: [() => this.mark(this.#markedX)] },
    };
  }

  #step(step) {
    if (!step || !this.#plot) return;
    const xs = this.#plot.data[0];
    const index = Math.max(0, Math.min((this.#plot.cursor.idx ?? xs.length) + step, xs.length - 1));
    this.#plot.setCursor({ left: this.#plot.valToPos(xs[index], "x"), top: 10 });
  }

  #explain() {
    const { idx, left, top } = this.#plot?.cursor ?? {};
    if (idx == null) return;
    const { x, y, series } = this.#spec;
    const [at, box] = [this.#plot.data[0][idx], this.#plot.over.getBoundingClientRect()];
    const rows = series
      .filter((one) => one.x[0] <= at && at <= one.x.at(-1))
      .slice(0, MAX_TOOLTIP_ROWS)
      .map((one) => [
        [swatch(one.tone, one.look), one.label],
        y.format(one.y[one.x.findLastIndex((value) => value <= at)]),
      ]);
    showTooltip(box.left + left, box.top + top, x.format(at), rows);
  }
}

function withoutGaps(series, isLog) {
  const isDrawn = (_, index) => series.y[index] != null && (!isLog || series.y[index] > 0);
  return { ...series, x: series.x.filter(isDrawn), y: series.y.filter(isDrawn) };
}

function axis({ label, tick = format.tick, isWhole, isLog }, layout) {
  return {
    label,
    labelSize: 16,
    labelFont: font(),
    font: font(),
    stroke: colour("muted"),
    ticks: { show: false },
    grid: { stroke: colour("line"), width: 1, ...(isLog && { filter: decades }) },
    values: (_, ticks) => ticks.map((value) => (value == null ? "" : tick(value))),
    ...(isWhole && { incrs: WHOLE_STEPS }),
    ...(isLog && { filter: decades }),
    ...layout,
  };
}

/** The powers of ten among a logarithmic axis's ticks, thinned out to six. */
function decades(_, ticks) {
  const powers = ticks.filter((value) => Math.abs(Math.log10(value) - Math.round(Math.log10(value))) < 1e-6);
  const kept = powers.filter((_, index) => index % Math.ceil(powers.length / 6) === 0);
  return ticks.map((value) => (powers.length < 2 || kept.includes(value) ? value : null));
}

function pen({ tone, look, x }) {
  const stroke = colour(tone);
  const line = { stroke, width: 2, spanGaps: true, points: { show: x.length === 1, size: 7, fill: stroke } };
  if (look === "faint") return { ...line, width: 1 };
  if (look === "dashed") return { ...line, width: 1.5, dash: [6, 5] };
  if (look === "dots") return { ...line, paths: () => null, points: { ...line.points, show: true } };
  if (look === "area") return { ...line, fill: ({ ctx, bbox }) => fade(ctx, bbox, tone) };
  if (look !== "bars") return line;
  if (x.length > MAX_BARS) return { ...line, width: 1, stroke: colour(tone, 0.3) };
  return {
    width: 0,
    fill: colour(tone, 0.3),
    paths: uPlot.paths.bars({ size: [0.8, 18], align: -1 }),
    points: { show: false },
  };
}

function fade(context, box, tone) {
  const gradient = context.createLinearGradient(0, box.top, 0, box.top + box.height);
  gradient.addColorStop(0, colour(tone, 0.28));
  gradient.addColorStop(1, colour(tone, 0));
  return gradient;
}
