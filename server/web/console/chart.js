// A live chart of the last few minutes, in the page's colours.

/* global uPlot */

const leastSeconds = 30;
const mostSeconds = 300;
const height = 172;

/** @type {(name: string) => string} */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @type {(seconds: number) => string} */
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });

/**
 * @param {HTMLElement} parent
 * @param {{label: string, tone: string, area?: boolean}[]} lines
 * @param {(value: number) => string} format
 * @param {number} leastTop The top of the scale when the values are small.
 * @returns {(values: (number | null)[]) => void} Adds the present value of each line.
 */
export function liveChart(parent, lines, format, leastTop) {
  /** @type {[number[], ...(number | null)[][]]} The times, and then each line. */
  const data = [[], ...lines.map(() => [])];
  const axis = { stroke: () => colour("quiet"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false }, gap: 6 };
  const plot = new uPlot({
    width: parent.clientWidth,
    height,
    padding: [8, 24, 0, 0],
    cursor: { y: false, drag: { x: false }, sync: { key: "console" } },
    legend: { markers: { width: 0, fill: (_, i) => `var(--${lines[i - 1]?.tone})` } },
    scales: {
      x: { range: () => [Math.min(data[0][0] ?? Infinity, Date.now() / 1000 - leastSeconds), data[0].at(-1) ?? Date.now() / 1000] },
      y: { range: (_, min, max) => [0, Math.max(1.1 * max, leastTop)] },
    },
    axes: [
      { ...axis, size: 24, space: 90, grid: { show: false }, values: (_, times) => times.map(clock) },
      { ...axis, size: 50, space: 34, grid: { stroke: () => colour("line"), width: 1 }, values: (_, values) => values.map((v) => (v ? format(v) : "0")) },
    ],
    series: [{}, ...lines.map(({ label, tone, area }, i) => ({
      label,
      width: 1.75,
      stroke: () => colour(tone),
      fill: area ? () => `${colour(tone)}1f` : undefined,
      points: { show: false },
      /** @type {(plot: object, pointed: number | null, series: number, index: number | null) => string} */
      value: (_, pointed, series, index) => {
        const value = index === null ? data[i + 1].at(-1) : pointed;
        return value == null ? "–" : format(value);
      },
    }))],
  }, data, parent);
  new ResizeObserver(() => plot.setSize({ width: parent.clientWidth, height })).observe(parent);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(false));

  return (values) => {
    const now = Date.now() / 1000;
    data[0].push(now);
    values.forEach((value, i) => data[i + 1].push(value));
    while (data[0][0] < now - mostSeconds) data.forEach((column) => column.shift());
    plot.setData(data);
  };
}
