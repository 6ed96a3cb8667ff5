import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { call } from "../support/project.js";

/** Every file under `dir`, by relative path. */
export function filesIn(dir: string): Record<string, string> {
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" }).sort();
  const files = names.filter((name) => statSync(join(dir, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(dir, name), "utf8")]));
}

export const runDir = (result: { artifact_root: string }) => join(result.artifact_root, "..");

/** A reply that never comes. */
export const never = () => new Promise<never>(() => {});

export const range = (length: number) => Array.from({ length }, (_, index) => index);

export const until = (holds: () => unknown) => vi.waitUntil(holds, { timeout: 50_000, interval: 20 });

/** A command that never ends, with a descendant that ignores SIGTERM in a session of its own. */
export const STUBBORN_FILES = {
  "parent.cjs": `require("child_process").spawn("sh", [process.cwd() + "/stubborn.sh"], { detached: true, stdio: "ignore" });`,
  "stubborn.sh": 'trap "" TERM INT HUP\necho started >> started.log\nwhile :; do sleep 1; done\n',
};
export const runStubborn = call("shell", { command: "node parent.cjs" });

/** The live processes that run the stubborn script of the project in `cwd`. */
export function stubbornPids(cwd: string): number[] {
  const table = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  return table.filter((line) => line.endsWith(`sh ${cwd}/stubborn.sh`)).map((line) => Number.parseInt(line, 10));
}

/** Resolves once the descendant ignores SIGTERM. */
export async function stubbornStarted(cwd: string): Promise<void> {
  onTestFinished(() => {
    for (const pid of stubbornPids(cwd)) process.kill(pid, "SIGKILL");
  });
  await until(() => existsSync(join(cwd, "started.log")) && stubbornPids(cwd).length > 0);
}
