import { execFile } from "node:child_process";
import { copyFile, stat, utimes } from "node:fs/promises";
import type { Env } from "../common/env.js";
import { CoveyError, hasCode } from "../common/errors.js";
import { LARGEST_FILE, MB } from "./files.js";

export interface GitOptions {
  cwd: string;
  env: Env;
  /** An index file to use in place of the user's. */
  index?: string;
  input?: string | Uint8Array;
  /** The repository, with `cwd` as the top of its files. Git then looks for no `.git`. */
  gitDir?: string;
  /** Each as `name=value`. */
  settings?: readonly string[];
  /** Of input and output. With latin1, any bytes pass through unchanged. */
  encoding?: "utf8" | "latin1";
  /** An exit code that, if there is output, is an answer and not a failure. */
  alsoFine?: number;
}

/** A project's own git settings start no monitor or hook, and add no files beside its index. */
const SETTINGS = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false", "core.quotePath=false"];
/** Set when covey is started from a git hook, say. They would aim git elsewhere, or change how it reads paths. */
const INHERITED = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|\w+_PATHSPECS)$/;

/** Git's standard output. Any failure is a `CoveyError`, except a full disk. */
export function git(args: string[], options: GitOptions): Promise<string> {
  const { cwd, env, index, input, gitDir, settings = [], encoding = "utf8", alsoFine } = options;
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => !INHERITED.test(name)));
  const aim = { GIT_INDEX_FILE: index, GIT_DIR: gitDir, GIT_WORK_TREE: gitDir && cwd };
  const how = { cwd, env: { ...own, ...aim, LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0" }, maxBuffer: LARGEST_FILE, encoding };
  const flags = [...SETTINGS, ...settings].flatMap((setting) => ["-c", setting]);
  return new Promise((resolve, reject) => {
    const child = execFile("git", [...flags, ...args], how, (error, out, stderr) => {
      if (!error || (alsoFine !== undefined && error.code === alsoFine && out)) resolve(out);
      else reject(failure(`git ${args[0]}`, error, stderr.trim()));
    });
    // Git may exit without reading its input. Its exit code says whether that matters.
    child.stdin?.on("error", () => {}).end(input ?? "", encoding);
  });
}

/** The records of output made with `-z`. */
export function records(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** Git trusts its record of files that are older than the index, so the copy must not look newer than the original. */
export async function copyIndex(from: string, to: string): Promise<void> {
  const seconds = Math.floor((await stat(from)).mtimeMs / 1000);
  await copyFile(from, to);
  await utimes(to, seconds, seconds);
}

/** The answer to a question such as "is there such a commit?": one line, or undefined where git has none. */
export async function tryGit(args: string[], options: GitOptions): Promise<string | undefined> {
  try {
    return (await git(args, options)).trim();
  } catch (error) {
    if (error instanceof CoveyError) return undefined;
    throw error;
  }
}

function failure(command: string, error: Error, stderr: string): Error {
  if (stderr.includes("No space left on device")) return Object.assign(new Error(stderr), { code: "ENOSPC" });
  if (/quota exceeded/i.test(stderr)) return Object.assign(new Error(stderr), { code: "EDQUOT" });
  if (hasCode(error, "ENOENT")) return new CoveyError("git is not on PATH. Install it, then try again.");
  if (hasCode(error, "ERR_CHILD_PROCESS_STDIO_MAXBUFFER")) {
    return new CoveyError(
      `${command} gives over ${LARGEST_FILE / MB} MB. Ignore generated files, or use a nearer base.`,
    );
  }
  if (stderr.includes("not a git repository")) {
    return new CoveyError("The project is not in a git repository, so it has no diff. Name files as context instead.");
  }
  return new CoveyError(`${command} failed: ${stderr || error.message}`);
}
