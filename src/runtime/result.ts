/** A run as users see it. These shapes are public: fields may be added, and never changed. */

import type { Code, Warning } from "../common/codes.js";
import type { Access } from "../common/levels.js";
import type { Change } from "../engine/changes.js";
import type { Won } from "../engine/decisions.js";
import type { Estimate } from "../engine/estimate.js";
import type { CheckResult, Ending, Job, Verdict } from "../engine/events.js";
import type { OpKind } from "../engine/presets.js";
import type { Op } from "../engine/state.js";
import type { ChildReport } from "../engine/swarm.js";

export type RunStatus = Ending["status"] | "running" | "interrupted";
export type OpStatus = Op["status"] | "needs_user_input";

export interface UsageSummary {
  steps: number;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  /** Null where a price is unknown. */
  cost_usd: number | null;
  /** Steps whose usage never arrived. They count at their worst case. */
  assumed_steps?: number;
  /** The part of `cost_usd` that is such a worst case, and so null where that is. */
  assumed_cost_usd?: number | null;
}

export interface OpSummary {
  id: string;
  agent_id: string;
  role: string;
  /** `work` and `control` are a plan's ops and spawned workers. Covey adds the others, and more kinds may come. */
  kind: OpKind;
  status: OpStatus;
  /** Why it failed or was skipped: for programs, and for people. */
  code?: Code;
  error?: string;
  /** Its typed result, or null: what it submitted, its command's output, its gate's answer, or that of what it holds. */
  value: unknown;
  /** Relative to `artifact_root`. */
  artifacts: string[];
  reused: boolean;
  /** In a run that reuses another: why this op had to run. */
  why_ran?: string;
  model?: string;
  depends_on: string[];
  /** The ops that it comes straight after: `depends_on`, and its planner, parent, container or last round, or for a synthesis the last ops. */
  after: string[];
  /** 1 for the first plan, then one more for each re-plan. */
  round: number;
  control?: boolean;
  /** A control op's verdict, once it has given one. The op is `ok` either way. */
  approved?: boolean;
  /** The op that spawned it. */
  parent?: string;
  /** The group, list or loop that holds it directly. A container's `usage` leaves out what it holds. */
  container?: string;
  /** Its failure does not fail the run. */
  optional?: boolean;
  /** On an op that has `attempts`, or was escalated: each try. An attempt that was stopped is `not_needed`. */
  attempts?: AttemptSummary[];
  winner?: Winner;
  duration_ms: number;
  usage: UsageSummary;
}

/** One try at an op: an attempt, or what it did before or after it was escalated. */
export interface AttemptSummary extends Pick<OpSummary, "id" | "model" | "status" | "code" | "error" | "duration_ms"> {
  /** With that of the workers that an attempt spawned. */
  usage: UsageSummary;
  won: boolean;
  /** It is the try on the model that the op was escalated to. */
  escalation?: boolean;
  /** Why its passing check may prove less. */
  doubts?: string[];
}

export interface Winner {
  /** The attempt's op. */
  id: string;
  /** It was the first to pass, the only one, one of several that are the same, the picker's choice, or an earlier run's. */
  by: Won["by"];
  reason: string;
}

export interface OpenQuestion {
  id: string;
  op_id: string;
  question: string;
  options: string[];
  /** It takes one of its options and no other answer, as a gate does. */
  options_only?: boolean;
}

/** What the user has told a run's agents. */
export interface MessageSummary {
  id: string;
  text: string;
  /** Absent if it is for every op. */
  op_id?: string;
  sent_at: string;
  /** The ops whose models have read it: those that it is for, and others that must not undo it. */
  received_by: string[];
}

export interface Caps {
  max_steps: number;
  max_tokens?: number;
  max_cost_usd?: number;
  timeout_s?: number;
  concurrency: number;
}

export interface RunSummary {
  run_id: string;
  status: RunStatus;
  /** Why, unless it is ok or running: for programs, and for people. */
  code?: Code;
  reason?: string;
  /** With a cap's code: that cap, in its flag's unit. */
  limit?: number;
  /** With `needs-access`: what a resume must grant. Absent where it is Temporal's workers that lack access. */
  needs_access?: Access;
  command: Job["command"];
  goal?: string;
  started_at: string;
  /** Time during which some op ran, across resumes. */
  duration_ms: number;
  usage: UsageSummary;
  caps: Caps;
  /** Oldest first. Absent if there are none. */
  messages?: MessageSummary[];
  /** The run that it came from, and how. A redo names the op that it did again. */
  from?: { run_id: string; how: "follow-up" | "redo" | "reuse"; op?: string };
  /** It only planned. */
  dry_run?: boolean;
  /** The address of the Temporal cluster that runs it. */
  temporal?: string;
}

export interface RunResult extends RunSummary {
  /** The deliverable. */
  result: string;
  /** What the plan's `result` comes to, or else the value of its one last op. Null where there is none. */
  value: unknown;
  artifact_root: string;
  ops: OpSummary[];
  verdicts: ({ op_id: string } & Verdict)[];
  /** The open ones. */
  questions: OpenQuestion[];
  /** For a swarm or a fan-out. */
  reports: ChildReport[];
  /** The git branch that holds its changes to the project. */
  branch?: string;
  /** Files whose uncommitted state `branch` holds too, as the run began from them. Absent if there are none. */
  uncommitted?: string[];
  /** The files that it changed. */
  changes: Change[];
  /** `changes` hold work that is not finished, and so is on no branch to apply. */
  work_in_progress?: boolean;
  /** The verdict of the run's own check on its final state. */
  check?: CheckResult;
  /** Of a dry run: the most ops that its plan can come to, with their copies. */
  worst_case_ops?: number;
  /** Of a dry run. One from an earlier covey may have none, or no range. */
  estimate?: Pick<Estimate, "duration_ms" | "cost_usd"> & Partial<Estimate>;
  /** Every warning that the run gave, whichever process ran it, each once. */
  warnings: Warning[];
}
