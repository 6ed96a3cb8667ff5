import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { CoveyError } from "../common/errors.js";
import { count, head } from "../common/text.js";
import { isClosed } from "./confine.js";
import { findTop } from "./find-git.js";
import { copyIndex, type GitOptions, git, records, tryGit } from "./git.js";
import { includeFlag, matching } from "./included.js";

const DEFAULT_BRANCHES = ["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk"];
const MOST_UNTRACKED = 10_000;
const MOST_COMMITS = 50;
const MESSAGE_BYTES = 2000;
/** Whatever the user's settings: a plain patch, with paths relative to the project, made by git alone. */
const DIFF = [
  ...["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--src-prefix=a/", "--dst-prefix=b/"],
  ...["--submodule=short", "--ignore-submodules=dirty"],
];

/** All work in the folder `cwd` since `base`, committed or not, tracked or not, without files closed to agents. */
export async function workingTreeDiff(base: string | undefined, project: GitOptions): Promise<string> {
  const found = await findTop(project.cwd, project.env);
  if (!found) {
    throw new CoveyError("The project is not in a git repository, so it has no diff. Name files as context instead.", {
      code: "git",
    });
  }
  const usersIndex = resolve(project.cwd, (await git(["rev-parse", "--git-path", "index"], project)).trim());
  const from = await (base === undefined ? defaultBase(project) : namedBase(base, project));
  const scratch = await mkdtemp(join(tmpdir(), "covey-diff-"));
  try {
    const options = { ...project, index: join(scratch, "index") };
    if (existsSync(usersIndex)) await copyIndex(usersIndex, options.index);
    await noteUntracked(options);
    const changed = await git([...DIFF, "--name-only", "--no-renames", "-z", from, "--"], options);
    const closed = [...records(changed).filter(isClosed), ...(await includedAndGone(from, found.top, options))];
    const paths = [".", ...closed.map((name) => `:(exclude,literal)${name}`)];
    return await git([...DIFF, "--find-renames", from, "--", ...paths], options);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** The messages of the commits in that diff, oldest first. They have no ids or dates, which a rebase would change. */
export async function commitMessages(base: string | undefined, project: GitOptions): Promise<string> {
  if (!(await findCommit("HEAD", project))) return "";
  const from = await (base === undefined ? defaultBase(project) : namedBase(base, project));
  const log = ["log", "--no-merges", "--no-show-signature", "--no-follow", "--encoding=UTF-8", "--format=%B", "-z"];
  const all = records(await git([...log, `--max-count=${MOST_COMMITS + 1}`, `${from}..HEAD`, "--", "."], project));
  const messages = all.map((text, age) => {
    if (age === MOST_COMMITS) return `[Cut: only the last ${MOST_COMMITS} commits are here.]`;
    return Buffer.byteLength(text) > MESSAGE_BYTES ? `${head(text, MESSAGE_BYTES)} [Cut.]` : text.trim();
  });
  return messages.length > 0 ? `${messages.reverse().join("\n\n---\n\n")}\n` : "";
}

/** Files that git had at `from` and that are now `.worktreeinclude`'s. The patch that removes one would hold all of it. */
async function includedAndGone(from: string, top: string, options: GitOptions): Promise<string[]> {
  const prefix = (await git(["rev-parse", "--show-prefix"], options)).replace(/\n$/, "");
  const flag = includeFlag(top, prefix);
  if (!flag) return [];
  const gone = await git([...DIFF, "--name-only", "--no-renames", "--diff-filter=D", "-z", from, "--"], options);
  const names = records(gone).map((name) => prefix + name);
  return (await matching(flag, names, { ...options, cwd: top })).map((name) => name.slice(prefix.length));
}

async function noteUntracked(options: GitOptions): Promise<void> {
  const listed = await git(["ls-files", "--others", "--exclude-standard", "-z"], options);
  // A name that ends in a slash is another repository.
  const names = listed.split("\0").filter((name) => name && !name.endsWith("/") && !isClosed(name));
  if (names.length === 0) return;
  if (names.length > MOST_UNTRACKED) {
    throw new CoveyError(`A diff takes at most ${count(MOST_UNTRACKED, "untracked file")}. Add some to .gitignore.`);
  }
  const input = names.map((name) => `:(literal)${name}`).join("\0");
  await git(["add", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"], { ...options, input });
}

async function namedBase(base: string, options: GitOptions): Promise<string> {
  const commit = await findCommit(base, options);
  if (!commit) throw new CoveyError(`The base "${base}" is not a branch, tag or commit here. Check it, or fetch it.`);
  return commit;
}

/** The merge base with the default branch; else the last commit; before the first commit, the empty tree. */
export async function defaultBase(options: GitOptions): Promise<string> {
  const last = await findCommit("HEAD", options);
  if (!last) return (await git(["hash-object", "-t", "tree", "--stdin"], options)).trim();
  for (const branch of DEFAULT_BRANCHES) {
    const tip = await findCommit(branch, options);
    const fork = tip && (await tryGit(["merge-base", last, tip], options));
    if (fork) return fork;
  }
  return last;
}

function findCommit(name: string, options: GitOptions): Promise<string | undefined> {
  return tryGit(["rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`], options);
}
