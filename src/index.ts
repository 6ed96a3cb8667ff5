/** The public library. What is exported here keeps working in every later release, so export little. */

export { type AgentOptions, agent } from "./api/agent.js";
export { answerOrResume, answerRun } from "./api/answer.js";
export { readRunArtifact } from "./api/artifact.js";
export { type AttachOptions, attachRun } from "./api/attach.js";
export { cancelRun } from "./api/cancel.js";
export { type ApplyOptions, applyRun, type DiffOptions, diffRun, type RunChanges, showChanges } from "./api/changes.js";
export { type CommitOptions, type Committed, commitRun } from "./api/commit.js";
export { doctor, type Finding } from "./api/doctor.js";
export { drawGraph } from "./api/draw.js";
export { type FanoutOptions, fanout } from "./api/fanout.js";
export { type FlowOptions, flow } from "./api/flow.js";
/** @internal For covey's own front ends. It is left out of the published types, and may change in any release. */
export * as internal from "./api/internal.js";
export { type BuiltInPlan, listPlans, validatePlan } from "./api/plans.js";
export { type RedoOptions, redoRun } from "./api/redo.js";
export { type RemovedRun, type RemoveOptions, removeRun } from "./api/remove.js";
export { type RemoveRunsOptions, removeRuns } from "./api/remove-runs.js";
export { type ReportOptions, reportRun } from "./api/report.js";
export { resume } from "./api/resume.js";
export { listRoles, type RoleSummary } from "./api/roles.js";
export { type PlanOptions, runPlan } from "./api/run-plan.js";
export { type RunSwarmOptions, runSwarm, type SwarmTool, swarmTool } from "./api/run-swarm.js";
export { runWorker, type WorkerOptions } from "./api/run-worker.js";
export { listRuns, showRun } from "./api/runs.js";
export { resolveSettings } from "./api/settings.js";
export { showOp, type TranscriptEntry } from "./api/show-op.js";
export { type SwarmOptions, swarm } from "./api/swarm.js";
export { type TellOptions, type TellResult, tellRun } from "./api/tell.js";
export type { WatchedOp } from "./api/watch/details.js";
export {
  type RunList,
  type RunUpdate,
  type WatchOptions,
  watchRun,
  watchRuns,
} from "./api/watch/follow.js";
export type { Span } from "./api/watch/timeline.js";
export type { Code } from "./common/codes.js";
/** @internal */
export type { Env } from "./common/env.js";
export { CoveyError } from "./common/errors.js";
export type { Access, Effort } from "./common/levels.js";
export type { Verdict } from "./engine/events.js";
export type { Settings } from "./engine/settings.js";
export type { ChildReport } from "./engine/swarm.js";
export type { PlanInput } from "./plan/inputs.js";
export { formatProblem, type Problem } from "./plan/problem.js";
export type { FlowOp, FlowPlan, PlanCheck, PlanDefinition, SavedPlan } from "./plan/published.js";
export type { FlowAgent } from "./plan/schema.js";
export type {
  Estimate,
  PlanPreview,
  PreviewChoice,
  ProjectOptions,
  ResumeOptions,
  RunOptions,
  StartOptions,
  User,
} from "./runtime/options.js";
export type { Run, RunEvent } from "./runtime/progress.js";
export type {
  Caps,
  OpenQuestion,
  OpStatus,
  OpSummary,
  RunResult,
  RunStatus,
  RunSummary,
  UsageSummary,
} from "./runtime/result.js";
export type { UserTool } from "./tools/user-tool.js";
export type { FileChange } from "./workspace/compare.js";
