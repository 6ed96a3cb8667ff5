import pLimit from "p-limit";
import { CoveyError } from "../common/errors.js";
import type { ProjectOptions } from "../runtime/options.js";
import { projectDir } from "../runtime/project.js";
import { resultOf } from "../runtime/read-result.js";
import type { RunResult, RunSummary } from "../runtime/result.js";
import { summariseRun } from "../runtime/summaries.js";
import { listRunFolders } from "../store/runs.js";
import { warnOfUnknown } from "./shared/options.js";
import { faultOf, findRun, readRun } from "./shared/runs.js";

/** Each run whose cluster is down takes seconds to give up on. */
const LOOKS_AT_ONCE = 16;

/** Newest first. A run that cannot be read is named in `warnings`. */
export async function listRuns(options: ProjectOptions = {}): Promise<{ runs: RunSummary[]; warnings: string[] }> {
  const folders = listRunFolders(projectDir(warnOfUnknown(options))).reverse();
  const listed = await pLimit(LOOKS_AT_ONCE).map(folders, async (folder) => {
    try {
      const { state, live } = await readRun(folder, options);
      return { run: summariseRun(state, folder, live) };
    } catch (error) {
      if (!(error instanceof CoveyError)) throw error;
      return { fault: faultOf(folder, error) };
    }
  });
  return { runs: listed.flatMap(({ run }) => run ?? []), warnings: listed.flatMap(({ fault }) => fault ?? []) };
}

/** `run` is an id, a unique prefix of one, or `last`. */
export async function showRun(run: string, options: ProjectOptions = {}): Promise<RunResult> {
  const folder = findRun(run, options);
  const { state, live } = await readRun(folder, options);
  return resultOf(state, folder, live, options);
}
