/** The rows that count what covey sends, at the server. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkRun } from "./check.js";
import { newPlace } from "./measure.js";
import { instructionFor, resultOf } from "./task.js";
import { chain } from "./workloads.js";

/** One model for each set of caching rules. */
export const CACHED_MODELS = ["anthropic/claude-sonnet-5-5", "openai/gpt-6.1-sol", "openai/gpt-5.2"];
const SIBLINGS = 8;
const SHARED_BYTES = 20_000 * 4;
/** Long enough that siblings sent together all arrive before the first response begins. */
const FIRST_TOKEN_MS = 500;

export async function overhead(runner) {
  const workload = chain(1);
  const { calls } = await runner.run("covey", workload);
  return { bytes: calls[0].bytes - instructionFor(workload.ops[0].id).length };
}

/** What the siblings share is the run's context, or their parent's output. */
export const SHARED = ["context", "parent"];

export async function cacheReads(runner) {
  const shares = {};
  for (const shared of SHARED) {
    for (const model of CACHED_MODELS) shares[`${shared} ${model}`] = await siblingsCacheReads(runner, shared, model);
  }
  return shares;
}

async function siblingsCacheReads(runner, shared, model) {
  const text = prose(`the ${shared}`, SHARED_BYTES);
  const before = shared === "parent" ? [{ id: "parent", parents: [], text: `${text}\n${resultOf("parent")}` }] : [];
  const parents = before.map(({ id }) => id);
  const siblings = Array.from({ length: SIBLINGS }, (_, at) => ({ id: `n${at}`, parents, ms: FIRST_TOKEN_MS }));
  const workload = { slots: SIBLINGS, ops: [...before, ...siblings] };
  const log = await runWithContext(runner, workload, shared === "context" ? text : undefined, model);
  checkRun(workload, log);
  const calls = log.calls.filter(({ op }) => !parents.includes(op));
  if (calls.some(({ bytes }) => bytes < SHARED_BYTES)) throw new Error(`${model} was not sent all the shared text.`);
  // Running them one by one would also fill the cache.
  if (log.peak < SIBLINGS - 1) throw new Error(`On ${model}, at most ${log.peak} siblings ran at once.`);
  const total = (kind) => calls.reduce((sum, { tokens }) => sum + tokens[kind], 0);
  return (100 * total("read")) / total("input");
}

/** The last op's model asks for any of its inputs that its first request does not hold whole. */
export async function stepsSpentReading(runner) {
  const context = prose("the context", 20_000);
  const parents = [1000, 20_000, 60_000].map((bytes, at) => {
    const id = `n${at}`;
    return { id, parents: [], text: `${prose(id, bytes)}\n${resultOf(id)}` };
  });
  const needs = [
    { path: "../_context/notes.md", text: context },
    ...parents.map(({ id, text }) => ({ path: `../${id}/${id}.reply.md`, text })),
  ];
  const ops = [...parents, { id: "join", parents: parents.map(({ id }) => id), needs }];
  const workload = { slots: SIBLINGS, ops };
  const log = await runWithContext(runner, workload, context, "compat/ordinary");
  const steps = log.calls.length - ops.length;
  if (steps <= 0) checkRun(workload, log);
  return { steps };
}

async function runWithContext(runner, workload, context, model) {
  const place = newPlace();
  if (context) writeFileSync(join(place.project, "notes.md"), context);
  const script = { ops: Object.fromEntries(workload.ops.map((op) => [op.id, op])) };
  const start = () => runner.startCovey(workload, place, { model, flags: context ? ["--context", "notes.md"] : [] });
  return (await runner.server.during(script, start)).log;
}

function prose(subject, bytes) {
  let text = "";
  for (let line = 1; text.length < bytes; line++) text += `Line ${line} of ${subject} states one more plain fact.\n`;
  return text.trimEnd();
}
