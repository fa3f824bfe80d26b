// The list of runs, from which some are chosen to compare.

import { address, coalesced, get, tryGet } from "../lib/api.js";
import { el, update } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { paced } from "../lib/pace.js";
import { badge, chips, download, runLink, table } from "../lib/parts.js";

const MAX_CHIPS = 4;
const chosen = new Set(); // outlives the view, so that the choice is still there after a comparison

export function runsView(parameters) {
  let page = 1,
    listing;
  const search = el("input", {
    type: "search",
    placeholder: "Name or status",
    "aria-label": "Filter by name or status",
    value: parameters.get("search"),
  });
  const [title, actions, body] = [
    el("div.row"),
    el("div.row.tight"),
    el("section.card", { "aria-label": "Runs" }),
  ];
  const query = () => ({ search: search.value, page });

  const reload = coalesced(async () => {
    listing = (await tryGet("runs", query())).value ?? listing;
    paint();
  });

  function turnTo(wanted) {
    page = wanted;
    reload();
  }
  search.oninput = () => turnTo(1);

  function toggle(id) {
    if (!chosen.delete(id)) chosen.add(id);
    paint();
  }

  function name(run) {
    const box = {
      type: "checkbox",
      "aria-label": `Compare ${run.name}`,
      checked: chosen.has(run.id),
      disabled: !run.summary && !chosen.has(run.id),
      onchange: () => toggle(run.id),
    };
    return el("span.name", {}, el("input", box), runLink(run));
  }

  function paint() {
    const { count, unreadable, pages, rows } = listing;
    const button = (label, isEnabled, onclick, tag = "button") =>
      el(tag, { type: "button", disabled: !isEnabled, onclick }, label);
    const figure = (heading, field, show) => [
      heading,
      (run) => run.summary && show(run.summary[field]),
      "number",
    ];
    const columns = [
      ["Run", name],
      ["Status", (run) => badge(run.summary?.status ?? "damaged")],
      figure("Rounds", "rounds", format.whole),
      figure("Accuracy", "accuracy", format.percent),
      figure("Loss", "loss", format.number),
      figure("Air time", "air_seconds", format.seconds),
      ["Started", (run) => run.summary && el("small", {}, format.date(run.summary.created_at))],
      [
        "Settings",
        (run) => (run.summary ? distinctive(run, rows) : el("small.trouble", {}, run.problem)),
        "prose",
      ],
    ];
    update(
      title,
      el("h1", {}, format.count(count, "run")),
      unreadable > 0 && button(`${format.whole(unreadable)} unreadable`, true, showDamaged),
    );
    update(
      actions,
      download("CSV", "runs.csv", { search: search.value }),
      button("Clear", chosen.size, () => [...chosen].forEach(toggle)),
      button(
        chosen.size > 1 ? `Compare ${chosen.size} runs` : "Tick runs to compare",
        chosen.size > 1,
        () => (location.hash = address("#compare", { run: [...chosen] })),
        "button.primary",
      ),
    );
    update(
      body,
      rows.length
        ? table(columns, rows)
        : el("p.muted", {}, search.value ? "No run matches. Change the filter." : "No runs yet."),
      pages > 1 &&
        el(
          "div.row.spread",
          {},
          button("Newer", listing.page > 1, () => turnTo(listing.page - 1)),
          el("small", {}, `Page ${listing.page} of ${pages}`),
          button("Older", listing.page < pages, () => turnTo(listing.page + 1)),
        ),
    );
  }

  function showDamaged() {
    search.value = "damaged";
    turnTo(1);
  }

  async function refresh() {
    document.title = "Runs · cellfed";
    if (listing) return reload();
    listing = await get("runs", query());
    paint();
  }

  const element = el(
    "div.stack",
    {},
    el("div.row.spread", {}, title, el("div.row.tight", {}, search, actions)),
    body,
  );
  return { element, refresh: paced(refresh) };
}

/** A run's changes from the defaults, those that fewest of the others share first. */
function distinctive(run, rows) {
  const sharers = ([key, value]) => rows.filter((other) => `${other.changed?.[key]}` === `${value}`).length;
  const changes = Object.entries(run.changed).sort((a, b) => sharers(a) - sharers(b));
  const more = changes.length > MAX_CHIPS && el("small", {}, `+${changes.length - MAX_CHIPS}`);
  return el(
    "div.row.tight",
    {},
    changes.length ? chips(Object.fromEntries(changes.slice(0, MAX_CHIPS))) : el("small", {}, "defaults"),
    more,
  );
}
