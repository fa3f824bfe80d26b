// The list of studies.

import { address } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { command, table, welcome } from "../lib/parts.js";

const COLUMNS = [
  ["Study", ({ id, name }) => el("a", { href: address("#study", { study: id }) }, name)],
  ["Settings", (study) => format.whole(study.settings), "number"],
  ["Runs", (study) => format.whole(study.runs), "number"],
  ["", ({ problem }) => problem && el("small.trouble", {}, problem), "prose"],
];

export function studiesView() {
  const element = el("div.stack");
  function refresh({ studies, directory }) {
    document.title = "Studies · cellfed";
    const sweep = command(`cellfed sweep STUDY.toml --out ${format.shellWord(`${directory}/study`)}`);
    update(
      element,
      studies.length
        ? [el("h1", {}, "Studies"), el("section.card", {}, table(COLUMNS, studies))]
        : welcome("No studies yet", sweep),
    );
  }
  return { element, refresh };
}
