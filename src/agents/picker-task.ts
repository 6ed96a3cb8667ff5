/** What a picker is shown: the task, and each attempt's reply, diff and check. It is told no model's name. */
import { posix } from "node:path";
import { decode } from "../common/text.js";
import { attemptsIn, Choice, checkOf, shownTo } from "../engine/attempts.js";
import { readArtifact } from "../store/artifacts.js";
import { submitChoiceTool } from "../tools/submit-choice.js";
import { section } from "./brief.js";
import { saveEvidence } from "./evidence.js";
import { instructionOf } from "./filling.js";
import { withoutNames } from "./model-names.js";
import type { Task, TaskSource } from "./task.js";

export async function pickTask({ state, op, context, changes }: TaskSource): Promise<Task> {
  const attempts = shownTo(state, op).map((each) => ({ each, id: each.id, number: each.spec.copy?.number ?? 0 }));
  const tried = attempts[0]?.each;
  const task = tried ? instructionOf(state, tried).trim() : "";
  const models = (op.container ? attemptsIn(op.container) : []).flatMap(({ model }) => model ?? []);
  const subject = `${state.goal ?? ""}\n${task}`;
  const unsigned = withoutNames(models, subject);
  const inputs: string[] = [];
  const lines: string[] = [];
  for (const { each, number } of attempts) {
    const save = (name: string, text: string) => {
      inputs.push(saveEvidence(context, `attempt-${number}${name}`, text));
      return `../${inputs.at(-1)}`;
    };
    const { artifacts, commit, attempted } = each;
    const check = checkOf(state, each);
    const written = artifacts.map(({ path }) => {
      const content = readArtifact(context.artifactRoot, path);
      const text = content && !content.includes(0) ? decode(content) : "";
      const [name, shown] = [unsigned(posix.basename(path)), unsigned(text)];
      if (text && (shown !== text || name !== posix.basename(path))) return save(`-${name}`, shown);
      inputs.push(path);
      return `../${path}`;
    });
    const patch = commit && (await changes?.until?.(commit));
    // A name on a line that was there before is the project's, and no signature.
    const diff = patch && withoutNames(models, [subject, ...(patch.match(/^[ -].*/gm) ?? [])].join("\n"))(patch);
    const facts = [
      written.length > 0 && `It wrote ${written.join(", ")}.`,
      diff ? `Its diff is ${save(".diff", diff)}.` : "It changed no file of the project.",
      diff !== patch && "There, [model] stands for a model's name, which is kept from you.",
      check && `The check \`${check}\` passed.`,
      attempted?.output && `Its output is ${save("-check.txt", unsigned(attempted.output))}.`,
      ...(attempted?.doubts ?? []).map((doubt) => `Warning: ${doubt} See whether the task called for that.`),
    ];
    lines.push(`- Attempt ${number}: ${facts.filter(Boolean).join(" ")}`);
  }
  return {
    inputs,
    text: [
      ...section("The task that each attempt had", task),
      ...section("The attempts", lines.join("\n")),
      ...section(
        "Your task",
        "Choose the attempt that does that task best, or refuse them all. End by calling submit_result.",
      ),
    ].join("\n\n"),
    closingTool: submitChoiceTool(attempts),
    describeValue(value) {
      const { attempt, reason } = Choice.parse(value);
      return `${attempt === null ? "Refused them all" : `Chose attempt ${attempt}`}: ${reason}`;
    },
  };
}
