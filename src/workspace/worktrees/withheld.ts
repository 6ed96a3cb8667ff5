/**
 * Keeps secret files out of the packs that go to shared storage. Commits keep their hashes, so that work on them comes
 * back as it is. Their trees thus still name each secret blob, and the repository that lacks it gets a stand-in.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { MB, removeTree } from "../files.js";
import { type GitOptions, git, records } from "../git.js";
import { isSecretFile } from "../secret-files.js";
import { pathOf } from "./paths.js";
import type { Repository } from "./repository.js";

/** For commands that list a whole history, as it is stored. */
export const LISTING = { mostBytes: 500 * MB, settings: ["core.useReplaceRefs=false"] };

const markOf = ({ commonDir }: Repository) => join(commonDir, "covey-withholds");

/** Whether the repository's commits go to shared storage, and so may gain no secret file. */
export const withholds = (repo: Repository) => existsSync(markOf(repo));

export interface Version {
  name: string;
  blob: string;
}

/** The files that those commits add or change. */
export async function versionsIn(revisions: string[], options: GitOptions): Promise<Version[]> {
  const commits = await git(["rev-list", "--stdin"], { ...options, input: `${revisions.join("\n")}\n` });
  const args = ["diff-tree", "--stdin", "-r", "-c", "--root", "--raw", "--no-renames", "--no-commit-id", "-z"];
  const fields = records(await git(args, { ...options, input: commits }));
  const versions: Version[] = [];
  for (let index = 0; index < fields.length; index += 2) {
    const [blob = "", name = ""] = [fields[index]?.split(" ").at(-2), fields[index + 1]];
    if (!/^0+$/.test(blob)) versions.push({ name, blob });
  }
  return versions;
}

/**
 * The secret files among them, and their blobs, but for any that an ordinary file has too.
 * `others` names files that are secret whatever they are called.
 */
export function secretsAmong(versions: Version[], others?: ReadonlySet<string>) {
  const [names, blobs, ordinary] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const { name, blob } of versions) {
    if (isSecretFile(name) || others?.has(name)) names.add(name);
    (names.has(name) ? blobs : ordinary).add(blob);
  }
  return { names, blobs: new Set([...blobs].filter((blob) => !ordinary.has(blob))) };
}

/**
 * Git reads a note in each blob's place, by a replace ref. To write a tree it asks only whether the blob's own file is
 * there, so that holds the note too.
 */
export async function standInFor(blobs: readonly string[], repo: Repository): Promise<void> {
  writeFileSync(markOf(repo), "");
  const updates = blobs.map((blob) => {
    const text = `[A secret file, ${blob.slice(0, 12)}, which was not sent to this machine.]\n`;
    const object = `blob ${text.length}\0${text}`;
    const note = createHash(blob.length === 40 ? "sha1" : "sha256")
      .update(object)
      .digest("hex");
    for (const hash of [blob, note]) {
      const folder = join(repo.commonDir, "objects", hash.slice(0, 2));
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, hash.slice(2)), deflateSync(object));
    }
    return `update refs/replace/${blob} ${note}\n`;
  });
  if (updates.length === 0) return;
  await repo.git(["update-ref", "--stdin"], { input: updates.join("") });
  // To git's upkeep, a stand-in is damage.
  await repo.git(["config", "gc.auto", "0"]);
}

/** Follows a checkout. The index keeps each secret file as it was committed, whatever the folder then has in its place. */
export async function hideSecretFiles(given: GitOptions, repo: Repository): Promise<void> {
  if (!withholds(repo)) return;
  const options = { ...given, encoding: "latin1" as const };
  const entries = records(await git(["ls-files", "-t", "-z"], options));
  const names = entries.flatMap((entry) => (entry[0] !== "S" && isSecretFile(entry.slice(2)) ? entry.slice(2) : []));
  if (names.length === 0) return;
  await git(["update-index", "--skip-worktree", "-z", "--stdin"], { ...options, input: `${names.join("\0")}\0` });
  for (const name of names) await removeTree(pathOf(options.cwd, name));
}
