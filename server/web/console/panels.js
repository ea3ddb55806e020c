// Draws the tiles, lists and tables.

/** @import {Key, Rule, State, Verdicts} from "./api.js" */
/** @import {Rates} from "./rates.js" */
import { explainCounter } from "./explain.js";
import { noVerdicts, quantile, sum } from "./rates.js";
import { byId, bytes, count, duration, element, filled, percent, plural } from "./text.js";

const keysShown = 6;
const rulesShown = 40;
const commandsShown = 8;

/** @type {(id: string, value: string, note: string, unit?: string) => void} */
function tile(id, value, note, unit = "") {
  byId(id).replaceChildren(value, element("small", unit));
  byId(`${id}-note`).textContent = note;
}

/** @type {(state: State, rates: Rates, rules: Rule[]) => void} */
export function showTiles(state, rates, rules) {
  const { allowed, denied } = rates.requests;
  const share = (/** @type {number} */ part) => (allowed + denied ? `${percent(part / (allowed + denied))} of checks` : "no checks");
  const trials = rules.filter((rule) => rule.shadow).length;
  tile("allowed", count(allowed), share(allowed), " /s");
  tile("denied", count(denied), share(denied), " /s");
  tile("shadow", count(sum(rates.rules.values(), (v) => v.shadowDenied)), trials ? `${plural(trials, "rule")} on trial` : "no rule on trial", " /s");
  tile("p99", duration(quantile(0.99, rates.latency, state.bounds)), `median ${duration(quantile(0.5, rates.latency, state.bounds))}`);
  tile("keys", count(sum(state.nodes, (n) => n.keys)), memory(sum(state.nodes, (n) => n.memory), sum(state.nodes, (n) => n.maxMemory)));
}

/** @type {(used: number, cap: number) => string} */
const memory = (used, cap) => (cap ? `${bytes(used)} of ${bytes(cap)}` : bytes(used));

/**
 * Reads a counter's key as policy/key.go writes it.
 * @param {string} key
 * @returns {{rule: string, fields: string[]} | null}
 */
function counterOf(key) {
  const parts = key.match(/^rl:(?:\{([^{}]+)\}|([^:]+)((?::[^={}]+=\{[^{}]*\})+))$/);
  if (!parts) return null;
  try {
    const pairs = [...(parts[3] ?? "").matchAll(/:([^={}]+)=\{([^{}]*)\}/g)];
    return {
      rule: decodeURIComponent((parts[1] ?? parts[2]).replaceAll("+", " ")),
      fields: pairs.map(([, name, value]) => `${name}=${value === "%" ? "" : decodeURIComponent(value)}`),
    };
  } catch {
    return null; // it is not UTF-8, so it is shown encoded
  }
}

/** @type {(id: string, keys: Key[], rules: Rule[], whenEmpty: string) => void} */
export function showKeys(id, keys, rules, whenEmpty) {
  const list = byId(id);
  if (list.matches(":active") || list.querySelector(":focus-visible")) return; // a row is being chosen
  const rows = keys.slice(0, keysShown).map((key) => {
    const parsed = counterOf(key.name);
    const counter = rules.some((rule) => rule.name === parsed?.rule) ? parsed : null;
    const row = element(counter ? "button.row" : "div.row",
      element("code", counter ? counter.fields.join(" ") || "everyone" : key.name),
      counter !== null && element("span.pill", counter.rule),
      key.split && element("span.pill", "split"),
      element("span.number", count(key.rate)));
    row.title = key.name;
    if (counter) {
      // An IPv6 prefix is asked about by its first address.
      row.onclick = () => explainCounter(counter.rule, counter.fields.map((field) => field.replace(/^(ip=.*)\/\d+$/, "$1")));
    }
    return element("li", filled(row, key.rate / keys[0].rate));
  });
  list.replaceChildren(...(rows.length ? rows : [element("li.empty", whenEmpty)]));
}

/** @type {(id: string, rows: HTMLElement[], whenEmpty: string) => void} */
function showRows(id, rows, whenEmpty) {
  const empty = element("td.empty", whenEmpty);
  empty.setAttribute("colspan", "6");
  byId(id).replaceChildren(...(rows.length ? rows : [element("tr", empty)]));
}

