/** A run's changes to the project, which stay on its branch until they are applied. */
import { CoveyError } from "../common/errors.js";
import { withoutKeys } from "../common/secrets.js";
import { liveOwner } from "../store/lock.js";
import { findRunFolder, type RunFolder } from "../store/runs.js";
import type { RunPlace } from "../workspace/worktrees/open.js";
import type { ProjectOptions } from "./options.js";
import { projectDir } from "./project.js";

export function placeOf({ projectDir, dir, id }: RunFolder, { env = process.env }: ProjectOptions): RunPlace {
  return { projectDir, runDir: dir, runId: id, env: withoutKeys(env) };
}

/** The changes as a patch. */
export async function diffRun(run: string, options: ProjectOptions = {}): Promise<string> {
  const changes = await import("../workspace/worktrees/changes.js");
  return changes.diffRun(placeOf(findRunFolder(projectDir(options), run), options));
}

/** Brings the changes into the working tree, all or none. It refuses to overwrite edits made since the run began. */
export async function applyRun(run: string, options: ProjectOptions = {}): Promise<{ files: string[] }> {
  const folder = findRunFolder(projectDir(options), run);
  if (liveOwner(folder)) throw new CoveyError(`Run ${folder.id} is still running. Wait for it, or cancel it.`);
  const changes = await import("../workspace/worktrees/changes.js");
  return changes.applyRun(placeOf(folder, options));
}
