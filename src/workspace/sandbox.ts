/**
 * Bubblewrap. An agent's commands find the whole file system read-only but for a few folders, and a check finds it as it
 * is but for the user's repository. Process ids and the network are shared with the machine, so one command can reach
 * and stop a server that an earlier one started.
 */
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { type Env, expandHome } from "../common/env.js";
import { CoveyError, hasCode, messageOf } from "../common/errors.js";
import type { SandboxSetting } from "../config/sandbox.js";
import { nameIn } from "./confine.js";
import { homeCaches } from "./home-caches.js";
import type { Owner } from "./stamp.js";
import { makeTempFolder } from "./temp-folder.js";

export type { SandboxSetting };

export interface Bounds {
  /** Folders that the command can write to. They must exist. */
  writable: string[];
  /** With these, it can write anywhere else too. Without, only to its own $TMPDIR and to stand-ins for caches. */
  readOnly?: string[];
  /** Without `readOnly`: folders that it finds empty, but for what is writable or `shown` in them. */
  hidden?: string[];
  shown?: string[];
  setting?: SandboxSetting;
}

const PROBE_TIMEOUT_MS = 30_000;
/** What root needs to work in a project that another user owns. */
const ROOT_KEEPS = ["CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN"];
/** Root keeps all but the means to undo a mount, or to write through a process that is outside. */
const AS_OUTSIDE = ["--dev-bind", "/", "/", "--cap-drop", "CAP_SYS_ADMIN", "--cap-drop", "CAP_SYS_PTRACE"];

/** Whether commands are confined, found by confining one. If they are not, `detail` says how to change that. */
export async function sandboxStatus(env: Env, setting?: SandboxSetting): Promise<{ on: boolean; detail: string }> {
  if (setting === "off") return { on: false, detail: "Your settings say sandbox: off." };
  const found = await findSandbox(env, []);
  if ("lack" in found) return { on: false, detail: found.lack };
  return { on: true, detail: "bubblewrap: shell commands write only to the op's project, artifact and temp folders." };
}

/** What to put before a command to confine it, and its environment. Undefined where there is no sandbox. */
export async function confinement(
  { writable, readOnly, hidden, shown = [], setting }: Bounds,
  owner: Owner,
  env: Env,
): Promise<{ prefix: string[]; env: Env } | undefined> {
  if (setting === "off") return undefined;
  const own = writable.map((folder) => realpathSync(folder));
  const found = await findSandbox(env, own);
  if ("lack" in found) return undefined;
  const { program } = found;
  const folders = [...own, ...(setting?.write ?? []).map((folder) => grantedFolder(folder, env))];
  if (readOnly) return { prefix: [program, ...AS_OUTSIDE, ...mounts(folders, readOnly), "--"], env };

  const temp = realpathSync(makeTempFolder(owner));
  const closed = folders.flatMap((folder) => [join(folder, ".git"), join(folder, ".covey")]);
  let caches = homeCaches(temp, folders, env, true);
  // Overlays need a recent bubblewrap, and file systems that can bear them.
  if (caches.args.length > 0 && (await probe(program, caches.args))) caches = homeCaches(temp, folders, env, false);
  return {
    prefix: [
      program,
      ...isolation(),
      ...caches.args,
      ...mounts([...folders, temp], [...closed, ...shown], hidden),
      "--",
    ],
    // Where the project is a folder of its repository, these mounts may lie between the two.
    env: { ...env, ...caches.env, TMPDIR: temp, GIT_DISCOVERY_ACROSS_FILESYSTEM: "1" },
  };
}

/** Only a folder that exists can be mounted, and the command could not make it. */
function grantedFolder(folder: string, env: Env): string {
  const path = expandHome(folder, env);
  try {
    if (!existsSync(path)) mkdirSync(path, { recursive: true });
    return realpathSync(path);
  } catch (error) {
    throw new CoveyError(`Cannot use ${folder}, which sandbox.write names: ${messageOf(error)}`, { cause: error });
  }
}

/** A later mount covers an earlier one, so outer folders go first. */
function mounts(writable: string[], readOnly: string[], hidden: string[] = []): string[] {
  return [
    ...hidden.filter(existsSync).map((path) => ({ flag: "--tmpfs", path: realpathSync(path) })),
    ...writable.map((path) => ({ flag: "--bind", path })),
    ...readOnly.filter(existsSync).map((path) => ({ flag: "--ro-bind-try", path: realpathSync(path) })),
  ]
    .sort((a, b) => a.path.length - b.path.length)
    .flatMap(({ flag, path }) => (flag === "--tmpfs" ? [flag, path] : [flag, path, path]));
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

/** Resolves to what is wrong, if anything is. */
function probe(program: string, args: string[] = []): Promise<string | undefined> {
  const script = `if true < /proc/${process.pid}/environ; then echo open; else echo closed; fi 2>/dev/null`;
  const options = { cwd: "/", env: {}, timeout: PROBE_TIMEOUT_MS };
  return new Promise((resolve, reject) => {
    execFile(program, [...isolation(), ...args, "--", "/bin/sh", "-c", script], options, (error, out, stderr) => {
      // A machine that is too busy to try it has not shown that it lacks a sandbox.
      if (error?.killed || hasCode(error, "EAGAIN", "ENOMEM", "EMFILE", "ENFILE")) {
        reject(new CoveyError("The machine is too busy to start bubblewrap, so nothing was run. Try again."));
      } else if (error) resolve(stderr.trim().split("\n")[0] || "it did not run");
      else resolve(out === "closed\n" ? undefined : "it does not hide covey's environment");
    });
  });
}
