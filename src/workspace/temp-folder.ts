/** An op's temp folder. It is named for its owner, so that it is found again after a crash with no record. */
import { lstatSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CoveyError } from "../common/errors.js";
import { removeTree } from "./files.js";
import { type Owner, ownerStamp } from "./stamp.js";

export function makeTempFolder(owner: Owner): string {
  const parent = pathOf({ runId: owner.runId });
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  if (!isOurs(parent)) throw new CoveyError(`${parent} is not your own folder. Remove it, or set TMPDIR.`);
  mkdirSync(pathOf(owner), { recursive: true });
  return pathOf(owner);
}

export async function removeTempFolder(owner: Owner): Promise<void> {
  if (isOurs(pathOf({ runId: owner.runId }))) await removeTree(pathOf(owner));
}

function pathOf(owner: Owner): string {
  const run = ownerStamp({ runId: owner.runId });
  return join(tmpdir(), `covey-${run}`, ownerStamp(owner).slice(run.length));
}

function isOurs(folder: string): boolean {
  const stats = lstatSync(folder, { throwIfNoEntry: false });
  return stats?.isDirectory() === true && stats.uid === process.getuid?.();
}
