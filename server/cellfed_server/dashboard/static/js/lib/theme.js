// Light and dark, and the theme's colours for whatever paints on a canvas.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;
const painters = new Set();
const resolved = new Map();

export function setUpTheme(button) {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  button.onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
    repaint();
  };
  prefersDark.onchange = repaint;
}

function repaint() {
  resolved.clear();
  painters.forEach((paint) => paint());
}

/** The colour of `--name` in theme.css. */
export function colour(name, opacity = 1) {
  if (!resolved.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    resolved.set(
      name,
      getComputedStyle(probe)
        .color.match(/[\d.]+/g)
        .slice(0, 3),
    );
    probe.remove();
  }
  return `rgba(${resolved.get(name)},${opacity})`;
}

export const font = () => `11px ${getComputedStyle(root).fontFamily}`;

/** Call `paint` when the element's size or the theme changes, and `release` once it has left the page. */
export function keepPainted(element, paint, release) {
  const observer = new ResizeObserver(() => {
    if (element.isConnected) {
      painters.add(paint);
      paint();
    } else if (painters.delete(paint)) {
      observer.disconnect();
      release?.();
    }
  });
  observer.observe(element);
}
