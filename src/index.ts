/** The public library. What is exported here keeps working in every later release, so export little. */
export { CoveyError } from "./common/errors.js";
export type { Access, Effort } from "./common/levels.js";
export type { Verdict } from "./engine/events.js";
export type { Settings } from "./engine/settings.js";
export type { ChildReport } from "./engine/swarm.js";
export { readRunArtifact } from "./hosts/artifact.js";
export { applyRun, diffRun } from "./hosts/changes.js";
export { answerRun, cancelRun, removeRun } from "./hosts/control.js";
export { doctor, type Finding } from "./hosts/doctor.js";
export { drawGraph } from "./hosts/draw.js";
export type { Estimate } from "./hosts/forecast.js";
export { listRoles, listRuns, type RoleSummary, showOp, showRun, type TranscriptEntry } from "./hosts/inspect.js";
export {
  type AgentOptions,
  agent,
  type FanoutOptions,
  type FlowOptions,
  fanout,
  flow,
  type PlanOptions,
  type RunSwarmOptions,
  runPlan,
  runSwarm,
  type SwarmOptions,
  swarm,
} from "./hosts/jobs.js";
export type {
  PlanPreview,
  PreviewChoice,
  ProjectOptions,
  ResumeOptions,
  RunOptions,
  StartOptions,
  User,
} from "./hosts/options.js";
export { type BuiltInPlan, listPlans, validatePlan } from "./hosts/plans.js";
export type { Run, RunEvent } from "./hosts/progress.js";
export type {
  Caps,
  OpenQuestion,
  OpStatus,
  OpSummary,
  RunResult,
  RunStatus,
  RunSummary,
  UsageSummary,
} from "./hosts/result.js";
export { resume } from "./hosts/resume.js";
export { resolveSettings } from "./hosts/settings.js";
export { type SwarmTool, swarmTool } from "./hosts/swarm-tool.js";
export { runWorker, type WorkerOptions } from "./hosts/temporal/run-worker.js";
export {
  type RunList,
  type RunUpdate,
  type WatchedOp,
  type WatchOptions,
  watchRun,
  watchRuns,
} from "./hosts/watch/follow.js";
export type { Span } from "./hosts/watch/timeline.js";
export { formatProblem, type Problem } from "./plan/problem.js";
export type { FlowAgent, FlowOp, FlowPlan, SavedPlan } from "./plan/schema.js";
export type { PlanCheck } from "./plan/validate.js";
export type { UserTool } from "./tools/user-tool.js";
