/** The two or three commands that the user most likely wants next, chosen by a run's status and code alone. */
import { capOf, isLastWord, isPlanFault, resumeFlags } from "../front-end/advice.js";
import { isContainer, listOf } from "../front-end/helpers.js";
import { quoted } from "../front-end/quote.js";
import type { Code, OpSummary, RunResult } from "../index.js";
import { suggestion } from "./format.js";
import { oneLine } from "./output.js";

const MOST_STEPS = 3;
/** The op went the wrong way, so a note is likelier to help than another try. */
const MISLED: (Code | undefined)[] = ["gave-up", "loop", "refused", "protected"];

/** What it is for, and the words after `covey`. */
type Step = [purpose: string, ...words: string[]];

export function nextSteps(run: RunResult, cwd: string | undefined): string[] {
  const { run_id, branch, uncommitted, questions, ops } = run;
  const command = (...words: string[]) => suggestion(cwd, ...words);
  const held = uncommitted
    ? ` It also holds your uncommitted work in ${oneLine(listOf(uncommitted, 5))}, so do not push it. A commit by covey leaves that out.`
    : "";
  const asked = questions.flatMap(({ id, op_id, question, options, options_only }) => [
    "",
    `${op_id} asks: ${question}`,
    ...options.map((option) => `  - ${oneLine(option)}`),
    "Answer with:",
    ...(options_only ? options.slice(0, 2).map(quoted) : ['"YOUR ANSWER"']).map((answer) =>
      answer.startsWith("-") ? `${command("answer", run_id, id)} -- ${answer}` : command("answer", run_id, id, answer),
    ),
  ]);
  const room = questions.reduce((left, { options_only }) => left - (options_only ? 2 : 1), MOST_STEPS);
  const steps = stepsFor(run).slice(0, Math.max(0, room));
  const mend = `A resume cannot mend that. Change the plan or its cause, and run it with --reuse ${run_id} to keep what is done.`;
  return [
    ...(branch ? [`Its changes are on the branch ${branch}.${held}`] : []),
    ...(branch && ops.some(({ winner }) => winner)
      ? ["For another attempt's changes, add --op ID to diff, apply or commit."]
      : []),
    ...(isPlanFault(run) ? [mend] : []),
    ...steps.flatMap(([purpose, ...words]) => [`${purpose}:`, command(...words)]),
    ...asked,
  ];
}

/** The likeliest first. */
function stepsFor(run: RunResult): Step[] {
  const { run_id: id, status, code, branch, changes, ops } = run;
  const cap = capOf(run);
  const only = (condition: unknown, step: Step) => (condition ? [step] : []);
  const resume = (purpose: string): Step => [purpose, "resume", id, ...resumeFlags(run)];
  const diff = only(changes.length > 0, [
    `See its ${run.work_in_progress ? "work in progress" : "changes"} with`,
    "diff",
    id,
  ]);
  const apply = only(branch, ["Bring them into your files with", "apply", id]);
  const graph: Step = ["See its ops as a graph with", "graph", id];
  const report: Step = ["Get it as text for a pull request with", "show", id, "--format", "markdown"];
  const followUp: Step = ["Follow it up with", "flow", '"WHAT NEXT"', "--run", id];
  const hasAgents = ops.some(({ model }) => model);
  const tell = only(hasAgents, ["Correct its agents with", "tell", id, '"YOUR MESSAGE"']);
  const failed = ops.find((op) => op.status === "failed" && !op.optional && !op.parent && !isContainer(op));
  const why = only(failed, [`See what ${failed?.id} did with`, "show", id, "--op", `${failed?.id}`]);

  if (status === "running") return [["Follow it with", "attach", id], ...tell, ["Stop it with", "cancel", id]];
  if (status === "ok" && run.dry_run) return [resume("Run this plan with"), graph];
  if (status === "ok") {
    const commit = only(branch, ["Commit them alone, on a new branch, with", "commit", id]);
    return [...diff, ...apply, ...commit, hasAgents ? followUp : graph, report];
  }
  if (status === "needs_user_input") return diff.length > 0 ? diff : [graph];
  if (isPlanFault(run)) return [...why, ...diff, ...apply, graph, report];
  if (isLastWord(run)) return [...diff, ...apply, ...only(hasAgents, followUp), report, graph];
  if (status === "rejected") return [resume("Allow more work with"), ...diff, ...apply, report];
  const refused = code === "none-picked" && ops.findLast((op) => op.code === code && op.attempts);
  if (refused) return afterRefusal(id, refused);
  if (status === "failed") {
    const redo = only(failed?.kind === "work" && MISLED.includes(code), [
      "Do that op again, with a hint, by",
      ...["redo", id, "--op", `${failed?.id}`, "--note", '"YOUR HINT"'],
    ]);
    const retry = resume(`Retry what failed, keeping the rest, with${cap ? " a higher limit" : ""}`);
    const setUp = only(code === "provider", ["Test the model with", "doctor", "--live"]);
    return [retry, ...diff, ...apply, ...redo, ...setUp, ...(failed ? why : [report])];
  }
  const onward = resume(cap ? "Go on, with a higher cap, by" : "Go on with");
  const keys = only(code === "unauthorized", ["See which keys are usable with", "doctor"]);
  return [onward, ...keys, ...diff, ...apply, ...(status === "cancelled" ? tell : []), graph];
}

/** A plain resume would not pick again. */
function afterRefusal(runId: string, { id, attempts = [] }: OpSummary): Step[] {
  const steps: Step[] = [["Make new attempts, with a hint, by", "redo", runId, "--op", id, "--note", '"YOUR HINT"']];
  const passed = attempts.find(({ status }) => status === "ok");
  if (passed) steps.push([`See what ${passed.id} did with`, "show", runId, "--op", passed.id]);
  if (!attempts.some(({ escalation }) => escalation))
    steps.push(["Give the task to a stronger model with", "resume", runId, "--escalate-to", "MODEL"]);
  return steps;
}
