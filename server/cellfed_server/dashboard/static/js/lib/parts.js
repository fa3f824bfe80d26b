// The small pieces that views are made of.

import { address } from "./api.js";
import { el } from "./dom.js";
import * as format from "./format.js";

export const badge = (state, more) => el("span", { class: `badge ${state}` }, format.words(state), more);
export const command = (text) => el("code.command", {}, text);
export const runLink = (run) => el("a", { href: address("#run", { run: run.id }) }, run.name);
export const swatch = (tone, look = "line") =>
  el(`i.swatch.${look}`, { style: { "--tone": `var(--${tone})` } });

export function card(title, aside, ...content) {
  const header = el("header.row.spread", {}, el("h2", {}, title), aside);
  return el("section.card", { "aria-label": title }, header, content);
}

export function notice(tone, title, ...content) {
  return el("p", { class: `notice ${tone}` }, el("strong", {}, title), " ", content);
}

export function welcome(title, ...content) {
  const icon = el("img", { src: "icon.svg", alt: "", width: 64, height: 64 });
  return el("section.card.welcome", {}, icon, el("h1", {}, title), content);
}

export function download(label, file, parameters) {
  return el("a.button", { href: address(`download/${file}`, parameters), download: file }, `↓ ${label}`);
}

export function chips(settings) {
  return Object.entries(settings).map(([key, value]) =>
    el("span.chip", { title: key }, `${key.replace(/^\w+\./, "")} `, el("b", {}, format.setting(value))),
  );
}

/** `parts` are [class, share of the whole]. */
export function meter(...parts) {
  const bar = ([tone, share]) =>
    el(`i.${tone}`, { style: { width: `${(100 * Math.min(share, 1)).toFixed(1)}%` } });
  return el("div.meter", { "aria-hidden": "true" }, parts.map(bar));
}

/** Buttons of which one is pressed, at first the first. `options` maps values to labels. */
export function choice(label, options, onChoose) {
  const buttons = Object.entries(options).map(([value, text], index) => {
    const onclick = ({ target }) => {
      buttons.forEach((button) => button.setAttribute("aria-pressed", button === target));
      onChoose(value);
    };
    return el("button", { type: "button", "aria-pressed": `${index === 0}`, onclick }, text);
  });
  return el("div.choice", { role: "group", "aria-label": label }, buttons);
}

/** A column is [heading, row => content, class]. The first names its row. */
export function table(columns, rows) {
  const heading = ([text, , kind]) => el("th", { scope: "col", class: kind }, text);
  const cell = (row, [text, content, kind], index) =>
    index
      ? el("td", { class: kind, "data-label": text }, content(row))
      : el("th", { scope: "row" }, content(row));
  const line = (row) =>
    el(
      "tr",
      {},
      columns.map((column, index) => cell(row, column, index)),
    );
  return el(
    "div.scroll",
    {},
    el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), el("tbody", {}, rows.map(line))),
  );
}
