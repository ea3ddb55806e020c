// The box that explains a request.

/** @import {Step} from "./api.js" */
import { fetchExplanation } from "./api.js";
import { byId, count, duration, element, filled } from "./text.js";

const input = /** @type {HTMLInputElement} */ (byId("request"));
let latest = 0;

byId("explain").addEventListener("submit", (event) => {
  event.preventDefault();
  explain();
});

/**
 * Asks about one rule's counter.
 * @param {string} rule
 * @param {string[]} fields As name=value.
 */
export function explainCounter(rule, fields) {
  input.value = [...fields, "RULE", rule].map((word) => (/[\s"]/.test(word) ? `"${word.replace(/["\\]/g, "\\$&")}"` : word)).join(" ");
  input.scrollIntoView({ block: "nearest", behavior: "smooth" });
  explain();
}

/** @type {(line: string) => string[]} Splits at spaces outside double quotes. */
const words = (line) =>
  (line.match(/(?:"(?:\\.|[^"\\])*"|\S)+/g) ?? []).map((word) =>
    word.replace(/"((?:\\.|[^"\\])*)"/g, (_, quoted) => quoted.replace(/\\(.)/g, "$1")));

async function explain() {
  const turn = ++latest;
  let shown;
  try {
    const steps = await fetchExplanation(words(input.value));
    shown = [verdict(steps), ...steps.map(describe)];
  } catch (error) {
    shown = [element("p.denied.toned", /** @type {Error} */ (error).message)];
  }
  if (turn === latest) byId("explanation").replaceChildren(...shown);
}

/** @type {(step: Step) => number} In seconds. */
const wait = (step) => (step.retry_after === "-1" ? Infinity : Number(step.retry_after) / 1000);

/** @type {(steps: Step[]) => HTMLElement} */
function verdict(steps) {
  const [worst] = steps.filter((step) => step.limited === "1" && step.mode !== "shadow").sort((a, b) => wait(b) - wait(a));
  if (!worst) return element("p.verdict.allowed", steps.length ? "It would be allowed." : "No rule matches, so it would be allowed.");
  const advice = wait(worst) === Infinity ? "Its cost can never fit." : `Retry in ${duration(wait(worst))}.`;
  return element("p.verdict.denied", `It would be denied by ${worst.rule}. ${advice}`);
}

/** @type {(step: Step) => HTMLElement} */
function describe(step) {
  let [tone, outcome] = ["allowed", "passes"];
  if (step.limited === "1") {
    [tone, outcome] = step.mode === "shadow" ? ["shadow", "would deny"] : ["denied", step.banned === "1" ? "banned" : "denies"];
  }
  const [used, capacity] = [Number(step.used), Number(step.capacity)];
  const facts = [
    `${count(used)} of ${count(capacity)} used`,
    step.cost !== "1" && `costs ${step.cost}`,
    used > 0 && `clear in ${duration(Number(step.reset_after) / 1000)}`,
    step.overridden === "1" && "overridden",
  ];
  return element(`div.step.${tone}`,
    element("div", element("span.name", step.rule), element("small", `${step.limit}, ${step.algorithm}`), element("span.pill", outcome)),
    filled(element("span.bar"), capacity ? used / capacity : 1),
    element("small", facts.filter(Boolean).join(" · ")),
    element("code.quiet", step.key));
}
