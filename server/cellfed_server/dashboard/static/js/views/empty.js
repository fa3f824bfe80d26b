// Before the first run.

import { el, update } from "../lib/dom.js";
import { shellWord } from "../lib/format.js";
import { command, welcome } from "../lib/parts.js";
import { stationCard } from "../panels/nodes.js";

export function emptyView() {
  const element = el("div.stack");
  function refresh({ directory, station }) {
    document.title = "cellfed";
    const start = station
      ? "cellfed submit SCENARIO.toml"
      : `cellfed run --out ${shellWord(`${directory}/first`)}`;
    update(
      element,
      welcome(
        "No runs yet",
        el(
          "p",
          {},
          `Start one, and it appears here as it trains. This page watches the folder ${directory}.`,
        ),
        command(start),
      ),
      station && stationCard(station),
    );
  }
  return { element, refresh };
}
