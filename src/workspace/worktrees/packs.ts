/** Carries a run's snapshot and commits to a repository on another machine, as git packs. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CoveyError } from "../../common/errors.js";
import { defaultBase } from "../diff.js";
import { MB, removeTree } from "../files.js";
import { type GitOptions, git, records, tryGit } from "../git.js";
import { includeFlag, matching } from "../included.js";
import { isSecretFile } from "../secret-files.js";
import { namesOutside } from "./borrowed.js";
import { isIgnored } from "./open.js";
import { ownGitDir, Repository, type RunPlace } from "./repository.js";
import { takeSnapshot } from "./snapshot.js";
import { hideSecretFiles, LISTING, secretsAmong, standInFor, type Version, versionsIn } from "./withheld.js";

/** As git stores it. Each worker holds the pack in memory, and waits for it before its first op. */
const MOST_HISTORY_MB = 512;

export interface PackedProject {
  snapshot: string;
  /** What the working tree's diff is against. Absent before the first commit. */
  fork?: string;
  /** The project's folder within the repository. */
  prefix: string;
  /** The commits whose parents are left out. */
  shallow: string[];
  /** With the history: the user's HEAD and its branch, and the tags on it. */
  refs?: Record<string, string>;
  branch?: string;
  /** The blobs of secret files, which the pack lacks. Absent from what the first release stored. */
  withheld?: string[];
}

/** What the user has and the pack does not. Files are named from the project's folder. */
export interface LeftOut {
  secrets: string[];
  /** Secret files that only earlier commits have. */
  formerSecrets: string[];
  /** What `.worktreeinclude` lists. */
  included: string[];
  /** Why there is no history. */
  history?: string;
}

/** The commits of earlier runs that a run needs. */
interface Needed {
  base?: string;
  /** Those that were built on its snapshot and its base. */
  built?: string[];
  /** Those of which it needs only the files, and which it can do without. */
  apart?: string[];
}

/** Takes the run's snapshot, and packs it with its history. No version of a secret file is in the pack. */
export async function packProject(
  run: RunPlace,
  { base, built = [], apart = [] }: Needed = {},
  mostHistoryMb = MOST_HISTORY_MB,
): Promise<{ project: PackedProject; pack: Buffer; leftOut: LeftOut }> {
  const found = await Repository.find(run);
  const repo = found && !(await isIgnored(found)) ? found : await create(run, ["--bare", ownGitDir(run)], run.runDir);
  const snapshot = await takeSnapshot(repo);
  const fork = await repo.resolve(await defaultBase(repo.options));
  const tips = [...new Set([snapshot, fork ?? snapshot])];
  if (base && !(await repo.resolve(base))) {
    throw new CoveyError(
      "The earlier run's edits are not in the project's repository. Apply them, and start a new agent.",
    );
  }
  const [whole, cut] = [await existing(built, repo), await existing(apart, repo)];
  const needed = [...tips, base ?? snapshot, ...whole, ...cut];
  const history = await whyNoHistory(needed, mostHistoryMb, repo);
  // Without history there is still what a base needs to merge.
  const roots = history ? [...(base ? await rootsJoining(snapshot, base, tips, repo) : tips), ...cut] : [];
  const shallow = [...new Set([...roots, ...shallowCommits(repo)])];
  const { refs, branch } = history ? {} : await refsOf(repo);
  const outside = await namesOutside(repo, snapshot);
  const files = records(await git(["ls-tree", "-r", "--name-only", "-z", snapshot], repo.options));

  const { pack, secrets } = await repo.withIndex(async (shallowFile) => {
    writeFileSync(shallowFile, shallow.map((commit) => `${commit}\n`).join(""));
    const env = { ...run.env, GIT_SHALLOW_FILE: shallow.length > 0 ? shallowFile : undefined };
    const options = { ...repo.options, ...LISTING, env };
    const revisions = [...needed, ...Object.values(refs ?? {})];
    const versions = await versionsIn(revisions, options);
    const ofRuns = () => versionsIn([...needed, ...tips.map((tip) => `^${tip}`)], options);
    const included = await includedInHistory(versions, new Set(files), ofRuns, repo);
    const secrets = secretsAmong(versions, new Set([...outside.included, ...included]));
    const listed = await git(["rev-list", "--objects", "--stdin"], { ...options, input: `${revisions.join("\n")}\n` });
    const objects = listed.split("\n").filter((line) => line && !secrets.blobs.has(line.split(" ", 1)[0] ?? ""));
    return { secrets, pack: await packOf([], objects, repo, options) };
  });
  return {
    project: { snapshot, fork, prefix: repo.prefix, shallow, refs, branch, withheld: [...secrets.blobs] },
    pack,
    leftOut: { ...filesLeftOut(files, secrets.names, outside, repo), history },
  };
}

