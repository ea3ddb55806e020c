// Polls the server once a second, and keeps the page up to date.

/** @import {Rule, State} from "./api.js" */
import { fetchRules, fetchState } from "./api.js";
import { liveChart } from "./chart.js";
import { showCommands, showHealth, showKeys, showNodes, showRules, showTiles } from "./panels.js";
import { quantile, ratesBetween, steadyKeys, sum } from "./rates.js";
import { byId, count, duration, plural } from "./text.js";

const pollMs = 1000;
/** How many polls the tiles and tables average over. */
const steadyPolls = 5;
/** How long after the last call on a key the page offers something to try. */
const idleMs = 60_000;

const limiterCommand = /^(cl\.throttle|rl\.all|\w+\.check)$/;

const plotTraffic = liveChart(byId("traffic"), [
  { label: "Allowed", tone: "allowed", area: true },
  { label: "Denied", tone: "denied", area: true },
  { label: "Would deny", tone: "shadow" },
  { label: "Other commands", tone: "other" },
], count, 10);
const plotLatency = liveChart(byId("latency"), [
  { label: "p99", tone: "busy", area: true },
  { label: "Median", tone: "other" },
], duration, 4e-6);

/** @type {State[]} */
let recent = [];
/** @type {{hash: string, rules: Rule[]}} */
let policy = { hash: "", rules: [] };
let lastBusy = -Infinity;
let paused = false;

/** @type {(before: State, state: State) => void} */
function plot(before, state) {
  const { requests, rules, commands, latency } = ratesBetween(before, state);
  const others = sum(commands, ([name, c]) => (limiterCommand.test(name) ? 0 : c.calls));
  plotTraffic([requests.allowed, requests.denied, sum(rules.values(), (v) => v.shadowDenied), others]);
  plotLatency([0.99, 0.5].map((q) => quantile(q, latency, state.bounds)));
  if (requests.allowed + requests.denied + state.busiest.length > 0) lastBusy = performance.now();
}

/** Leaves a gap in the charts, and forgets the totals from before it. */
function interrupt() {
  if (recent.length === 0) return;
  recent = [];
  plotTraffic([null, null, null, null]);
  plotLatency([null, null]);
}

/** @type {(state: State) => string} */
function suggestion({ nodes: [self], access }) {
  const [, host, port] = self.address.match(/^\[?(.*?)\]?:(\d+)$/) ?? [];
  const options = [
    !["127.0.0.1", "0.0.0.0", "::"].includes(host) && `-h ${host}`,
    port !== "6379" && `-p ${port}`,
    access.tls && "--tls",
    access.password && "--askpass",
  ];
  return ["redis-cli", ...options.filter(Boolean), "-r 100 -i 0.1 CL.THROTTLE user123 15 30 60"].join(" ");
}

/** @type {(state: State) => void} */
function show(state) {
  const rates = ratesBetween(recent[0], state);
  const [self] = state.nodes;
  const faults = state.nodes.flatMap((node) => node.faults.map((fault) => `${node.address} ${fault}`));
  showHealth(faults.length ? plural(faults.length, "problem") : "Healthy", faults);
  byId("about").textContent = [plural(state.nodes.length, "node"), self.version, `up ${duration(self.uptimeMs / 1000)}`].join(" · ");
  byId("try").textContent = suggestion(state);
  byId("idle").hidden = recent.length === 1 || performance.now() - lastBusy < idleMs;
  showTiles(state, rates, policy.rules);
  showKeys("denied-keys", steadyKeys(recent.map((s) => s.denied)), policy.rules, "Nobody is being limited.");
  showKeys("busiest-keys", steadyKeys(recent.map((s) => s.busiest)), policy.rules, "No key stands out.");
  showRules(rates, policy.rules);
  showNodes(state, rates);
  showCommands(state, rates);
}

async function poll() {
  const state = await fetchState();
  if (state.policy !== policy.hash) policy = { hash: state.policy, rules: await fetchRules() };
  if (recent.length > 0) plot(recent[recent.length - 1], state);
  recent = [...recent.slice(-steadyPolls), state];
  show(state);
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  byId("pause").textContent = paused ? "Resume" : "Pause";
});

for (;;) {
  const next = new Promise((resolve) => setTimeout(resolve, pollMs));
  let stale = false;
  try {
    await (paused ? interrupt() : poll());
  } catch (error) {
    stale = true;
    interrupt();
    showHealth("No answer", [`The server is not answering (${/** @type {Error} */ (error).message}). Trying again.`]);
  }
  document.querySelector("main")?.classList.toggle("stale", stale);
  await next;
}
