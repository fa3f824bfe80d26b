// Sub-carrier against round: who got through, and where devices collided.

import { Unreachable, coalesced, tryGet } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { card, swatch } from "../lib/parts.js";
import { colour, font, keepPainted } from "../lib/theme.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";

const MARGIN = { left: 42, right: 2, top: 3, bottom: 36 };
const COLUMN_PX = 19;
const MAX_COLUMNS = 100;
const MIN_DIGIT_PX = 12;

export function hoppingPanel(onChoose) {
  let run,
    rounds,
    index,
    first = 0,
    fetched,
    answer = {};
  const canvas = el("canvas", { role: "img", "aria-label": "Sub-carrier against round" });
  const [blank, key] = [el("p.blank", { hidden: true }), el("div.key")];
  const area = el("div.plot", {}, canvas, blank);

  const isAnalog = () => run.settings["radio.scheme"] === "analog";

  function grid() {
    const [width, height] = [
      area.clientWidth - MARGIN.left - MARGIN.right,
      area.clientHeight - MARGIN.top - MARGIN.bottom,
    ];
    const columns = Math.max(1, Math.min(Math.floor(width / COLUMN_PX), MAX_COLUMNS));
    const rows = run.settings["radio.subcarriers"];
    const [w, h] = [width / columns, height / rows];
    return {
      columns,
      rows,
      w,
      h,
      width,
      height,
      x: (column) => MARGIN.left + column * w,
      y: (row) => MARGIN.top + height - (row + 1) * h,
    };
  }

  const load = coalesced(async () => {
    if (!run || !area.clientWidth) return;
    const [{ columns }, length] = [grid(), rounds.round.length];
    // The stretch stays still while the chosen round is in it.
    if (index < first || index >= first + columns) first = index - Math.floor(columns / 2);
    first = Math.max(0, Math.min(first, length - columns));
    const [offset, count] = [rounds.cell_offset[first], Math.min(columns, length - first)];
    const identity = `${first} ${count} ${rounds.wall_seconds[first + count - 1]}`;
    if (identity !== fetched) {
      const fresh = offset == null ? {} : await tryGet("hops", { run: run.id, offset, count });
      if (fresh.error instanceof Unreachable) return;
      [fetched, answer] = [identity, fresh];
    }
    paint();
  });

  function paint() {
    const isIdeal = run.settings["radio.scheme"] === "ideal";
    canvas.hidden = isIdeal || !answer.value?.length;
    blank.hidden = !canvas.hidden;
    update(blank, isIdeal ? "The ideal channel has no sub-carriers." : (answer.problem ?? "No round yet."));
    const layout = grid();
    const sharing = isAnalog() ? "devices in the sum" : "devices collided";
    update(
      key,
      !canvas.hidden && [
        el("span", {}, swatch("delivered", "block"), "delivered"),
        el("span", {}, swatch("outage", "hollow"), "all lost"),
        el("span", {}, el("b", {}, layout.h < MIN_DIGIT_PX ? "•" : "2+"), sharing),
      ],
    );
    if (canvas.hidden) return;
    [canvas.width, canvas.height] = [area.clientWidth, area.clientHeight].map(
      (size) => size * devicePixelRatio,
    );
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: font(), textAlign: "center", textBaseline: "middle" });
    paintAxes(context, layout, answer.value);
    paintTiles(context, layout, answer.value, rounds.round[index]);
  }

  function under({ offsetX, offsetY }) {
    const { w, h, height, rows } = grid();
    const [hop, row] = [
      answer.value?.[Math.floor((offsetX - MARGIN.left) / w)],
      Math.floor((MARGIN.top + height - offsetY) / h),
    ];
    return hop && row >= 0 && row < rows ? { hop, row } : null;
  }

  canvas.onpointermove = (event) => {
    const tile = under(event);
    if (!tile) return hideTooltip();
    const [, senders, delivered] = tile.hop.used.find(([row]) => row === tile.row) ?? [0, 0, 0];
    showTooltip(event.clientX, event.clientY, `Round ${tile.hop.round}, sub-carrier ${tile.row}`, [
      [senders > 1 && !isAnalog() ? "Collided" : "Sent", senders],
      ["Delivered", delivered],
    ]);
  };
  canvas.onmouseleave = hideTooltip;
  canvas.onclick = (event) => under(event) && onChoose(rounds.round.indexOf(under(event).hop.round));
  keepPainted(area, load);

  function show(...state) {
    [run, rounds, index] = state;
    load();
  }

  return { element: card("Frequency hopping", key, el("div.hopping", {}, area)), show };
}

function paintAxes(context, { x, y, w, h, rows, width, height }, hops) {
  context.fillStyle = colour("muted");
  const every = hops.at(-1).round >= 10000 ? 10 : 5;
  hops.forEach(({ round }, column) => {
    if (round % every === 0 || round === 1)
      context.fillText(format.whole(round), x(column) + w / 2, MARGIN.top + height + 12);
  });
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(15 / h)));
  for (let row = 0; row < rows; row += step) context.fillText(row, MARGIN.left - 13, y(row) + h / 2);
  context.fillText("Round", MARGIN.left + width / 2, MARGIN.top + height + 29);
  context.save();
  context.rotate(-Math.PI / 2);
  context.fillText("Sub-carrier (index)", -MARGIN.top - height / 2, 7);
  context.restore();
}

function paintTiles(context, { x, y, w, h, rows, columns, height }, hops, chosenRound) {
  const gap = h > 6 ? 2 : 0;
  const box = (left, top, tall, inset = 0) => {
    context.beginPath();
    context.roundRect(
      left + 1 + inset,
      top + gap / 2 + inset,
      w - 2 - 2 * inset,
      Math.max(tall - gap - 2 * inset, 1),
      gap * 1.5,
    );
  };
  context.fillStyle = colour("raised");
  for (let column = 0; column < columns; column++) {
    for (let row = gap ? 0 : rows - 1; row < rows; row++) {
      box(x(column), y(row), gap ? h : height);
      context.fill();
    }
  }
  hops.forEach(({ round, used }, column) => {
    for (const [row, senders, delivered] of used) {
      box(x(column), y(row), h, delivered ? 0 : 0.5);
      context.fillStyle = delivered
        ? colour("delivered", senders > 1 && gap ? 0.3 : 0.9)
        : gap
          ? colour("card")
          : colour("outage", 0.6);
      context.fill();
      context.strokeStyle = colour("outage", 0.75);
      if (!delivered && gap) context.stroke();
      if (senders < 2) continue;
      context.fillStyle = colour(!delivered && gap ? "outage" : "text");
      const [middleX, middleY] = [x(column) + w / 2, y(row) + h / 2];
      if (h >= MIN_DIGIT_PX) context.fillText(senders, middleX, middleY + 0.5, w - 4);
      else context.fillRect(middleX - 1, middleY - 1, 2, 2);
    }
    if (round !== chosenRound) return;
    context.strokeStyle = colour("text");
    box(x(column), MARGIN.top, height, -1.5);
    context.stroke();
  });
}
