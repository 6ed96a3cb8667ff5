/** A project with its runs, their worktrees and its git repository as one text file, which can be unpacked in any folder. */
import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { crc32 } from "node:zlib";
import { dump, load } from "js-yaml";
import { writeFiles } from "../../support/files.js";

/** What differs from one machine to the next. In a fixture, `{{PROJECT}}` stands for the value of `PROJECT`. */
export type Places = { PROJECT: string; HOME: string } & Record<string, string>;

interface Archive {
  /** Refs and objects, as `git fast-export` writes them. */
  git?: string;
  /** Each git index, as `git ls-files --stage` lists it. */
  indexes: Record<string, string>;
  folders: string[];
  links?: Record<string, string>;
  files: Record<string, string | { base64: string }>;
}

export const hide = (text: string, places: Places) =>
  Object.entries(places).reduce((text, [name, value]) => text.replaceAll(value, `{{${name}}}`), text);

export const fill = (text: string, places: Places) =>
  Object.entries(places).reduce((text, [name, value]) => text.replaceAll(`{{${name}}}`, value), text);

export function git(cwd: string, args: string[], { input, index }: { input?: string; index?: string } = {}): string {
  const env = { PATH: "/usr/bin:/bin", GIT_CONFIG_NOSYSTEM: "1", GIT_INDEX_FILE: index && join(cwd, index) };
  return execFileSync("git", args, { cwd, env, input, encoding: "utf8", stdio: "pipe" });
}

const WORKTREES = ".local/state/covey/worktrees";

/** An archive's names are in the project, unless they start with `~/`. */
const pathOf = (name: string, { PROJECT, HOME }: Places) =>
  name.startsWith("~/") ? join(HOME, name.slice(2)) : join(PROJECT, name);

/** All that `dir` holds, but not what its links lead to: a run's worktrees have one that leads back to the run. */
export function namesIn(dir: string, under = ""): string[] {
  return readdirSync(join(dir, under), { withFileTypes: true }).flatMap((entry) => {
    const name = join(under, entry.name);
    return entry.isDirectory() ? [name, ...namesIn(dir, name)] : name;
  });
}

export function pack(places: Places): string {
  const dir = places.PROJECT;
  const archive: Archive = { git: undefined, indexes: {}, folders: [], files: {} };
  if (existsSync(join(dir, ".git"))) {
    // A journal may name a commit that no ref does.
    const dangling = git(dir, ["fsck", "--no-reflogs"]).matchAll(/dangling commit (\w+)/g);
    for (const [, commit] of dangling) git(dir, ["update-ref", `refs/dangling/${commit}`, commit]);
    archive.git = git(dir, ["fast-export", "--glob=refs/*"]);
    dropDanglingRefs(dir);
  }
  const worktrees = existsSync(join(places.HOME, WORKTREES)) ? namesIn(places.HOME, WORKTREES) : [];
  for (const name of [...namesIn(dir), ...worktrees.map((name) => `~/${name}`)].sort()) {
    const path = pathOf(name, places);
    if (/^\.git\/(?!index$|worktrees\/)/.test(name)) continue;
    if (lstatSync(path).isSymbolicLink()) {
      archive.links = { ...archive.links, [name]: hide(readlinkSync(path), places) };
      continue;
    }
    if (lstatSync(path).isDirectory()) {
      if (readdirSync(path).length === 0) archive.folders.push(name);
      continue;
    }
    const bytes = readFileSync(path);
    const text = hide(bytes.toString(), places);
    // A blob is named by its hash. Those that hold a path are messages in Temporal's history, which is not kept.
    if (name.includes("/blobs/") && bytes.includes(dir)) continue;
    if (text.startsWith("DIRC")) archive.indexes[name] = git(dir, ["ls-files", "--stage"], { index: name });
    else archive.files[name] = bytes.includes(0) ? { base64: bytes.toString("base64") } : text;
  }
  return dump(archive, { lineWidth: -1 });
}

export function unpack(text: string, places: Places): void {
  const dir = places.PROJECT;
  const archive = load(text) as Archive;
  if (archive.git) {
    git(dir, ["init", "-q", "--template=", "-b", "main"]);
    git(dir, ["fast-import", "--quiet"], { input: archive.git });
    if (archive.git.includes("refs/dangling/")) dropDanglingRefs(dir);
  }
  for (const name of archive.folders) mkdirSync(pathOf(name, places), { recursive: true });
  for (const [name, stored] of Object.entries(archive.files)) {
    const content = typeof stored === "string" ? filled(stored, places) : Buffer.from(stored.base64, "base64");
    writeFiles("/", { [pathOf(name, places)]: content });
  }
  for (const [name, target] of Object.entries(archive.links ?? {})) {
    mkdirSync(dirname(pathOf(name, places)), { recursive: true });
    symlinkSync(fill(target, places), pathOf(name, places));
  }
  for (const [index, input] of Object.entries(archive.indexes)) {
    mkdirSync(join(dir, index, ".."), { recursive: true });
    git(dir, ["update-index", "--index-info"], { index, input });
  }
}

function dropDanglingRefs(dir: string): void {
  const input = git(dir, ["for-each-ref", "--format=delete %(refname)", "refs/dangling"]);
  git(dir, ["update-ref", "--stdin"], { input });
}

/** Lines of a journal or transcript end in a running checksum, which must be made anew where a place is filled in. */
function filled(stored: string, places: Places): string {
  const text = fill(stored, places);
  if (text === stored) return text;
  let crc = 0;
  return text.replace(/^(.*),"crc":"\w{8}"}$/gm, (_, body) => {
    crc = crc32(body, crc);
    return `${body},"crc":"${crc.toString(16).padStart(8, "0")}"}`;
  });
}
