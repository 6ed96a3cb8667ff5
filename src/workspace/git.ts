import { execFile } from "node:child_process";
import type { Env } from "../common/env.js";
import { CoveyError, hasCode } from "../common/errors.js";
import { LARGEST_FILE, MB } from "./files.js";

export interface GitOptions {
  cwd: string;
  env: Env;
  /** An index file to use in place of the user's. */
  index?: string;
  input?: string;
}

/** A project's own git settings start no monitor or hook, and add no files beside its index. */
const SETTINGS = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false", "core.quotePath=false"];
/** Set when covey is started from a git hook, say. They would aim git elsewhere, or change how it reads paths. */
const INHERITED = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|\w+_PATHSPECS)$/;

/** Git's standard output. Any failure is a `CoveyError`, except a full disk. */
export function git(args: string[], { cwd, env, index, input }: GitOptions): Promise<string> {
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => !INHERITED.test(name)));
  const options = {
    cwd,
    env: { ...own, LC_ALL: "C", GIT_OPTIONAL_LOCKS: "0", GIT_INDEX_FILE: index },
    maxBuffer: LARGEST_FILE,
  };
  return new Promise((resolve, reject) => {
    const child = execFile("git", [...SETTINGS.flatMap((s) => ["-c", s]), ...args], options, (error, out, stderr) =>
      error ? reject(failure(`git ${args[0]}`, error, stderr.trim())) : resolve(out),
    );
    // Git may exit without reading its input. Its exit code says whether that matters.
    child.stdin?.on("error", () => {}).end(input);
  });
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
