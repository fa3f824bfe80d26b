// The station and its nodes, whatever is running.

import { el, update } from "../lib/dom.js";
import { command, runLink, welcome } from "../lib/parts.js";
import { stationCard } from "../panels/nodes.js";

export function stationView() {
  const element = el("div.stack");
  function refresh({ station }) {
    document.title = "Station · cellfed";
    if (!station) {
      return update(
        element,
        welcome("No station", el("p", {}, "None has written to this folder."), command("cellfed station")),
      );
    }
    const doing = station.run
      ? ["Its run is ", runLink({ id: station.run, name: station.run }), "."]
      : ["No run is under way. Start one with ", command("cellfed submit SCENARIO.toml")];
    update(
      element,
      el("h1", {}, "Station"),
      station.is_reporting && el("p.muted", {}, doing),
      stationCard(station),
    );
  }
  return { element, refresh };
}
