/** How a run stands: each op's status, time, tokens and cost, where the files are, and what to do next. */
import { count } from "../common/text.js";
import type { OpSummary, RunResult } from "../index.js";
import { clip, cost, duration, paintStatus, quoted, spending, table, tokens } from "./format.js";
import { oneLine, type Paint, plain } from "./output.js";

export interface SummaryOptions {
  paint: Paint;
  /** The `--cwd` that the user gave, which the commands that are suggested need too. */
  cwd: string | undefined;
  /** The most ops to list. Those that did not end well come first. */
  most?: number;
}

export function summary(run: RunResult, { paint, cwd, most = Number.POSITIVE_INFINITY }: SummaryOptions): string[] {
  const { run_id, status, reason, usage } = run;
  const assumed = usage.assumed_steps
    ? ` The usage of ${count(usage.assumed_steps, "step")} never arrived, and counts at its worst case.`
    : "";
  return [
    ...opTable(run.ops, paint, most),
    "",
    ...run.verdicts.map(
      ({ op_id, approved, reason }) =>
        `${op_id} ${approved ? "approved" : "did not approve"}: ${clip(oneLine(reason), 300)}`,
    ),
    `Run ${run_id}: ${paintStatus(paint, status)} after ${duration(run.duration_ms)}, ${spending(usage)}.${assumed}`,
    ...(reason ? [plain(reason)] : []),
    `Files: ${plain(run.artifact_root)}`,
    ...nextSteps(run, cwd).map(plain),
  ];
}

function opTable(ops: OpSummary[], paint: Paint, most: number): string[] {
  const urgency = ({ status }: OpSummary) => (status === "failed" ? 0 : status === "ok" ? 2 : 1);
  const shown = new Set(ops.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, most));
  const rows = ops
    .filter((op) => shown.has(op))
    .map((op) => {
      const figures =
        op.model && !op.reused ? [duration(op.duration_ms), tokens(op.usage), cost(op.usage)] : ["-", "-", "-"];
      const note =
        op.error ?? (op.reused ? "reused" : op.why_ran && `ran, as ${op.why_ran}`) ?? op.artifacts.join(", ");
      return [op.id, paintStatus(paint, op.status), ...figures, clip(oneLine(note), 100)];
    });
  const header = ["op", "status", "time", "tokens", "cost", ""].map((title) => paint("dim", title));
  const rest =
    ops.length > shown.size ? [`and ${count(ops.length - shown.size, "more op")}, which covey show lists`] : [];
  return [...table([header, ...rows], [2, 3, 4]), ...rest];
}

function nextSteps({ run_id, status, reason = "", questions, ops }: RunResult, cwd: string | undefined): string[] {
  const command = (...words: string[]) => `  covey ${[...words, ...(cwd ? ["--cwd", quoted(cwd)] : [])].join(" ")}`;
  const asked = questions.flatMap(({ id, op_id, question, options }) => [
    "",
    `${op_id} asks: ${question}`,
    ...options.map((option) => `  - ${option}`),
    "Answer with:",
    command("answer", run_id, id, '"YOUR ANSWER"'),
  ]);
  const cap = /--(max-\w+|timeout)/.exec(reason)?.[0];
  const advice = {
    ok: ops.every(({ id }) => id === "_plan") ? ["Run this plan with:", command("resume", run_id)] : [],
    running: [],
    needs_user_input: [],
    failed: ["Retry what failed, keeping the rest, with:", command("resume", run_id)],
    rejected: reason.includes("caps allow")
      ? ["Allow more work with:", command("resume", run_id, "--max-rounds", "MORE")]
      : [],
    paused: cap
      ? ["Go on, with a higher cap, by:", command("resume", run_id, cap, "MORE")]
      : ["Go on with:", command("resume", run_id)],
    cancelled: ["Go on with:", command("resume", run_id)],
    interrupted: ["Go on with:", command("resume", run_id)],
  };
  return [...advice[status], ...asked];
}
