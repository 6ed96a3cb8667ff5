/** What must be true of a run, as the server saw it and as it printed, before any of its figures count. */
import { resultOf } from "./task.js";

/** Throws unless each op was called once, after its parents and with their results, and the slots were kept and used. */
export function checkRun({ shape, ops, slots }, { calls, peak }) {
  const byOp = new Map(calls.map((call) => [call.op, call]));
  if (calls.length !== ops.length) throw new Error(`It made ${calls.length} calls for ${ops.length} ops.`);
  for (const { id } of ops) if (!byOp.has(id)) throw new Error(`It never called ${id}.`);

  for (const { id, parents } of ops) {
    const call = byOp.get(id);
    const inputs = new Set(call.inputs);
    for (const parent of parents) {
      if (call.start < byOp.get(parent).end) throw new Error(`It called ${id} before ${parent} had its reply.`);
      if (!inputs.has(parent)) throw new Error(`It called ${id} without the result of ${parent}.`);
    }
  }

  // How many of a layered graph's first calls overlap depends on their latencies, but four always can.
  const least = { wide: Math.min(slots, ops.length - 1), layered: Math.min(slots, 4) }[shape] ?? 1;
  if (peak > slots) throw new Error(`It had ${peak} calls open at once, with ${slots} slots.`);
  if (peak < least) throw new Error(`It had at most ${peak} calls open at once, where ${least} could be.`);
}

export function checkPrinted({ ops }, stdout) {
  if (!stdout.includes(resultOf(ops.at(-1).id))) throw new Error("It did not print the last op's result.");
}

/** Each op has a status too, so only the run's own line will do. */
export function checkShown(stdout) {
  if (!/^Run \S+: ok after /m.test(stdout))
    throw new Error(`covey show did not call the run ok:\n${stdout.slice(-500)}`);
}
