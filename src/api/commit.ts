import type { Warning } from "../common/codes.js";
import { CoveyError } from "../common/errors.js";
import type { ProjectOptions } from "../runtime/options.js";
import { placeOf } from "../runtime/place.js";
import { summariseRun } from "../runtime/summaries.js";
import { readJournal } from "../store/journal.js";
import { workOf } from "./changes.js";
import { refuseUnknown } from "./shared/options.js";
import { findRun, requireStopped } from "./shared/runs.js";

export interface CommitOptions extends ProjectOptions {
  /** A new branch. By default it is named after the message. */
  branch?: string;
  /** By default it is made from the run's goal. */
  message?: string;
  /** In place of the run's result: the project as this op left it, such as an attempt that lost. */
  op?: string;
  /** False runs no hooks. */
  verify?: boolean;
  /** Stops a hook or a signer that is taking long. */
  signal?: AbortSignal;
}

export interface Committed {
  run_id: string;
  branch: string;
  commit: string;
  /** Named from the project's folder. */
  files: string[];
  /** What the hooks printed. */
  output: string;
  warnings: Warning[];
}

/**
 * The run's changes alone, as one commit by the user on top of HEAD, on a new branch. Their working tree, index and
 * HEAD stay as they are. It is a `CoveyError` if the changes cannot stand without their uncommitted work.
 */
export async function commitRun(run: string, options: CommitOptions = {}): Promise<Committed> {
  const { branch, message, op, verify, signal, ...project } = options;
  // A branch or message that is misspelt must not pass for none.
  refuseUnknown(project);
  for (const [name, value] of Object.entries({ branch, message, op })) {
    if (value === undefined || (typeof value === "string" && value.trim())) continue;
    throw new CoveyError(`The ${name} must be text, and not empty.`);
  }
  if (verify !== undefined && typeof verify !== "boolean") throw new CoveyError("verify must be true or false.");
  const folder = findRun(run, project);
  await requireStopped(folder, project);
  const { state } = readJournal(folder.journal);
  const { commitChanges } = await import("../runtime/commit.js");
  const work = op === undefined ? op : workOf(state, op, "commit");
  const made = await commitChanges(state, placeOf(folder, project), { branch, message, work, verify, signal });
  const { status, reason = "" } = summariseRun(state, folder, false);
  const doubt = (why: string) =>
    made.warnings.push({ code: "run-not-ok", message: `These changes may be incomplete or wrong. ${why}` });
  if (work && work.status !== "ok") doubt(`"${op}" is ${work.status}.`);
  else if (status !== "ok") doubt(`Run ${folder.id} is ${status}: ${reason}`);
  return { run_id: folder.id, ...made };
}
