/** A hash of a project's files, for ops whose reads cannot be known. Only files that agents can list count. */
import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Env } from "../common/env.js";
import { locate, type Roots } from "../workspace/confine.js";
import { MB } from "../workspace/files.js";
import { filesIn } from "../workspace/ripgrep.js";
import { hashOf } from "./artifacts.js";

export class Fingerprints {
  /** By path, size and times, so that a file is read once for as long as it stays the same. */
  private readonly known = new Map<string, string>();

  async of(where: Roots & { env: Env }): Promise<string> {
    const files: string[] = [];
    for await (const name of filesIn({ place: locate(".", where), env: where.env })) {
      files.push(name, this.ofFile(join(where.projectDir, name)));
    }
    return hashOf(files.join("\0"));
  }

  private ofFile(path: string): string {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return "";
    if (stats.size > MB) return `${stats.mode}:${stats.size}:${stats.mtimeMs}`;
    const key = `${path}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
    const hash = this.known.get(key) ?? hashOf(readFileSync(path));
    this.known.set(key, hash);
    return `${stats.mode & 0o111}:${hash}`;
  }
}
