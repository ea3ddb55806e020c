// Words for numbers, and elements for words. Nothing here parses HTML, so a key stays text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @type {(n: number) => string} */
export function count(n) {
  if (n >= 100_000) return compact.format(n);
  return n >= 10 ? whole.format(n) : String(Number(n.toFixed(1)));
}

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(part: number) => string} */
export function percent(part) {
  if (part > 0 && part < 0.001) return "<0.1%";
  return `${count(100 * part)}%`;
}

/** @type {(n: number, units: [number, string][]) => string} */
function scaled(n, units) {
  const [size, name] = units.findLast(([size]) => n >= size) ?? units[0];
  return `${count(n / size)} ${name}`;
}

/** @type {(seconds: number | null) => string} */
export const duration = (seconds) =>
  seconds === null ? "–" : scaled(seconds, [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "days"]]);

/** @type {(n: number) => string} */
export const bytes = (n) => scaled(n, [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]]);

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} name The tag and its classes, as in "td.number".
 * @param {...(globalThis.Node | string | false)} children False ones are left out.
 * @returns {HTMLElement}
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.filter((child) => child !== false));
  return made;
}

/** @type {(made: HTMLElement, part: number) => HTMLElement} */
export function filled(made, part) {
  made.style.setProperty("--part", `${100 * Math.min(part, 1)}%`);
  return made;
}
