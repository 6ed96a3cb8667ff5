/** What is compared between a release and today's code. Each is asked through its own library. */
import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type * as library from "../../../src/index.js";
import type { ModelServer } from "../../support/model-server.js";
import { namesIn } from "./archive.js";

export type Covey = typeof library;
export type Where = { cwd: string; env: Record<string, string> };

/** The bytes of each file under `dir` whose path `skip` does not match. */
export function bytesIn(dir: string, skip?: RegExp): Record<string, string> {
  const names = namesIn(dir).sort();
  const files = names.filter((name) => !skip?.test(name) && lstatSync(join(dir, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(dir, name), "latin1")]));
}

export const userFiles = (cwd: string) => bytesIn(cwd, /^\.(git|covey)\//);

/** Empty for a run that has no changes to show. */
export const patchOf = (covey: Covey, where: Where) =>
  covey.diffRun("last", where).catch((error) => (error instanceof covey.CoveyError ? "" : Promise.reject(error)));

/** The other ways to read the last run than `show` and `diff`. */
export async function views(covey: Covey, where: Where) {
  const transcripts: Record<string, unknown> = {};
  for (const { id } of (await covey.showRun("last", where)).ops) {
    const entries = await covey.showOp("last", id, where);
    transcripts[id] = entries.map((entry) => (entry.type === "brief" ? { type: entry.type } : entry));
  }
  let watch;
  for await (watch of covey.watchRun("last", where)) break;
  return { runs: await covey.listRuns(where), watch, transcripts };
}

/** Resumes the last run. Leaves out what depends on the clock, or on the wording of a brief. */
export async function ending(covey: Covey, where: Where, options: object | undefined, server: ModelServer) {
  const before = server.requests.length;
  const { status, result, ops, verdicts, check, usage } = await covey.resume("last", { ...where, ...options });
  return {
    status,
    result,
    ops: Object.fromEntries(ops.map((op) => [op.id, `${op.status} after ${op.usage.steps} steps`])),
    verdicts,
    check,
    steps: usage.steps,
    // A call's turn is the number of replies that its agent remembers.
    calls: server.requests
      .slice(before)
      .map(({ op, turn }) => `${op}, turn ${turn}`)
      .sort(),
    diff: await patchOf(covey, where),
  };
}
