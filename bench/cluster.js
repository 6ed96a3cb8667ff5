/** The row that runs one plan on Temporal, with one worker and then with four. */
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { startTemporal } from "../test/heavy/temporal/servers.js";
import { checkPrinted, checkRun } from "./check.js";
import { newPlace } from "./measure.js";

const SLOTS = 8;
const OP_MS = 2000;
/** More than the slots, so that Temporal always has an op for one that comes free. */
const CONCURRENCY = 64;

export function throughput(size) {
  const ops = Array.from({ length: size }, (_, at) => ({ id: `n${at}`, parents: [], ms: OP_MS }));
  return async (runner) => {
    const temporal = await startTemporal();
    try {
      return {
        one: await opsPerSecond(runner, ops, temporal.address, 1),
        four: await opsPerSecond(runner, ops, temporal.address, 4),
      };
    } finally {
      await temporal.stop();
    }
  };
}

async function opsPerSecond(runner, ops, address, count) {
  const env = { TEMPORAL_TASK_QUEUE: randomUUID() };
  const workers = Array.from({ length: count }, () => startWorker(runner, address, env));
  try {
    await Promise.all(workers.map(({ ready }) => ready));
    const script = { ops: Object.fromEntries(ops.map(({ id, ms }) => [id, { ms }])) };
    const { result, log } = await runner.server.during(script, () =>
      runner.startCovey({ ops, slots: CONCURRENCY }, newPlace(), { flags: ["--temporal", address], env }),
    );
    const slots = count * SLOTS;
    checkRun({ ops, slots }, log);
    checkPrinted({ ops }, result.stdout);
    if (log.peak < Math.min(slots, ops.length)) throw new Error(`It used ${log.peak} of ${slots} slots.`);
    return (1000 * ops.length) / (Math.max(...log.calls.map(({ end }) => end)) - log.calls[0].start);
  } finally {
    for (const { child } of workers) child.kill("SIGKILL");
  }
}

function startWorker({ covey, server }, address, env) {
  const place = newPlace();
  const child = spawn(process.execPath, [...covey, "worker", "--temporal", address, "--concurrency", `${SLOTS}`], {
    cwd: place.project,
    env: { ...place.env, ...env, COVEY_BASE_URL: `${server.origin}/v1` },
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.once("exit", () => child.kill("SIGKILL"));
  return { child, ready: whenReady(child) };
}

/** Warnings may come before the line that says so. */
export function whenReady(worker) {
  return new Promise((resolve, reject) => {
    let said = "";
    worker.stderr.setEncoding("utf8").on("data", (text) => {
      said += text;
      if (/Worker .+ is ready/.test(said)) resolve();
    });
    worker.once("error", reject);
    worker.once("close", (code, signal) => reject(new Error(`A worker ended with ${code ?? signal}:\n${said}`)));
  });
}