async function whyNoHistory(tips: string[], mostMb: number, repo: Repository): Promise<string | undefined> {
  const partial = ["config", "--get-regexp", "^(remote\\..*\\.promisor|extensions\\.partialclone)$"];
  if (await tryGit(partial, repo.options)) return "this is a partial clone, and git would have to download it";
  const bytes = await repo.git(["rev-list", "--disk-usage", "--objects", "--stdin"], { input: `${tips.join("\n")}\n` });
  return Number(bytes) > mostMb * MB ? `it is over ${mostMb} MB` : undefined;
}

async function refsOf(repo: Repository): Promise<Pick<PackedProject, "refs" | "branch">> {
  const head = await repo.resolve("HEAD");
  if (!head) return {};
  const [branch, tags] = await Promise.all([
    repo.git(["branch", "--show-current"]),
    repo.lines(["for-each-ref", "--format=%(refname) %(objectname)", `--merged=${head}`, "refs/tags"]),
  ]);
  return {
    refs: { HEAD: head, ...Object.fromEntries(tags.map((line) => line.split(" "))) },
    branch: branch || undefined,
  };
}

/** The committed files that `.worktreeinclude` lists and the snapshot lacks. `ofRuns` gives what earlier runs made. */
async function includedInHistory(
  versions: Version[],
  inSnapshot: ReadonlySet<string>,
  ofRuns: () => Promise<Version[]>,
  repo: Repository,
): Promise<string[]> {
  const flag = includeFlag(repo.top, repo.prefix);
  if (!flag) return [];
  const options = repo.optionsIn(repo.top);
  const gone = [...new Set(versions.map(({ name }) => name))].filter((name) => !inSnapshot.has(name));
  const listed = await matching(flag, gone, options);
  if (listed.length === 0) return [];
  // A broad pattern can match a new file of an earlier run. Unless git ignores it, that is work, which must arrive.
  const made = new Set((await ofRuns()).map(({ name }) => name));
  const ignored = new Set(await matching("--exclude-standard", listed, options));
  return listed.filter((name) => ignored.has(name) || !made.has(name));
}

function filesLeftOut(
  files: string[],
  committed: ReadonlySet<string>,
  { others, included }: Awaited<ReturnType<typeof namesOutside>>,
  repo: Repository,
) {
  const secrets = new Set([...files, ...others, ...included].filter(isSecretFile));
  const shown = (names: Iterable<string>) => Array.from(names, (name) => repo.shown(name)).sort();
  const notSecret = (name: string) => !secrets.has(name);
  return {
    secrets: shown(secrets),
    formerSecrets: shown([...committed].filter(notSecret)),
    included: shown(included.filter(notSecret)),
  };
}

/** Where a shallow clone's history ends. */
function shallowCommits({ commonDir }: Repository): string[] {
  const file = join(commonDir, "shallow");
  return existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
}

