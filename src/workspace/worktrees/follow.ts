/**
 * Where a run starts that comes from another. A follow-up starts from the user's files as they are now, merged with the
 * earlier run's result. Its snapshot descends from as much of that result as the files have had already, so that the
 * merge adds only the rest. A redo has the earlier run's own snapshot.
 */
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { CoveyError } from "../../common/errors.js";
import { ownGitDir, type Repository } from "./repository.js";

const Commit = z.string().regex(/^[0-9a-f]{40,64}$/);

const Origin = z.object({
  /** The runs that it follows up, oldest first. */
  earlier: z.array(z.string()).default([]),
  /** By run: the losing attempt that the user had applied in place of its result. */
  preferred: z.record(z.string(), Commit).optional(),
  /** The last one's result, unless the user had all of it. */
  base: Commit.optional(),
  /** What its snapshot descends from, or else is. */
  ancestor: Commit.optional(),
  snapshot: Commit.optional(),
});
export type Origin = z.output<typeof Origin>;

const FILE = "follows";

/** Call before the run in `runDir` takes its snapshot. `from` is the earlier run's repository. */
export function setOrigin(runDir: string, origin: Origin, from: Repository): void {
  writeFileSync(join(runDir, FILE), JSON.stringify(origin), { flush: true });
  const needsCommits = origin.base ?? origin.snapshot;
  if (needsCommits && from.commonDir === ownGitDir(from.run))
    cpSync(from.commonDir, ownGitDir({ ...from.run, runDir }), { recursive: true });
}

export function originOf({ run }: Repository): Origin {
  const file = join(run.runDir, FILE);
  if (!existsSync(file)) return { earlier: [] };
  const text = readFileSync(file, "utf8");
  try {
    // At first the file held only the ancestor.
    return Origin.parse(text.startsWith("{") ? JSON.parse(text) : { ancestor: text });
  } catch (cause) {
    throw new CoveyError(`${file} is damaged. Restore it from a backup.`, { cause, code: "damaged" });
  }
}
