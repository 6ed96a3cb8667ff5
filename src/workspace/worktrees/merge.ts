/** Merges commits in the object store, with no worktree. */
import { git, records } from "../git.js";
import { choiceBetween, type Version } from "./conflicts.js";
import type { Repository } from "./repository.js";

/** Marks the commits that hold no work of their own. */
export const MERGE_SUBJECT = "Merge the work of parallel ops";

/** Conflicts are committed with their markers, and named from the repository's top. Equal calls give one commit. */
export async function merge(start: string, others: readonly string[], repo: Repository) {
  const [first = start, ...rest] = await repo.heads([start, ...others]);
  const conflicts = new Set<string>();
  let commit = first;
  for (const next of rest) {
    const { tree, paths } = await mergeTwo(commit, next, repo);
    for (const path of paths) conflicts.add(path);
    const newest = await repo.git(["rev-list", "-1", "--no-commit-header", "--format=%ct", commit, next]);
    commit = await repo.commitTree(tree, [commit, next], MERGE_SUBJECT, `@${newest} +0000`);
  }
  return { commit, conflicts: [...conflicts].sort() };
}

async function mergeTwo(ours: string, theirs: string, repo: Repository): Promise<{ tree: string; paths: string[] }> {
  const args = ["merge-tree", "--write-tree", "--allow-unrelated-histories", "--no-messages", "-z", ours, theirs];
  const [tree = "", ...stages] = records(await git(args, { ...repo.options, alsoFine: 1 }));
  const sides = sidesByPath(stages);
  let input = "";
  for (const [path, { 2: our, 3: their }] of sides) {
    const choice = await choiceBetween(
      { commit: ours, version: our },
      { commit: theirs, version: their },
      `${tree}:${path}`,
      repo,
    );
    if (choice) input += `${choice.mode} ${choice.blob}\t${path}\0`;
  }
  const paths = [...sides.keys()];
  if (!input) return { tree, paths };
  return repo.withIndex(async (index) => {
    await repo.git(["read-tree", tree], { index });
    await repo.git(["update-index", "-z", "--index-info"], { index, input });
    return { tree: await repo.git(["write-tree"], { index }), paths };
  });
}

/** Stage 2 is our side and 3 theirs. A path that only the common ancestor has is gone from both. */
function sidesByPath(stages: string[]): Map<string, Record<string, Version>> {
  const sides = new Map<string, Record<string, Version>>();
  for (const record of stages) {
    const [, mode = "", blob = "", stage = "", path] = /^(\d+) (\w+) ([23])\t(.+)$/s.exec(record) ?? [];
    if (path) sides.set(path, { ...sides.get(path), [stage]: { mode, blob } });
  }
  return sides;
}
