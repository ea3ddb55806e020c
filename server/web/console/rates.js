// Turns the nodes' running totals into the cluster's rates.

/** @import {Key, State, Verdicts} from "./api.js" */

/**
 * Rates are a second's worth.
 * @typedef {{calls: number, errors: number, latency: number[]}} CommandRates
 * @typedef {{requests: Verdicts, rules: Map<string, Verdicts>, algorithms: Map<string, Verdicts>,
 *   commands: Map<string, CommandRates>, latency: number[], nodes: Map<string, number>}} Rates
 */

/** @returns {Verdicts} */
export const noVerdicts = () => ({ allowed: 0, denied: 0, shadowDenied: 0 });

/** @type {<Item>(items: Iterable<Item>, value: (item: Item) => number) => number} */
export const sum = (items, value) => [...items].reduce((total, item) => total + value(item), 0);

/** @type {<Value>(map: Map<string, Value>, name: string, empty: Value) => Value} */
const entry = (map, name, empty) => map.get(name) ?? (map.set(name, empty), empty);

/**
 * Each node is compared with itself, by its own clock, so that one that joins,
 * restarts or misses a poll makes no spike.
 * @param {State} before
 * @param {State} after
 * @returns {Rates}
 */
export function ratesBetween(before, after) {
  const noLatency = () => Array(after.bounds.length + 1).fill(0);
  /** @type {Rates} */
  const rates = { requests: noVerdicts(), rules: new Map(), algorithms: new Map(), commands: new Map(), latency: noLatency(), nodes: new Map() };
  for (const node of after.nodes) {
    const past = before.nodes.find((other) => other.run === node.run);
    if (!node.counts || !past?.counts || node.uptimeMs <= past.uptimeMs) continue;

    /** @type {(now: number, then?: number) => number} */
    const rate = (now, then = 0) => (Math.max(now - then, 0) * 1000) / (node.uptimeMs - past.uptimeMs);
    /** @type {(total: Verdicts, now: Verdicts, then?: Verdicts) => void} */
    const add = (total, now, then) => {
      total.allowed += rate(now.allowed, then?.allowed);
      total.denied += rate(now.denied, then?.denied);
      total.shadowDenied += rate(now.shadowDenied, then?.shadowDenied);
    };

    add(rates.requests, node.counts.requests, past.counts.requests);
    const decided = new Map(past.counts.decisions.map((d) => [d.rule || ` ${d.algorithm}`, d]));
    for (const d of node.counts.decisions) {
      const total = entry(d.rule ? rates.rules : rates.algorithms, d.rule || d.algorithm, noVerdicts());
      add(total, d, decided.get(d.rule || ` ${d.algorithm}`));
    }

    const called = new Map(past.counts.commands.map((c) => [c.name, c]));
    for (const c of node.counts.commands) {
      const then = called.get(c.name);
      const total = entry(rates.commands, c.name, { calls: 0, errors: 0, latency: noLatency() });
      total.calls += rate(c.calls, then?.calls);
      total.errors += rate(c.errors, then?.errors);
      c.latency.forEach((calls, i) => {
        total.latency[i] += rate(calls, then?.latency[i]);
        rates.latency[i] += rate(calls, then?.latency[i]);
      });
    }
    rates.nodes.set(node.address, rate(sum(node.counts.commands, (c) => c.calls), sum(past.counts.commands, (c) => c.calls)));
  }
  return rates;
}

/**
 * Interpolates within a bucket, as Prometheus does.
 * @param {number} q
 * @param {number[]} buckets
 * @param {number[]} bounds
 * @returns {number | null}
 */
export function quantile(q, buckets, bounds) {
  let rank = q * sum(buckets, (calls) => calls);
  if (rank === 0) return null;
  for (const [i, upper] of bounds.entries()) {
    const lower = bounds[i - 1] ?? 0;
    if (rank <= buckets[i]) return lower + ((upper - lower) * rank) / buckets[i];
    rank -= buckets[i];
  }
  return bounds[bounds.length - 1];
}

/**
 * Averages several polls' lists, so that rows hold still long enough to read.
 * @param {Key[][]} lists
 * @returns {Key[]}
 */
export function steadyKeys(lists) {
  /** @type {Map<string, Key>} */
  const keys = new Map();
  for (const key of lists.flat()) {
    const total = entry(keys, key.name, { ...key, rate: 0 });
    total.rate += key.rate / lists.length;
    total.split = key.split;
  }
  return [...keys.values()].sort((a, b) => b.rate - a.rate);
}