/** @type {(tone: string, part: number) => HTMLElement} */
const gauge = (tone, part) =>
  element("td.number", element(`span.gauge.${tone}`, filled(element("span.bar"), part), element("span", percent(part))));

/** @type {(n: number, tone: string) => HTMLElement} */
const rateCell = (n, tone) => element(n ? `td.number.toned.${tone}` : "td.number.quiet", count(n));

/** @type {(v: Verdicts) => number} */
const refused = (v) => v.denied + v.shadowDenied;

/** @type {(rates: Rates, rules: Rule[]) => void} */
export function showRules(rates, rules) {
  const named = new Set(rules.map((rule) => rule.name));
  const all = [
    ...rules.map((rule) => ({ name: rule.name, about: limitOf(rule), shadow: rule.shadow, v: rates.rules.get(rule.name) ?? noVerdicts() })),
    ...[
      ...[...rates.rules].filter(([name]) => !named.has(name)).map(([name, v]) => ({ name, about: "", shadow: false, v })),
      ...[...rates.algorithms].map(([name, v]) => ({ name, about: "given in each command", shadow: false, v })),
    ].filter(({ v }) => v.allowed + refused(v) > 0),
  ];
  const crowded = all.length > rulesShown;
  if (crowded) all.sort((a, b) => refused(b.v) - refused(a.v) || b.v.allowed - a.v.allowed);
  byId("rules-note").textContent = crowded ? `the ${rulesShown} that deny most, of ${count(rules.length)}` : "";
  showRows("rules", all.slice(0, rulesShown).map(({ name, about, shadow, v }) => {
    const tone = shadow ? "shadow" : "denied";
    return element("tr",
      element("td", element("span.name", name), shadow && element("span.pill.shadow", "shadow")),
      element("td.quiet.roomy", about),
      element(v.allowed ? "td.number" : "td.number.quiet", count(v.allowed)),
      rateCell(refused(v), tone),
      gauge(tone, refused(v) && refused(v) / (v.allowed + refused(v))));
  }), "No policy is loaded. Start the server with --policy FILE to limit by rules.");
}

/** @type {(rule: Rule) => string} */
const limitOf = (rule) => rule.limit + (rule.per ? ` per ${rule.per.join(", ")}` : "") + (rule.burst ? `, burst ${rule.burst}` : "");

/** @type {(state: State, rates: Rates) => void} */
export function showNodes(state, rates) {
  showRows("nodes", state.nodes.toSorted((a, b) => a.address.localeCompare(b.address)).map((node) => {
    const known = (/** @type {string} */ text) => element("td.number.roomy", node.counts ? text : "–");
    const health = node.faults.length ? element("span.pill.denied", node.counts ? "unhealthy" : "unreachable") : element("span.pill.allowed", "healthy");
    return element("tr",
      element("td", element("code", node.address)),
      element("td", health),
      gauge("busy", node.share),
      known(count(rates.nodes.get(node.address) ?? 0)),
      known(count(node.keys)),
      known(memory(node.memory, node.maxMemory)));
  }), "");
}

/** @type {(state: State, rates: Rates) => void} */
export function showCommands(state, rates) {
  const busy = [...rates.commands].filter(([, c]) => c.calls > 0).sort(([, a], [, b]) => b.calls - a.calls);
  showRows("commands", busy.slice(0, commandsShown).map(([name, c]) => element("tr",
    element("td", element("code", name.toUpperCase().replace("|", " "))),
    element("td.number", count(c.calls)),
    rateCell(c.errors, "denied"),
    element("td.number", duration(quantile(0.99, c.latency, state.bounds))))), "No commands just now.");
}

/** @type {(summary: string, faults: string[]) => void} */
export function showHealth(summary, faults) {
  const [health, list] = [byId("health"), byId("faults")];
  health.className = faults.length ? "pill denied" : "pill allowed";
  if (health.textContent !== summary) health.textContent = summary; // screen readers announce each write
  list.replaceChildren(...faults.map((fault) => element("li", fault)));
  list.hidden = faults.length === 0;
}
