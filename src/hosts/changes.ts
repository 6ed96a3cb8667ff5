/** A run's changes to the project, which stay on its branch until they are applied. */
import { CoveyError } from "../common/errors.js";
import { withoutKeys } from "../common/secrets.js";
import { decode } from "../common/text.js";
import { liveOwner } from "../store/lock.js";
import { findRunFolder, type RunFolder } from "../store/runs.js";
import type { RunPlace } from "../workspace/worktrees/open.js";
import type { ProjectOptions } from "./options.js";
import { projectDir } from "./project.js";

export function placeOf({ projectDir, dir, id }: RunFolder, { env = process.env }: ProjectOptions): RunPlace {
  return { projectDir, runDir: dir, runId: id, env: withoutKeys(env) };
}

/** The changes as a patch. Only its `bytes` are exact for files that are not UTF-8. */
export function diffRun(run: string, options: ProjectOptions & { bytes: true }): Promise<Uint8Array>;
export function diffRun(run: string, options?: ProjectOptions): Promise<string>;
export async function diffRun(run: string, options: ProjectOptions & { bytes?: true } = {}) {
  const changes = await import("../workspace/worktrees/changes.js");
  const patch: Uint8Array = await changes.diffRun(placeOf(findRunFolder(projectDir(options), run), options));
  return options.bytes ? patch : decode(patch);
}

/** Brings the changes into the working tree, all or none. It refuses to overwrite edits made since the run began. */
export async function applyRun(run: string, options: ProjectOptions = {}): Promise<{ files: string[] }> {
  const folder = findRunFolder(projectDir(options), run);
  if (liveOwner(folder)) throw new CoveyError(`Run ${folder.id} is still running. Wait for it, or cancel it.`);
  const changes = await import("../workspace/worktrees/changes.js");
  return changes.applyRun(placeOf(folder, options));
}
