/** The commands that change a run which exists. */
import type { Command } from "commander";
import { count, listOf } from "../../front-end/helpers.js";
import { announceStart } from "../../front-end/launch.js";
import type { ApplyOptions } from "../../index.js";
import { type ProjectFlags, projectFlags, type RunFlags, runFlags } from "../flags.js";
import { followRun } from "../follow.js";
import { suggestion } from "../format.js";
import { readGoal } from "../goals.js";
import { deliverJson, tell, warn } from "../output.js";
import { addCommand, library } from "./command.js";
import { addCommitCommand } from "./commit.js";
import { addDiffCommand } from "./diff.js";
import { addTellCommand } from "./tell.js";

export function addSteerCommands(program: Command): void {
  const resume = addCommand(
    program,
    "resume [run]",
    "go on with a stopped run, retrying failed ops, or follow one on Temporal",
    ["resume", "resume last --max-cost 10"],
  );
  runFlags(resume).action(async (run: string | undefined, flags: RunFlags) => {
    const { resume } = await library();
    await followRun(flags, (options) => resume(run ?? "last", options));
  });

  const answer = addCommand(
    program,
    "answer <run> <question-id> <text>",
    "answer a question: a live run takes it, a stopped run resumes",
    ['answer last fix-q1 "Use ISO 8601"'],
  );
  runFlags(answer).action(async (run: string, id: string, typed: string, flags: RunFlags) => {
    const [{ answerOrResume }, text] = await Promise.all([library(), readGoal(typed)]);
    await followRun(
      flags,
      (options) => answerOrResume(run, id, text, options),
      (taken) => {
        announceStart(taken.run_id);
        tell("The run has taken the answer.");
        if (flags.json) deliverJson(taken);
      },
    );
  });

  addTellCommand(program);

  const cancel = addCommand(program, "cancel <run>", "stop a run and all that it started; it can be resumed", [
    "cancel last",
  ]);
  projectFlags(cancel).action(async (name: string, flags: ProjectFlags) => {
    const run = await (await library()).cancelRun(name, { cwd: flags.cwd });
    if (run.status === "cancelled")
      tell(`Run ${run.run_id} is cancelled. Go on with:\n${suggestion(flags.cwd, "resume", run.run_id)}`);
    else tell(`Run ${run.run_id} had already stopped: ${run.status}.`);
    if (flags.json) deliverJson(run);
  });

  addDiffCommand(program);
  addCommitCommand(program);

  const apply = addCommand(program, "apply <run>", "merge a run's changes into the working tree", [
    "apply last",
    "apply last --undo",
  ])
    .option("--op <id>", "the project as this op left it, such as an attempt that lost")
    .option("--conflicts", "write conflict markers, where it would otherwise change nothing")
    .option("--undo", "take an applied run back out, keeping later edits");
  projectFlags(apply).action(async (run: string, flags: ProjectFlags & ApplyOptions) => {
    const { applyRun, showRun } = await library();
    const { cwd, undo, op } = flags;
    const { run_id, status, reason, ops } = await showRun(run, { cwd });
    const applied = await applyRun(run_id, { cwd, undo, op, conflicts: flags.conflicts });
    const { files, conflicts = [] } = applied;
    if (files.length > 0)
      tell(`${undo ? "Undid the changes to" : "Changed"} ${count(files.length, "file")}: ${listOf(files, 20)}.`);
    else if (undo || conflicts.length > 0) tell("No file was changed.");
    else
      tell(
        "The working tree has had these changes already. To get back any that you threw away, undo and apply again.",
      );
    for (const { message } of conflicts) warn(message);
    if (conflicts.length > 0) process.exitCode = 1;
    const chosen = ops.find(({ id }) => id === op);
    if (chosen && chosen.status !== "ok" && !undo) {
      warn(
        `These changes may be incomplete or wrong. ${op} ${chosen.error ? `failed: ${chosen.error}` : "did not finish."}`,
      );
    } else if (!chosen && status !== "ok" && !undo) {
      warn(`These changes may be incomplete or wrong. Run ${run_id} is ${status}${reason ? `: ${reason}` : "."}`);
    }
    if (flags.json) deliverJson(applied);
  });
}
