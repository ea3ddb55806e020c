// What the server tells the console. The Go side is server/web/console.go.

/**
 * @typedef {{allowed: number, denied: number, shadowDenied: number}} Verdicts
 * @typedef {{name: string, calls: number, errors: number, latency: number[]}} Command
 * @typedef {{requests: Verdicts, decisions: (Verdicts & {rule: string, algorithm: string})[], commands: Command[]}} Counts
 * @typedef {{address: string, run: string, uptimeMs: number, version: string, faults: string[], share: number,
 *   keys: number, memory: number, maxMemory: number, counts: Counts | null}} Node
 * @typedef {{name: string, rate: number, split: boolean}} Key
 * @typedef {{nodes: Node[], busiest: Key[], denied: Key[], policy: string, bounds: number[],
 *   access: {tls: boolean, password: boolean}}} State
 * @typedef {{name: string, limit: string, per?: string[], burst?: number, shadow: boolean}} Rule
 * @typedef {Record<string, string>} Step One rule in the reply to RL.EXPLAIN.
 */

const timeoutMs = 5000;

/**
 * @template Reply
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<Reply>}
 */
async function call(path, options) {
  // The page's own URL may hold a password, which fetch refuses.
  const url = new URL(`console/${path}`, location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(timeoutMs) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

/** @returns {Promise<State>} */
export const fetchState = () => call("state");

/** @returns {Promise<Rule[]>} */
export const fetchRules = () => call("rules");

/** @type {(words: string[]) => Promise<Step[]>} */
export const fetchExplanation = (words) => call("explain", { method: "POST", body: JSON.stringify(words) });
