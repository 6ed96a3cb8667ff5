import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import config from "../../rolldown.config.js";

export const ROOT = join(import.meta.dirname, "../..");

export interface Ended {
  code: number | null;
  stdout: string;
  stderr: string;
  /** Standard output, parsed. */
  readonly json: any;
}

/** Bundles the CLI as the package ships it, for one test file. Call it at the file's top level. */
export function useCli() {
  let dir = "";
  beforeAll(async () => {
    mkdirSync(join(ROOT, ".tmp"), { recursive: true });
    dir = mkdtempSync(join(ROOT, ".tmp/cli-"));
    await build({ ...config, cwd: ROOT, output: { dir } });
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
