/** The files in a run's artifacts/ folder. Paths are relative to that folder, with forward slashes. */
import { hash } from "node:crypto";
import {
  closeSync,
  constants,
  existsSync,
  fdatasync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { ignoring } from "../common/errors.js";
import type { Artifact } from "../engine/events.js";
import type { Op } from "../engine/state.js";
import { writeAtomically } from "../workspace/files.js";
import { foldersUpTo, syncFolders } from "../workspace/sync.js";

export const CONTEXT_FOLDER = "_context";

export function folderOf(op: Op): string {
  return op.spec.returns === "plan" ? CONTEXT_FOLDER : op.agent.id;
}

/** Where an op's last reply is kept. */
export function replyPath(op: Op): string {
  return `${op.agent.id}/${op.id}.reply.md`;
}

/** Where a report is kept once a later op is to write over it. */
export function earlierPath(folder: string, hash: string): string {
  return `${folder}/_results/earlier-${hash}`;
}

export function hashOf(content: string | Uint8Array): string {
  return hash("sha256", content).slice(0, 32);
}

/** Undefined unless it is a regular file: a link that a command left there could lead anywhere. */
export function statArtifact(root: string, path: string): { size: number; stamp: string } | undefined {
  const stats = ignoring(["ENOTDIR"], () => lstatSync(join(root, path), { throwIfNoEntry: false }));
  return stats?.isFile() ? { size: stats.size, stamp: `${Math.round(stats.mtimeMs)}:${stats.size}` } : undefined;
}

export function readArtifact(root: string, path: string): Buffer | undefined {
  return statArtifact(root, path) && readFileSync(join(root, path));
}

/** At most the first `bytes` of a file. */
export function readStart(root: string, path: string, bytes: number): Buffer {
  const fd = openSync(join(root, path), "r");
  try {
    const buffer = Buffer.allocUnsafe(bytes);
    return buffer.subarray(0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

export function saveArtifact(root: string, path: string, content: string | Uint8Array): Artifact {
  writeAtomically(join(root, path), content, root);
  return { path, hash: hashOf(content) };
}

/**
 * For a file that nothing reads until this resolves, and that is written again after a crash. Others work meanwhile.
 * One that is `restorable` (see replies.ts) needs no sync, unless a power cut could bring back an older one in its place.
 */
export async function saveReply(root: string, path: string, reply: string, restorable = false): Promise<Artifact> {
  const file = join(root, path);
  const isNew = mkdirSync(dirname(file), { recursive: true }) !== undefined || !existsSync(file);
  // Not through a link that a command left there.
  const fd = openSync(file, constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | constants.O_NOFOLLOW);
  try {
    writeFileSync(fd, reply);
    if (!restorable || !isNew)
      await Promise.all([promisify(fdatasync)(fd), syncFolders(foldersUpTo(dirname(file), root))]);
  } finally {
    closeSync(fd);
  }
  return { path, hash: hashOf(reply) };
}

/** What `_context/` holds for workers, sorted: all but the planner's own spilled tool results. */
export function listContext(root: string): string[] {
  const names = readdirSync(join(root, CONTEXT_FOLDER), { recursive: true, encoding: "utf8" });
  return names
    .map((name) => `${CONTEXT_FOLDER}/${name.replaceAll("\\", "/")}`)
    .filter((path) => !path.startsWith(`${CONTEXT_FOLDER}/_results/`) && statArtifact(root, path))
    .sort();
}
