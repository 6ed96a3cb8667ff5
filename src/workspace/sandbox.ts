/**
 * Bubblewrap, with the whole file system read-only but for a few folders. Process ids and the network are shared with
 * the machine, so one command can reach and stop a server that an earlier one started.
 */
import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Env } from "../common/env.js";
import { nameIn } from "./confine.js";
import type { Owner } from "./stamp.js";
import { makeTempFolder } from "./temp-folder.js";

const PROBE_TIMEOUT_MS = 30_000;
/** What root needs to work in a project that another user owns. */
const ROOT_KEEPS = ["CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN"];

/** Whether commands are confined, found by confining one. If they are not, `detail` says how to change that. */
export async function sandboxStatus(env: Env): Promise<{ on: boolean; detail: string }> {
  const found = await findSandbox(env, []);
  if ("lack" in found) return { on: false, detail: found.lack };
  return { on: true, detail: "bubblewrap: shell commands write only to the op's project, artifact and temp folders." };
}

/** What to put before a command to confine it, and its environment. Undefined where there is no sandbox. */
export async function confinement(
  writable: string[],
  owner: Owner,
  env: Env,
): Promise<{ prefix: string[]; env: Env } | undefined> {
  const folders = writable.map((folder) => realpathSync(folder));
  const found = await findSandbox(env, folders);
  if ("lack" in found) return undefined;
  const temp = realpathSync(makeTempFolder(owner));
  const closed = folders.flatMap((folder) => [join(folder, ".git"), join(folder, ".covey")]).filter(existsSync);
  // A later mount covers an earlier one, so outer folders go first.
  const mounts = [
    ...[...folders, temp].map((path) => ({ flag: "--bind", path })),
    ...closed.map((path) => ({ flag: "--ro-bind", path: realpathSync(path) })),
  ].sort((a, b) => a.path.length - b.path.length);
  // These tools fail when their cache, in the home folder, is read-only.
  const caches = { npm_config_cache: join(temp, "npm"), GOCACHE: join(temp, "go"), UV_CACHE_DIR: join(temp, "uv") };
  return {
    prefix: [found.program, ...isolation(), ...mounts.flatMap(({ flag, path }) => [flag, path, path]), "--"],
    env: { ...env, ...caches, TMPDIR: temp },
  };
}

/** Linux hides a process's environment and memory from one in another user namespace, or with fewer capabilities. */
function isolation(): string[] {
  const powers = process.getuid?.() === 0 ? ROOT_KEEPS.flatMap((name) => ["--cap-add", name]) : ["--unshare-user"];
  return ["--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL", ...powers];
}

/** A `bwrap` in a folder that commands can write to is passed over. */
async function findSandbox(env: Env, writable: string[]): Promise<{ program: string } | { lack: string }> {
  if (process.platform !== "linux") {
    return { lack: "covey has a sandbox only on Linux. To confine commands here, run covey in a container." };
  }
  const program = (env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "bwrap"))
    .filter((path) => isAbsolute(path) && existsSync(path))
    .find((path) => writable.every((folder) => nameIn(folder, realpathSync(path)) === undefined));
  if (!program) return { lack: "bubblewrap is not on PATH. Install it, as with: sudo apt install bubblewrap" };
  const fault = await probe(program);
  if (fault === undefined) return { program };
  return { lack: `bubblewrap does not work here (${fault}). Allow it user namespaces, in AppArmor or your container.` };
}

function probe(program: string): Promise<string | undefined> {
  const script = `if true < /proc/${process.pid}/environ; then echo open; else echo closed; fi 2>/dev/null`;
  const options = { cwd: "/", env: {}, timeout: PROBE_TIMEOUT_MS };
  return new Promise((resolve) => {
    execFile(program, [...isolation(), "--", "/bin/sh", "-c", script], options, (error, out, stderr) => {
      if (error) resolve(stderr.trim().split("\n")[0] || "it did not run");
      else resolve(out === "closed\n" ? undefined : "it does not hide covey's environment");
    });
  });
}