/** Those of the commits that the repository has. */
export async function existing(commits: readonly string[], repo: Repository): Promise<string[]> {
  if (commits.length === 0) return [];
  const input = `${commits.join("\n")}\n`;
  const lines = await repo.lines(["cat-file", "--batch-check=%(objectname) %(objecttype)"], { input });
  return lines.flatMap((line) => /^(\w+) commit$/.exec(line)?.[1] ?? []);
}

/** Where to cut history so that the two still meet. */
async function rootsJoining(snapshot: string, base: string, tips: string[], repo: Repository): Promise<string[]> {
  const meeting = await tryGit(["merge-base", snapshot, base], repo.options);
  const walked = await repo.lines(["rev-list", "--boundary", snapshot, base, ...(meeting ? [`^${meeting}`] : [])]);
  const edge = walked.filter((line) => line.startsWith("-")).map((line) => line.slice(1));
  return [...edge, ...[...tips, base].filter((commit) => !walked.includes(commit))];
}

/** Makes a repository at `top` whose files are the snapshot's, uncommitted on top of the user's HEAD, or else the fork. */
export async function unpackProject(project: PackedProject, pack: Buffer, top: string, run: RunPlace) {
  const { snapshot, fork, shallow, withheld } = project;
  mkdirSync(run.projectDir, { recursive: true });
  const repo = await create(run, [`--object-format=${snapshot.length === 40 ? "sha1" : "sha256"}`], top);
  if (shallow.length > 0) writeFileSync(join(repo.commonDir, "shallow"), `${shallow.join("\n")}\n`);
  await repo.git(["index-pack", "--stdin"], { input: pack });
  if (withheld) await standInFor(withheld, repo);
  await repo.git(["read-tree", "--reset", "-u", snapshot]);
  await hideSecretFiles(repo.options, repo);
  await repo.setRef(`${repo.hidden}/snapshot`, snapshot);
  if (fork) await setRefs(project, fork, repo);
  return repo;
}

/** The fork stands for the default branch, so that a diff is against the same commit on every machine. */
async function setRefs({ refs: { HEAD: head, ...tags } = {}, branch }: PackedProject, fork: string, repo: Repository) {
  const refs: Record<string, string> = { ...tags, "refs/remotes/origin/HEAD": fork };
  if (!branch?.startsWith("main/")) refs["refs/heads/main"] = fork;
  if (head && branch) refs[`refs/heads/${branch}`] = head;
  const input = Object.entries(refs).map(([name, object]) => `update ${name}\0${object}\0\0`);
  await repo.git(["update-ref", "-z", "--stdin"], { input: input.join("") });
  if (branch) await repo.git(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
  else if (head) await repo.setRef("HEAD", head);
}

async function create(run: RunPlace, args: string[], cwd: string): Promise<Repository> {
  await git(["init", "--template=", "--initial-branch=main", ...args], { cwd, env: run.env });
  const repo = await Repository.find(run);
  if (!repo) throw new Error(`git made no repository in ${cwd}`);
  return repo;
}

/** All that a repository needs for `commit`, if it has `bases`. */
export function packCommit(commit: string, bases: readonly string[], repo: Repository): Promise<Buffer> {
  return packOf(["--revs"], [commit, ...bases.map((base) => `^${base}`)], repo);
}

export async function unpackCommit(pack: Buffer, repo: Repository): Promise<void> {
  await repo.git(["unpack-objects", "-q"], { input: pack });
}

function packOf(flags: string[], lines: string[], repo: Repository, options?: GitOptions): Promise<Buffer> {
  return repo.withIndex(async (scratch) => {
    const dir = `${scratch}-pack`;
    mkdirSync(dir);
    try {
      const how = { ...options, input: `${lines.join("\n")}\n`, settings: ["pack.packSizeLimit=0"] };
      const name = await repo.git(["pack-objects", ...flags, "-q", join(dir, "p")], how);
      return readFileSync(join(dir, `p-${name}.pack`));
    } finally {
      await removeTree(dir);
    }
  });
}
