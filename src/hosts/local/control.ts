/** What one process may do to a run that another may own: answer it, cancel it, delete it. */
import { rmSync } from "node:fs";
import { CoveyError } from "../../common/errors.js";
import { listOf } from "../../common/text.js";
import { openQuestions, type RunState } from "../../engine/state.js";
import { isStorageFault } from "../../store/faults.js";
import { sendToOwner } from "../../store/inbox.js";
import { readJournal } from "../../store/journal.js";
import { liveOwner, lockRun } from "../../store/lock.js";
import { findRunFolder } from "../../store/runs.js";
import { endProcesses } from "../../workspace/processes.js";
import { placeOf } from "../changes.js";
import type { ProjectOptions } from "../options.js";
import { Progress } from "../progress.js";
import { projectDir } from "../project.js";
import { type RunSummary, summariseRun } from "../result.js";
import { Ledger } from "./ledger.js";

export function checkAnswer(state: RunState, id: string, answer: string): void {
  if (!answer.trim()) throw new CoveyError("The answer is empty. Give its text.");
  const open = openQuestions(state).map((question) => question.id);
  if (open.includes(id)) return;
  const fault = state.questions.get(id)?.answer === undefined ? "is not an open question of" : "has been answered in";
  throw new CoveyError(
    `"${id}" ${fault} run ${state.id}. ${open.length > 0 ? `Open: ${listOf(open)}.` : "None is open."}`,
  );
}

/** Hands an answer to a live run. Resolves to false if no process has the run: pass the answer to `resume` then. */
export async function answerRun(
  run: string,
  id: string,
  answer: string,
  options: ProjectOptions = {},
): Promise<boolean> {
  const folder = findRunFolder(projectDir(options), run);
  for (let sent = false; ; sent = true) {
    const owner = liveOwner(folder);
    const { state } = readJournal(folder.journal);
    if (sent && state.questions.get(id)?.answer === answer) return true;
    checkAnswer(state, id, answer);
    if (!owner) return false;
    await sendToOwner(folder, owner, { kind: "answer", id, answer });
  }
}

/** Stops a run and all that it started, and resolves once they are gone. A run that has ended stays as it is. */
export async function cancelRun(run: string, options: ProjectOptions = {}): Promise<RunSummary> {
  const folder = findRunFolder(projectDir(options), run);
  const owner = liveOwner(folder);
  if (owner) await sendToOwner(folder, owner, { kind: "cancel" });
  const lock = lockRun(folder);
  try {
    const { state, end } = readJournal(folder.journal);
    if (!state.ending) {
      await endProcesses({ runId: state.id });
      const ledger = new Ledger(state, folder, end, new Progress());
      ledger.record({ type: "run.ended", status: "cancelled", reason: "It was cancelled." }, state.lastAt);
      await ledger.synced().finally(() => ledger.close());
    }
    return summariseRun(state, false);
  } finally {
    lock.release();
  }
}

/** Deletes a stopped run, even a damaged one, and ends what it left running. Branches that hold its work are kept. */
export async function removeRun(
  run: string,
  options: ProjectOptions = {},
): Promise<{ run_id: string; branches: string[] }> {
  const folder = findRunFolder(projectDir(options), run);
  // A full disk is a reason to delete a run, and leaves no room for a lock.
  const lock = await Promise.resolve(folder)
    .then(lockRun)
    .catch((error: unknown) => {
      if (!isStorageFault(error) || liveOwner(folder)) throw error;
    });
  try {
    await endProcesses({ runId: folder.id });
    const { discardWorktrees } = await import("../../workspace/worktrees/changes.js");
    const branches = await discardWorktrees(placeOf(folder, options));
    rmSync(folder.journal);
    rmSync(folder.dir, { recursive: true });
    return { run_id: folder.id, branches };
  } finally {
    lock?.release();
  }
}
