/** A run's whole result: its summaries, with what must be read from its artifacts and from git. */

import { readReport } from "../agents/awaited.js";
import type { Env } from "../common/env.js";
import { CoveyError } from "../common/errors.js";
import { decode } from "../common/text.js";
import { lastOps } from "../engine/deliverable.js";
import { runValue } from "../engine/run-value.js";
import { openQuestions, parentOf, plannedOps, type RunState, verdictOf } from "../engine/state.js";
import { worstCaseOps } from "../plan/size.js";
import { earlierPath, folderOf, hashOf, readArtifact, replyPath } from "../store/artifacts.js";
import { withLateWarning } from "../store/notify.js";
import { restoreReplies } from "../store/replies.js";
import type { RunFolder } from "../store/runs.js";
import type { RunPlace } from "../workspace/worktrees/repository.js";
import { placeOf } from "./place.js";
import type { RunResult, RunSummary } from "./result.js";
import { summariseOp, summariseQuestion, summariseRun, withWorkers } from "./summaries.js";

export async function resultOf(
  state: RunState,
  folder: RunFolder,
  live: boolean,
  options: { env?: Env } = {},
): Promise<RunResult> {
  const summary = summariseRun(state, folder, live);
  // Only a run that has no end is likely to have met a power cut, and so is worth reading whole.
  if (!live) restoreReplies(folder, state.ending ? lastOps(state) : state.ops.values());
  const root = folder.artifacts;
  const proposed = state.dryRun && state.proposal?.plan;
  const workers = plannedOps(state).filter(({ swarm }) => swarm);
  return {
    ...summary,
    result: proposed ? (await import("../plan/source.js")).planToYaml(proposed) : deliverable(state, root, summary),
    value: runValue(state).value,
    ...(proposed && { worst_case_ops: worstCaseOps(proposed), estimate: state.estimate ?? state.job.estimate }),
    artifact_root: root,
    ops: [...state.ops.values()]
      .filter((op) => !parentOf(op))
      .flatMap(withWorkers)
      .map((op) => summariseOp(state, op, summary.status === "running")),
    verdicts: state.judged.flatMap((op) => {
      const verdict = verdictOf(op);
      return verdict ? { op_id: op.id, ...verdict } : [];
    }),
    questions: openQuestions(state).map(summariseQuestion),
    reports: workers.map((worker) => readReport(state, worker, root)),
    branch: state.branch,
    ...(await changesOf(state, placeOf(folder, options), summary.status === "running")),
    ...(state.branch && (await uncommittedOn(state, placeOf(folder, options)))),
    check: state.check,
    warnings: withLateWarning(state.warnings, folder),
  };
}

/**
 * The journal has those of a result, unless the run is from before it held them. Work in progress is only in git. A run
 * can be read even where its repository cannot.
 */
async function changesOf(
  state: RunState,
  run: RunPlace,
  live: boolean,
): Promise<Pick<RunResult, "changes" | "work_in_progress">> {
  const { changes, branch, ending } = state;
  const recorded = { changes: changes?.files ?? [] };
  // A live run is polled, and git may be slow.
  if (live || (ending && recorded.changes.length > 0)) return recorded;
  const mayHaveWork = state.settings.access !== "read" || state.yoloRoles.size > 0 || state.resumes > 0;
  if (!branch && (ending?.status === "ok" || !mayHaveWork)) return recorded;
  try {
    // Ops that have stopped have saved their files, and a stop must not wait for git to read them again.
    const { withDiff } = await import("./run-diff.js");
    return await withDiff(state, run, { peek: !ending }, async ({ comparison, inProgress }) => {
      const files = (await comparison?.files()) ?? [];
      return { changes: files, ...(inProgress && files.length > 0 && { work_in_progress: true }) };
    });
  } catch (error) {
    if (error instanceof CoveyError) return recorded;
    throw error;
  }
}

async function uncommittedOn({ branch }: RunState, run: RunPlace): Promise<Pick<RunResult, "uncommitted">> {
  try {
    const files = await (await import("../workspace/worktrees/uncommitted.js")).uncommittedOn(
      `refs/heads/${branch}`,
      run,
    );
    return files.length > 0 ? { uncommitted: files } : {};
  } catch (error) {
    if (error instanceof CoveyError) return {};
    throw error;
  }
}

function deliverable(state: RunState, root: string, { status, reason = "" }: RunSummary): string {
  const ops = lastOps(state);
  const sections = new Map<string, { title: string; text: string }>();
  for (const op of ops) {
    // Declared outputs come first among an op's artifacts, but for a reply that holds a value.
    const { delivers, outputs = [], instruction } = op.spec;
    const written = op.artifacts.filter(({ path }) => path !== replyPath(op));
    const products = delivers && outputs.length > 0 ? written.slice(0, outputs.length) : op.artifacts;
    for (const { path, hash } of products) {
      const now = readArtifact(root, path);
      const earlier =
        now && hashOf(now) !== hash && op.edited.length > 0 && readArtifact(root, earlierPath(folderOf(op), hash));
      const replaced = earlier && !now.includes(earlier);
      const content = replaced ? earlier : now;
      const text = content && !content.includes(0) ? decode(content).trimEnd() : `[${path} is binary, or is gone.]`;
      const asked = op.swarm ? `: ${instruction.trim().split("\n")[0]?.slice(0, 100)}` : "";
      const name = replaced ? `${path}, as ${op.id} wrote it` : path;
      sections.set(name, { title: path.endsWith(`/${op.id}.reply.md`) ? op.id + asked : name, text });
    }
  }
  const several = sections.size > 1;
  const body = [...sections.values()]
    .map(({ title, text }) => (several ? `## ${title}\n\n${text}` : text))
    .join("\n\n");
  // A synthesis is told of failures and verdicts, and speaks of them itself.
  const told = ops[0] === state.synthesis && (status === "failed" || status === "rejected");
  if (!body || status === "ok" || told) return body;
  return `> ${status === "rejected" ? "Not approved" : "Partial result"}. ${reason.split("\n")[0]}\n\n${body}`;
}
