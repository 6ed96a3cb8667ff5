import { readdir, realpath, stat } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { configDir, type Env, homeDir } from "../../common/env.js";
import { hasCode, messageOf } from "../../common/errors.js";
import { PACKAGE_DIR } from "../../common/package.js";
import { count } from "../../common/text.js";
import type { Role } from "./role.js";

export interface RoleFolder {
  path: string;
  origin: Role["origin"];
  /** The program that the files were written for. */
  tool: string;
}

const FOREIGN_FOLDERS = [
  ["claude", "agents"],
  ["lionagi", "agents"],
  ["opencode", "agent"],
  ["opencode", "agents"],
] as const;

const MAX_DEPTH = 8;
const MAX_ENTRIES = 10_000;

/** Where roles are looked for, strongest first. */
export function roleFolders(projectDir: string, env: Env): RoleFolder[] {
  const foreign = (base: string, origin: Role["origin"]) =>
    FOREIGN_FOLDERS.map(([tool, folder]) => ({ path: join(base, `.${tool}`, folder), origin, tool }));
  const opencode = join(dirname(configDir(env)), "opencode");
  return [
    { path: join(projectDir, ".covey", "roles"), origin: "project", tool: "covey" },
    { path: join(configDir(env), "roles"), origin: "user", tool: "covey" },
    ...(projectDir === homeDir(env) ? [] : foreign(projectDir, "project")),
    ...foreign(homeDir(env), "user"),
    { path: join(opencode, "agent"), origin: "user", tool: "opencode" },
    { path: join(opencode, "agents"), origin: "user", tool: "opencode" },
    { path: join(PACKAGE_DIR, "roles"), origin: "built-in", tool: "covey" },
  ];
}

/** The Markdown files in a folder and below it, shallowest first, then by name. */
export async function listRoleFiles(folder: RoleFolder, projectDir: string, warnings: string[]): Promise<string[]> {
  const files: string[] = [];
  const visited = new Set<string>();
  const queue = [{ path: folder.path, depth: 0, isFile: false }];
  for (const { path, depth, isFile } of queue) {
    try {
      if (isFile || !(await stat(path)).isDirectory()) {
        if (isMarkdown(path)) files.push(path);
        continue;
      }
      const real = await realpath(path);
      if (visited.has(real)) continue;
      visited.add(real);
      if (folder.origin === "project" && !(await isInside(real, projectDir))) throw new Error(LEAVES_PROJECT);
      if (depth > MAX_DEPTH) throw new Error(`It is over ${MAX_DEPTH} folders deep.`);
      const entries = (await readdir(path, { withFileTypes: true })).filter(({ name }) => !isHidden(name));
      if (queue.length + entries.length > MAX_ENTRIES) {
        throw new Error(`It takes its role folder over ${count(MAX_ENTRIES, "file")}.`);
      }
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        queue.push({ path: join(path, entry.name), depth: depth + 1, isFile: entry.isFile() });
      }
    } catch (error) {
      // A dead link to a role is still that role's file: reading it reports the fault, and holds its name.
      if (isMarkdown(path)) files.push(path);
      else if (!hasCode(error, "ENOENT", "ENOTDIR")) warnings.push(`${path} is skipped. ${messageOf(error)}`);
    }
  }
  return files;
}

export const LEAVES_PROJECT =
  "A project's links may lead only to Markdown inside the project. Link it from your own roles folder instead.";

export async function isInside(realPath: string, dir: string): Promise<boolean> {
  return (realPath + sep).startsWith(join(await realpath(dir), sep));
}

export function isMarkdown(path: string): boolean {
  return /\.md$/i.test(path);
}

function isHidden(name: string): boolean {
  return name.startsWith(".") || name === "node_modules";
}
