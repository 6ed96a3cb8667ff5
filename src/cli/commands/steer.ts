/** The commands that change a run which exists. */
import type { Command } from "commander";
import { attend } from "../attend.js";
import { cwdFlag, type ProjectFlags, projectFlags, type RunFlags, runFlags, runOptions } from "../flags.js";
import { quoted } from "../format.js";
import { readGoal } from "../goals.js";
import { deliverJson, tell } from "../output.js";
import { addCommand, library } from "./command.js";

export function addSteerCommands(program: Command): void {
  const resume = addCommand(program, "resume [run]", "go on with a stopped run; failed ops get another try", [
    "resume",
    "resume last --max-cost 10",
  ]);
  runFlags(resume).action(async (run: string | undefined, flags: RunFlags) => {
    const { resume } = await library();
    await attend(flags, (session) => resume(run ?? "last", { ...runOptions(flags), ...session }));
  });

  const answer = addCommand(
    program,
    "answer <run> <question-id> <text>",
    "answer a question: a live run takes it, a stopped run resumes",
    ['answer last fix-q1 "Use ISO 8601"'],
  );
  runFlags(answer).action(async (run: string, id: string, typed: string, flags: RunFlags) => {
    const [{ answerRun, resume, showRun }, text] = await Promise.all([library(), readGoal(typed)]);
    if (await answerRun(run, id, text, flags)) {
      tell("The run has taken the answer.");
      if (flags.json) deliverJson(await showRun(run, flags));
    } else {
      await attend(flags, (session) => resume(run, { ...runOptions(flags), ...session, answers: { [id]: text } }));
    }
  });

  const cancel = addCommand(program, "cancel <run>", "stop a run and all that it started; it can be resumed", [
    "cancel last",
  ]);
  projectFlags(cancel).action(async (name: string, flags: ProjectFlags) => {
    const run = await (await library()).cancelRun(name, flags);
    const resume = `covey resume ${run.run_id}${flags.cwd ? ` --cwd ${quoted(flags.cwd)}` : ""}`;
    if (run.status === "cancelled") tell(`Run ${run.run_id} is cancelled. Go on with:\n  ${resume}`);
    else tell(`Run ${run.run_id} had already stopped: ${run.status}.`);
    if (flags.json) deliverJson(run);
  });

  const rm = addCommand(program, "rm <run>", "delete a stopped run and its files", ["rm last"]);
  cwdFlag(rm).action(async (run: string, flags: ProjectFlags) => {
    tell(`Deleted run ${await (await library()).removeRun(run, flags)}.`);
  });
}
