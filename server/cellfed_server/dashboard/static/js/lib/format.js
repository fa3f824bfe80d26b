// Numbers as people read them, each with its unit.

const NONE = "–";
const orNone = (format) => (value) => (value == null ? NONE : format(value));
const style = (options) => new Intl.NumberFormat("en", options).format;
const threeDigits = style({ maximumSignificantDigits: 3 });
const compact = style({ notation: "compact", maximumSignificantDigits: 4 });

export const whole = orNone(style({ maximumFractionDigits: 0 }));
export const percent = orNone(style({ style: "percent", minimumFractionDigits: 1 }));
export const percentTick = orNone(style({ style: "percent", maximumFractionDigits: 2 }));

export const number = orNone((value) => {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e9)) return Number(value.toPrecision(3)).toExponential();
  return size >= 1000 ? whole(value) : threeDigits(value);
});

export const tick = orNone((value) =>
  Math.abs(value) >= 1e4 && Math.abs(value) < 1e12 ? compact(value) : number(value),
);

export const seconds = orNone((value) =>
  value > 0 && value < 1 ? `${number(value * 1000)} ms` : `${number(value)} s`,
);

export const duration = orNone((value) => {
  if (value < 120) return seconds(value);
  if (value < 7200) return `${number(value / 60)} min`;
  return value < 172800 ? `${number(value / 3600)} h` : `${number(value / 86400)} days`;
});

export const bytes = orNone((value) => {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  return `${number(value / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

export function date(text) {
  const moment = new Date(text);
  return isNaN(moment)
    ? NONE
    : moment.toLocaleString([], {
        month: "short",
        day: "numeric",
        hour: "2-digit",
        minute: "2-digit",
        hourCycle: "h23",
      });
}

export function setting(value) {
  if (value == null) return "unset";
  const isRoundAndLarge = typeof value === "number" && value >= 1e6 && value % 1e3 === 0;
  return isRoundAndLarge ? value.toExponential().replace("+", "") : [value].flat().join(", ");
}

export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const count = (value, noun) => `${whole(value)} ${noun}${value === 1 ? "" : "s"}`;

export function names(all, most = 3) {
  return all.slice(0, most).join(", ") + (all.length > most ? ` and ${whole(all.length - most)} more` : "");
}

/** Flower's node ids have up to 20 digits, and the first few tell them apart. */
export function shortName(name) {
  const most = /^\d{10,}$/.test(name) ? 6 : 16;
  return name.length > most ? `${name.slice(0, most - 1)}…` : name;
}

/** Numbers alone would read as counts. */
export function devices(all) {
  return all.every((name) => /^\d+$/.test(name)) ? `no. ${names(all.map(shortName))}` : names(all);
}

export function shellWord(text) {
  return /^[\w./][\w./=,:+@-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** How a run measures distance: in metres if its cell has a size, else in cell radii. */
export function lengthUnit(settings) {
  const metres = settings["cell.radius_m"];
  return {
    perUnit: (metres ?? 1) / settings["cell.radius"],
    symbol: metres ? "m" : "R",
    name: metres ? "m" : "cell radii",
  };
}

/** Only devices that come back can be said never to have been heard. */
export const hasLastingDevices = (settings) =>
  settings["fleet.population"] === "nodes" || settings["cell.mobility"] !== "high";
