/** The results of the calls that an op was suspended on. */
import { decode, head } from "../common/text.js";
import type { Op, RunState, Wait } from "../engine/state.js";
import { type ChildReport, reportOf } from "../engine/swarm.js";
import { readArtifact, replyPath } from "../store/artifacts.js";
import type { Awaited } from "./worker.js";

/** What the reports of one preview may hold, besides their ids and statuses. */
const PREVIEW_BYTES = 8000;

/** `root` is the run's artifacts/ folder. */
export function readReport(state: RunState, worker: Op, root: string): ChildReport {
  const reply = worker.artifacts.length > 0 ? readArtifact(root, replyPath(worker)) : undefined;
  const files = worker.artifacts.filter(({ path }) => path !== replyPath(worker)).map(({ path }) => `../${path}`);
  return { ...reportOf(state, worker, reply && decode(reply)), ...(files.length > 0 && { artifacts: files }) };
}

export function resultOfWait(state: RunState, wait: Wait, root: string): Awaited {
  if (wait.kind === "refusal") return { text: `error: ${wait.error}` };
  if (wait.kind === "question") return { text: wait.question.answer ?? "" };
  const reports = wait.workers.map((worker) => readReport(state, worker, root));
  const bytes = PREVIEW_BYTES / reports.length;
  const short = (text: string | undefined) =>
    text && head(text, bytes) !== text ? `${head(text, bytes)} [cut]` : text;
  const previews = reports.map(({ goal_index, child_id, status, summary, error, question }) => ({
    ...{ goal_index, child_id, status },
    ...{ summary: short(summary), error: short(error), question: short(question) },
  }));
  const json = (all: object[]) => JSON.stringify(wait.kind === "worker" ? all[0] : all);
  return { text: json(reports), preview: json(previews) };
}
