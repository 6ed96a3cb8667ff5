/**
 * Every conflict is a text file with markers, so that file tools alone can resolve it. Where a side is not text, or is
 * a deletion, one line stands for it. A file left holding just that line becomes what the line says.
 */
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { decode } from "../../common/text.js";
import { LARGEST_FILE, MB } from "../files.js";
import { git } from "../git.js";
import { entryAt } from "./paths.js";
import type { Repository } from "./repository.js";

export interface Version {
  mode: string;
  blob: string;
}

export interface Side {
  commit: string;
  /** Undefined if this side has no such file. */
  version: Version | undefined;
}

/** Covey's markers name a commit in full, which tells them from examples in a project's own files. */
const MARKER = /^(<{7,}|>{7,}) [0-9a-f]{40}/m;
const DELETE = "covey: delete this file";
const TAKE = /^covey: take version (100644|100755|120000) ([0-9a-f]{40,64})\b.*$/;
const LARGEST_TEXT = 16 * MB;

/** The file that offers a choice between two sides. Undefined if git's own result, `merged`, already does. */
export async function choiceBetween(ours: Side, theirs: Side, merged: string, repo: Repository) {
  const both = ours.version && theirs.version;
  if (both && (await textOf(merged, repo))?.includes(`>>>>>>> ${theirs.commit}`)) return undefined;
  const [first, second] = await Promise.all([sideText(ours, repo), sideText(theirs, repo)]);
  const input = `<<<<<<< ${ours.commit}\n${first}=======\n${second}>>>>>>> ${theirs.commit}\n`;
  const blob = await repo.git(["hash-object", "-w", "--stdin"], { input, encoding: "latin1" });
  return { mode: [ours, theirs].some(({ version }) => version?.mode === "100755") ? "100755" : "100644", blob };
}

async function sideText({ commit, version }: Side, repo: Repository): Promise<string> {
  if (!version) return `${DELETE}\n`;
  const text = version.mode.startsWith("100") ? await textOf(version.blob, repo) : undefined;
  if (text !== undefined) return text.endsWith("\n") ? text : `${text}\n`;
  const subject = await repo.git(["rev-list", "-1", "--no-commit-header", "--format=%s", commit], {
    encoding: "latin1",
  });
  const kind = version.mode === "120000" ? "link" : "binary file";
  return `covey: take version ${version.mode} ${version.blob} (the ${kind} as of "${subject}")\n`;
}

async function textOf(object: string, repo: Repository): Promise<string | undefined> {
  const found = await repo.git(["cat-file", "--batch-check=%(objecttype) %(objectsize)", "-z"], {
    input: `${object}\0`,
  });
  if (!(Number(/^blob (\d+)$/.exec(found)?.[1]) <= LARGEST_TEXT)) return undefined;
  const text = await git(["cat-file", "blob", object], { ...repo.options, encoding: "latin1" });
  return text.includes("\0") ? undefined : text;
}

/** Carries out the choices made among `paths` in a worktree, and returns those that still hold markers. */
export async function settle(paths: string[], folder: string, repo: Repository): Promise<string[]> {
  const open: string[] = [];
  for (const path of paths) {
    const text = readText(folder, path);
    const [, mode, blob] = TAKE.exec(text) ?? [];
    if (MARKER.test(text)) open.push(path);
    else if (text === DELETE) rmSync(join(folder, path));
    else if (blob) {
      await repo.withIndex(async (index) => {
        const options = { ...repo.optionsIn(folder), index };
        await git(["update-index", "--add", "--cacheinfo", `${mode},${blob},${path}`], options);
        await git(["checkout-index", "--force", "--all"], options);
      });
    }
  }
  return open;
}

/** Empty unless `path` is a regular file, reached through no link. */
function readText(folder: string, path: string): string {
  const stats = entryAt(folder, path);
  return stats?.isFile() && stats.size <= LARGEST_FILE ? decode(readFileSync(join(folder, path))).trim() : "";
}
