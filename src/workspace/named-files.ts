/** Which changed files a check names, by its own words or by those of the package scripts that it runs. */
import { posix } from "node:path";
import * as z from "zod";
import { TEST_FILE } from "../common/test-file.js";
import type { Comparison } from "./compare.js";

const RUNNERS = ["npm", "pnpm", "yarn", "bun"];
/** The word after one of these is the folder in which the rest runs. */
const ENTERS = ["cd", "--prefix", "-C", "--cwd", "--dir"];
/** After any other program, `test` is a subcommand, as in `cargo test`. */
const TEST_AS_PATH = /\b(?:node|mocha|pytest|jest|vitest|tape|ava|unittest)\b[^;&|]{0,200} test(?![^\s;&|)])/;
/** It has a wildcard or one choice, and some name besides. */
const GLOB = /^(?=.*\w)(?=.*[*?{])[^${}]*(?:\{[^${}]{0,200}\}[^${}]*)?$/;

const Package = z.object({ scripts: z.record(z.string(), z.string()) });

const wordsOf = (command: string) => command.split(/[\s"'`;&|<>()=]+|::/).filter(Boolean);

/** A variable before a path, as in `$PWD/t.sh`, is taken for the project's folder. */
const pathOf = (word: string) => posix.normalize(word.replace(/^(?:\$\{?\w+\}?)?\/+/, "")).replace(/\/$/, "");

/** Of `paths`. A folder names only the tests in it, as a check such as `tsc -p src` also names what is to be changed. */
export async function namedBy(check: string, paths: string[], comparison: Comparison): Promise<string[]> {
  const own = wordsOf(check);
  const entered = own.filter((_, at) => ENTERS.includes(own[at - 1] ?? "")).map(pathOf);
  const commands = [check];
  const manifests: string[] = [];
  for (const folder of RUNNERS.some((runner) => own.includes(runner)) ? new Set([".", ...entered]) : []) {
    const manifest = posix.join(folder, "package.json");
    if (manifest.startsWith("../")) continue;
    const scripts = scriptsRunBy(own, await comparison.texts(manifest));
    commands.push(...scripts.commands);
    if (scripts.changed) manifests.push(manifest);
  }

  const words = new Set(commands.flatMap(wordsOf));
  if (!commands.some((command) => TEST_AS_PATH.test(command))) words.delete("test");
  if (words.has("make")) words.add("Makefile");
  const names = [...words].map(pathOf).filter((name) => !entered.includes(name) && !name.startsWith(".."));
  // In another folder, a word is only the end of a path.
  const anywhere = ENTERS.some((word) => words.has(word));
  const globs = names.filter((name) => GLOB.test(name)).map((glob) => `${anywhere ? "**" : "."}/${glob}`);
  const matched = new Set([...manifests, ...(globs.length > 0 ? await comparison.paths(globs) : [])]);
  const files = names.flatMap((name) => [name, `${name}.js`, `${name.replaceAll(".", "/")}.py`]);
  const isNamed = (path: string) =>
    matched.has(path) ||
    files.some((name) => path === name || (anywhere && path.endsWith(`/${name}`))) ||
    (TEST_FILE.test(path) &&
      names.some((name) => path.startsWith(`${name}/`) || (anywhere && path.includes(`/${name}/`)))) ||
    (/\s/.test(path) && commands.some((command) => command.replaceAll("\\ ", " ").includes(path)));
  return paths.filter(isNamed);
}

/** The scripts that `words` lead to, as the manifest had them before, and whether any differs after. */
function scriptsRunBy(words: string[], manifests: [string, string]) {
  const [before, after] = manifests.map(scriptsIn);
  const reached = new Set(words.map((word) => (word === "t" ? "test" : word)));
  const commands: string[] = [];
  let changed = false;
  for (const word of reached) {
    for (const name of [`pre${word}`, word, `post${word}`]) {
      const command = before?.get(name);
      changed ||= command !== after?.get(name);
      if (command === undefined) continue;
      commands.push(command);
      for (const inner of wordsOf(command)) reached.add(inner);
    }
  }
  return { commands, changed };
}

function scriptsIn(text: string): Map<string, string> {
  try {
    return new Map(Object.entries(Package.parse(JSON.parse(text.trim())).scripts));
  } catch {
    // Whatever is no manifest has no scripts.
    return new Map();
  }
}
