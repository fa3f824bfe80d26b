// Choose the view from the address, and keep it fresh. Polling needs no state on the server, so it
// survives a restart by itself.

import { Refusal, Unreachable, address, coalesced, get } from "./lib/api.js";
import { el, update } from "./lib/dom.js";
import * as format from "./lib/format.js";
import { command, notice, welcome } from "./lib/parts.js";
import { setUpTheme } from "./lib/theme.js";
import { hideTooltip } from "./lib/tooltip.js";
import { compareView } from "./views/compare.js";
import { emptyView } from "./views/empty.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { stationView } from "./views/station.js";
import { studiesView } from "./views/studies.js";
import { studyView } from "./views/study.js";

const POLL_MS = 300;
const VIEWS = {
  run: runView,
  runs: runsView,
  compare: compareView,
  study: studyView,
  studies: studiesView,
  station: stationView,
  empty: emptyView,
};
const TABS = { study: "studies", studies: "studies", station: "station" };
const [alerts, stage] = ["alerts", "view"].map((id) => document.getElementById(id));

let shown = { route: null, view: null };
let overview = null;

function currentRoute() {
  const route = location.hash.slice(1);
  return Object.hasOwn(VIEWS, route.split("?")[0]) ? route : latestRoute();
}

function latestRoute() {
  if (overview.latest_study) return address("study", { study: overview.latest_study });
  if (overview.latest) return address("run", { run: overview.latest });
  return overview.run_count ? "runs" : overview.studies.length ? "studies" : "empty";
}

function showNavigation(route) {
  const isLatest = location.hash.length < 2 || (route.includes("?") && route === latestRoute());
  const current = isLatest ? "" : (TABS[route.split("?")[0]] ?? "runs");
  const link = (tab, label, count) =>
    el(
      "a",
      { href: `#${tab}`, "aria-current": tab === current && "page" },
      label,
      count && el("span.chip", {}, count),
    );
  const [nodes, studies] = [overview.station?.nodes, overview.studies.length];
  update(
    document.querySelector("nav"),
    link("", "Latest"),
    link("runs", "Runs", format.whole(overview.run_count)),
    studies > 0 && link("studies", "Studies", format.whole(studies)),
    nodes && link("station", "Station", nodes.is_current ? `${nodes.online}/${nodes.rows.length}` : "off"),
  );
}

async function refreshView() {
  const route = currentRoute();
  showNavigation(route);
  if (route !== shown.route) {
    const [name, query] = route.split("?");
    shown = { route, view: VIEWS[name](new URLSearchParams(query)) };
    hideTooltip();
  }
  const { view } = shown;
  try {
    await view.refresh(overview);
    if (!view.element.isConnected) stage.replaceChildren(view.element);
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 401) throw error;
    const back = el("a.button", { href: "#runs" }, "See all runs");
    if (view.element.isConnected) stage.replaceChildren();
    update(stage, welcome("This cannot be shown", el("p", {}, error.message), back));
    shown.route = null;
  }
}

const refresh = coalesced(async () => {
  try {
    overview = await get("overview");
    await refreshView();
    update(
      alerts,
      overview.problem && notice("damaged", "The station's status cannot be read.", overview.problem),
    );
  } catch (error) {
    if (error instanceof Refusal)
      return update(alerts, notice("failed", "The server refused.", error.message));
    if (!(error instanceof Unreachable)) throw error;
    const again = command(
      `cellfed dashboard ${format.shellWord(overview?.directory ?? "runs")} --port ${location.port || 80}`,
    );
    update(
      alerts,
      notice(
        "warning",
        "The server is not answering.",
        "This page goes on by itself once it is back: ",
        again,
      ),
    );
  }
});

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

// The token has become a cookie, and need not stay in the address bar.
history.replaceState(null, "", location.pathname + location.hash);
setUpTheme(document.getElementById("theme"));
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  refresh();
});
poll();
