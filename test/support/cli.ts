import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { afterAll, beforeAll, onTestFinished } from "vitest";

export const ROOT = join(import.meta.dirname, "../..");

export interface Ended {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Standard output, parsed. */
  readonly json: any;
}

const BUNDLES = join(ROOT, ".tmp/bundles");
const KEPT_MS = 3_600_000;

/** The folder of the CLI's bundle. It is named by a hash of its sources, so all test files and suites share one build. */
async function bundle(): Promise<string> {
  const hash = createHash("sha1");
  for (const name of globSync(["src/**", "rolldown.config.js", "package*.json"], { cwd: ROOT }).sort()) {
    hash.update(name).update(readFileSync(join(ROOT, name)));
  }
  const built = join(BUNDLES, hash.digest("hex"));
  if (existsSync(built)) return built;

  mkdirSync(BUNDLES, { recursive: true });
  for (const old of readdirSync(BUNDLES).map((name) => join(BUNDLES, name))) {
    const made = statSync(old, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (made < Date.now() - KEPT_MS) rmSync(old, { recursive: true, force: true });
  }
  const [{ build }, { default: config }] = await Promise.all([import("rolldown"), import("../../rolldown.config.js")]);
  const dir = mkdtempSync(`${built}-`);
  await build({ ...config, cwd: ROOT, output: { ...config.output, dir } });
  try {
    renameSync(dir, built);
  } catch (error) {
    // Another test file may have got there first.
    if (!existsSync(built)) throw error;
    rmSync(dir, { recursive: true });
  }
  return built;
}

/** Gives one test file its own copy of the CLI, bundled as the package ships it. Call it at the file's top level. */
export function useCli() {
  let dir = "";
  beforeAll(async () => {
    const built = await bundle();
    dir = mkdtempSync(join(ROOT, ".tmp/cli-"));
    cpSync(built, dir, { recursive: true });
  });
  afterAll(() => rmSync(dir, { recursive: true, force: true }));

  const main = () => join(dir, "main.js");
  /** Starts covey. Await it for how it ended; `child` is its process. */
  const covey = (args: string[], { cwd, env, input }: { cwd: string; env: object; input?: string }) => {
    const child = spawn(process.execPath, [main(), ...args], { cwd, env: { ...env } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const text = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (chunk) => {
        text[name] += chunk;
      });
    }
    child.stdin.end(input);
    const ended = new Promise<Ended>((resolve) =>
      child.on("close", (code) =>
        resolve(Object.defineProperty({ code, ...text } as Ended, "json", { get: () => JSON.parse(text.stdout) })),
      ),
    );
    return Object.assign(ended, { child });
  };
  return Object.assign(covey, { main });
}
