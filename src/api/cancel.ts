import type { ProjectOptions } from "../runtime/options.js";
import type { RunSummary } from "../runtime/result.js";
import { summariseRun } from "../runtime/summaries.js";
import { findRun, hostOf, readRun } from "./shared/runs.js";

/** Stops a run and all that it started, and resolves once they are gone. A run that has ended stays as it is. */
export async function cancelRun(run: string, options: ProjectOptions = {}): Promise<RunSummary> {
  const folder = findRun(run, options);
  await (await hostOf(folder)).send(folder, { kind: "cancel" }, options);
  const { state, live } = await readRun(folder, options);
  return summariseRun(state, folder, live);
}
