import { CoveyError } from "../../common/errors.js";
import type { RunPlace } from "./open.js";

export async function diffRun(_run: RunPlace): Promise<string> {
  return "";
}

export async function applyRun(run: RunPlace): Promise<{ files: string[] }> {
  throw new CoveyError(`Run ${run.runId} changed nothing.`);
}

export async function discardWorktrees(_run: RunPlace): Promise<string[]> {
  return [];
}
