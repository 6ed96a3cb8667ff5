import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, join, parse, relative, resolve } from "node:path";
import type { Env } from "../common/env.js";
import { CoveyError } from "../common/errors.js";
import { count } from "../common/text.js";
import { artifactPath, locate, nameIn, type Place, type Roots, realPath } from "./confine.js";
import { commitMessages, workingTreeDiff } from "./diff.js";
import { explained, inspect, LARGEST_FILE, MB, readBytes, writeAtomically } from "./files.js";
import { filesIn } from "./ripgrep.js";
import { isSecretCopy, isSecretFile, SECRET_COPIES } from "./secret-files.js";

export interface ContextRequest {
  /** Files or folders, relative to the project. */
  paths: string[];
  diff: boolean;
  base?: string;
  /** Only the user may name a secret file, or a path outside the project. */
  by: "user" | "agent";
}

type Where = Roots & { env: Env };

interface Found {
  /** The name for its copy, unless that is taken. */
  wanted: string;
  /** Its real path. */
  source: string;
  secret: boolean;
}

const FOLDER = "_context";
const MOST_FILES = 10_000;
const MOST_BYTES = 256 * MB;

/** Copies files, the diff and its commit messages into `_context/`, and returns their names there. A refused request copies nothing. */
export async function addContext(request: ContextRequest, where: Where): Promise<string[]> {
  const sources = await chooseSources(request, where);
  const project = { cwd: where.projectDir, env: where.env };
  const diff = request.diff && ((await workingTreeDiff(request.base, project)) || "No changes.\n");
  const commits = request.diff && (await commitMessages(request.base, project));
  for (const [name, source] of sources) {
    try {
      writeAtomically(artifactPath(where.artifactRoot, FOLDER, name), readBytes(source, name));
    } catch (error) {
      throw explained(error, name);
    }
  }
  const names = [...sources.keys()];
  if (diff) names.push(saveAs("diff.patch", diff, where.artifactRoot));
  if (commits) names.push(saveAs("commits.txt", commits, where.artifactRoot));
  return names;
}

/** Each copy's name, and the real path that it comes from. */
async function chooseSources({ paths, by }: ContextRequest, where: Where): Promise<Map<string, string>> {
  const sources = new Map<string, string>();
  /** Also has the names that secret files would have had, so that no other name depends on what is secret. */
  const taken = new Map<string, string>();
  let bytes = 0;
  for (const path of paths) {
    try {
      for await (const { wanted, source, secret } of filesAt(path, by, where)) {
        // Later, a copy has only its name to show that it is secret.
        const marked = (name: string) => (secret && !isSecretCopy(name) ? join(SECRET_COPIES, name) : name);
        const isFree = (name: string) => (taken.get(name) ?? source) === source;
        const plain = firstName(wanted, (each) => isFree(each) && isFree(marked(each)));
        const name = marked(plain);
        taken.set(plain, source).set(name, source);
        if (sources.has(name)) continue;
        const { size } = statSync(source);
        if (size > LARGEST_FILE) throw tooMuch(wanted, `${LARGEST_FILE / MB} MB for one file`);
        bytes += size;
        if (bytes > MOST_BYTES) throw tooMuch(path, `${MOST_BYTES / MB} MB`);
        if (sources.set(name, source).size > MOST_FILES) throw tooMuch(path, count(MOST_FILES, "file"));
      }
    } catch (error) {
      throw explained(error, path);
    }
  }
  return sources;
}

function tooMuch(path: string, limit: string): CoveyError {
  return new CoveyError(`${path} takes the context over its limit of ${limit}. Name only what matters most.`);
}

async function* filesAt(path: string, by: ContextRequest["by"], where: Where): AsyncGenerator<Found> {
  const place = by === "user" ? locateForUser(path, where.projectDir) : locate(path, where);
  if (place.area === "artifacts") throw new CoveyError(`${path} is an artifact, which every agent can read as it is.`);
  const written = resolve(where.projectDir, path);
  const realProject = realPath(where.projectDir);
  const inProject = (file: string) => nameIn(where.projectDir, file) ?? nameIn(realProject, file);
  const name = nameIn(where.projectDir, written) ?? nameIn(realProject, place.path) ?? basename(written);
  const found = (below: string): Found => ({
    wanted: join(name, below),
    source: join(place.path, below),
    // A link is judged both by what it is called and by what it points at.
    secret: [written, place.path].some((start) => isSecretFile(join(inProject(start) ?? start, below))),
  });
  if (inspect(place.path, path).isFile()) return yield found("");
  let empty = true;
  for await (const file of filesIn({ place, env: where.env })) {
    empty = false;
    yield found(relative(place.name, file));
  }
  if (empty) throw new CoveyError(`${path} holds no files, other than ignored or secret ones. Name files one by one.`);
}

/** A folder outside the project is walked as a project of its own. */
function locateForUser(path: string, projectDir: string): Place {
  const [root, real] = [realPath(projectDir), realPath(resolve(projectDir, path))];
  const name = nameIn(root, real);
  return { area: "project", root: name === undefined ? real : root, name: name ?? "", path: real };
}

/** An earlier, different text stays: the user may have chosen its base, and briefs may already name it. */
function saveAs(wanted: string, text: string, artifactRoot: string): string {
  const pathOf = (name: string) => artifactPath(artifactRoot, FOLDER, name);
  const name = firstName(wanted, (each) => !existsSync(pathOf(each)) || readFileSync(pathOf(each), "utf8") === text);
  writeAtomically(pathOf(name), text);
  return name;
}

/** The first of `notes.md`, `notes-2.md` and so on that is usable. */
function firstName(wanted: string, usable: (name: string) => boolean): string {
  const { dir, name, ext } = parse(wanted);
  let candidate = wanted;
  for (let n = 2; !usable(candidate); n++) candidate = join(dir, `${name}-${n}${ext}`);
  return candidate;
}
