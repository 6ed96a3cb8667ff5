import { hasCode } from "../common/errors.js";
import { ON_WORKERS, warnOfDownload } from "../runtime/downloads.js";
import type { ProjectOptions, RunOptions } from "../runtime/options.js";
import { Progress, type Run, watchable } from "../runtime/progress.js";
import { resultOf } from "../runtime/read-result.js";
import { checkAnswer, warnOfChanges } from "../runtime/resuming.js";
import { summariseRun } from "../runtime/summaries.js";
import type { RunFolder } from "../store/runs.js";
import { resumeWith } from "./resume.js";
import { detached } from "./shared/detach.js";
import { checkRunOptions, warnProcess } from "./shared/options.js";
import { findRun, hostOf, readRun } from "./shared/runs.js";

/** Hands an answer to a live run. Resolves to false if the run has stopped: `answerOrResume` goes on with it. */
export async function answerRun(
  run: string,
  id: string,
  answer: string,
  options: ProjectOptions = {},
): Promise<boolean> {
  const progress = new Progress();
  progress.onWarning = ({ message }) => warnProcess(message);
  return (await deliver(findRun(run, options), id, answer, options, progress)) !== undefined;
}

/**
 * Answers a question. A stopped run is resumed with the answer, as by `resume`. A live run takes it and keeps its
 * settings: there is then no `started` event, and the result is the run as it stands.
 */
export function answerOrResume(run: string, id: string, answer: string, options: RunOptions = {}): Run {
  if (options.detach) return detached("answerOrResume", [run, id, answer], options);
  return watchable(async (progress) => {
    checkRunOptions("answerOrResume", options, progress.warn);
    const folder = findRun(run, options);
    for (;;) {
      const taken = await deliver(folder, id, answer, options, progress);
      if (taken) return resultOf(taken.state, folder, taken.live);
      try {
        return await resumeWith(folder.id, { ...options, answers: { [id]: answer } }, progress);
      } catch (error) {
        // Another answer may have resumed the run first. Its process then takes this one.
        if (!hasCode(error, "still-running")) throw error;
      }
    }
  });
}

/** Resolves to the run once it has taken the answer, or to undefined if it has stopped without. */
async function deliver(folder: RunFolder, id: string, answer: string, options: RunOptions, progress: Progress) {
  const { warn } = progress;
  const host = await hostOf(folder);
  for (let sent = false; ; sent = true) {
    const now = await readRun(folder, options);
    const { state, live } = now;
    if (sent && state.questions.get(id)?.answer === answer) return now;
    checkAnswer(state, id, answer);
    if (!live) return undefined;
    if (!sent) {
      const why = "the run is live. To change it, cancel the run and resume it";
      warnOfChanges(state, options, options.env ?? process.env, warn, why);
      const { temporal } = summariseRun(state, folder, live);
      warnOfDownload(state, { options, progress }, temporal ? ON_WORKERS : why);
      if ((options.temporal ?? temporal) !== temporal)
        warn("option-ignored", "--temporal is ignored, as a run stays on its host.");
      if (options.local && temporal) warn("option-ignored", "--local is ignored, as a run stays on its host.");
      if (options.storage !== undefined) warn("option-ignored", "--storage is ignored, as a run keeps its storage.");
      // A run of version 1 may still be in the hands of that release, which would stop at this message.
      for (const { code, message } of state.version > 1 ? progress.unrecorded(state) : [])
        await host.send(folder, { kind: "warning", code, message }, options);
    }
    await host.send(folder, { kind: "answer", id, answer }, options);
  }
}
