// One run: gather its history, and hand it to the panels.

import { get } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import { cellPanel } from "../panels/cell.js";
import { heading, settingsList } from "../panels/heading.js";
import { hoppingPanel } from "../panels/hopping.js";
import { learningPanel } from "../panels/learning.js";
import { runNodesCard, stationCard } from "../panels/nodes.js";
import { replayControls } from "../panels/replay.js";
import { theoryPanel } from "../panels/theory.js";
import { tiles } from "../panels/tiles.js";

export function runView(parameters) {
  const id = parameters.get("run") ?? ".";
  let run,
    cursor = "",
    rounds = null;

  const replay = replayControls(showRound);
  const [cell, hopping] = [cellPanel(replay.element), hoppingPanel(replay.choose)];
  const [learning, theory] = [learningPanel(), theoryPanel()];
  const [top, nodes, settings] = [el("div.stack"), el("div.stack"), el("dl.settings")];
  const element = el(
    "div.stack",
    {},
    top,
    el("div.stage", {}, cell.element, el("div.stack", {}, learning.element, hopping.element)),
    theory.element,
    nodes,
    el("details.card", {}, el("summary", {}, "All settings"), settings),
  );

  function showRound() {
    const index = replay.index();
    cell.show(run, rounds, index);
    hopping.show(run, rounds, index);
    learning.mark(replay.isFollowing() ? null : index);
  }

  /** Returns whether the history changed. */
  async function catchUp() {
    const before = rounds && cursor;
    do {
      run = await get("run", { run: id, cursor });
      const { columns, is_continued } = run.history;
      if (is_continued) for (const name in columns) rounds[name].push(...columns[name]);
      else rounds = columns;
      cursor = run.history.cursor;
    } while (run.history.has_more);
    return cursor !== before;
  }

  async function refresh({ station }) {
    const hasChanged = await catchUp();
    document.title = `${run.name} · cellfed`;
    update(top, heading(run), tiles(run, rounds));
    const lacksNodes = run.nodes ? !run.nodes.is_current : station?.run === id;
    update(nodes, run.nodes && runNodesCard(run), station && lacksNodes && stationCard(station));
    update(settings, settingsList(run));
    if (hasChanged) {
      replay.setLength(rounds.round.length);
      learning.show(run, rounds);
      theory.show(run, rounds);
    }
    theory.refreshDistances(cursor);
    showRound();
  }

  return { element, refresh };
}
