/** Matches names against `.worktreeinclude`, whether or not the working tree has such files. */
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type GitOptions, git, records } from "./git.js";
import { foldersAbove } from "./worktrees/paths.js";

const INCLUDE_FILE = ".worktreeinclude";

/** The flag that gives its patterns to `git ls-files --ignored`. Undefined if the repository and the project lack one. */
export function includeFlag(top: string, prefix: string): string | undefined {
  const found = ["", prefix].some((folder) => existsSync(join(top, folder, INCLUDE_FILE)));
  return found ? `--exclude-per-directory=${INCLUDE_FILE}` : undefined;
}

/** Those of `names` that the patterns of an `--exclude` flag match. Both `names` and git start from the repository's top. */
export async function matching(flag: string, names: readonly string[], atTop: GitOptions): Promise<string[]> {
  if (names.length === 0) return [];
  // An index cannot hold one name as both a file and a folder, though a history can.
  const folders = new Set(names.flatMap(foldersAbove));
  const [now, later] = [names.filter((name) => !folders.has(name)), names.filter((name) => folders.has(name))];
  const scratch = await mkdtemp(join(tmpdir(), "covey-names-"));
  try {
    const options = { ...atTop, index: join(scratch, "index") };
    const empty = (await git(["hash-object", "--stdin"], options)).trim();
    const input = now.map((name) => `100644 ${empty}\t${name}\0`).join("");
    await git(["update-index", "-z", "--index-info"], { ...options, input });
    const found = records(await git(["ls-files", "--cached", "--ignored", flag, "-z"], options));
    return found.concat(await matching(flag, later, atTop));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
