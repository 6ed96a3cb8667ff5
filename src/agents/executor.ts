/** What a host gives to whatever carries out an op, and what it gets back. */

import type { Failure, Warn } from "../common/codes.js";
import type { Access, Effort } from "../common/levels.js";
import type { StepRequest, TokenPrices } from "../engine/budget.js";
import type { Outcome, Phase } from "../engine/events.js";
import type { Usage } from "../engine/usage.js";
import type { Model, ModelFailure, ModelReply, OpFacts } from "../models/model.js";
import type { EntryOf } from "../store/transcript.js";
import type { AgentTool } from "../tools/agent-tool.js";
import type { Reader, ToolContext } from "../tools/tool.js";
import type { CommandOptions, CommandResult } from "../workspace/command.js";
import type { Held } from "./inputs.js";
import type { Memory } from "./memory.js";
import type { Proof } from "./proof.js";
import type { ProjectRules } from "./rules/rules.js";

export interface Executor {
  /** It reads the project by means of its own, so what it read cannot be known. */
  readonly opaque?: boolean;
  reader(): Reader;
  /**
   * Goes on with the op from wherever the agent's memory stands, until it ends or must wait.
   * Rejects when the run's own files cannot be read or written, and may once `context.signal` has fired.
   */
  run(assignment: Assignment, memory: Memory, host: OpHost): Promise<Outcome>;
}

export interface Assignment {
  opId: string;
  attempt: number;
  /** Why the last attempt failed. */
  lastFailure?: Failure;
  /** The attempt at which it was escalated. Its agent forgets those before. */
  startsOverAt?: number;
  /** Others have the same task, and it must not come to just what they do. */
  varies?: boolean;
  /** The op starts with an empty memory. */
  fresh: boolean;
  /** It must deliver on whatever is left of the budget, as a synthesis must. */
  runsLast: boolean;
  /** With its placeholders filled. */
  instruction: string;
  role: string;
  system: string;
  /** Absent where the user has turned them off. */
  rules?: ProjectRules;
  effort?: Effort;
  /** What it may do to the project, and whether its role lets it use a tool, by covey's name for the tool. */
  access: Access;
  allows(tool: string): boolean;
  brief: Brief;
  planning?: OpFacts["planning"];
  takenIds?: OpFacts["takenIds"];
  tools: AgentTool[];
  /** The tool that the op must end with. */
  closingTool?: string;
  /** What it submitted with that tool, as text for those who read its reply. */
  describeValue?(value: unknown): string;
  /** Files that it must write, relative to its folder. */
  outputs: string[];
  proof: Proof;
  /** The paths of the diff and the check's output that its brief holds. */
  evidence: string[];
  /** Runs a check where the op works. In a worktree it is confined, and the files it leaves do not become work. */
  runCheck(command: string, options: CommandOptions): Promise<CommandResult>;
  /** Where its last reply is kept, unless that is of no use to anyone. */
  replyPath?: string;
  /** The results of the calls that it was suspended on, by key. */
  awaited: Map<string, Awaited>;
  /** What has happened that no call waits for. Each is told once, after `lead`. */
  news: (Awaited & { id: string; lead: string; fromUser?: boolean })[];
  /** All the user's messages for it so far, each after its `lead`. More may come at any time. */
  messages(): { id: string; lead: string; text: string }[];
  /** On an API model, and on a coding agent. `own` if that is its plan's `max_steps`. */
  maxSteps: { model: number; coding: number; own?: boolean };
  idleMs: number;
  context: ToolContext;
}

export interface Brief {
  /**
   * The parts are what all ops share, the op's inputs, and its task. Either of the first two may be absent.
   * Only inputs give way to fit `room`, in bytes. What is `held` is not repeated.
   * `absolute` gives artifacts by their absolute paths, for an agent that reads files with tools of its own.
   * `fromUser`: the task is the user's own message to the agent.
   */
  render(
    room: number,
    held?: Held,
    absolute?: boolean,
  ): Pick<EntryOf<"brief">, "parts" | "shown" | "outdated" | "images" | "fromUser" | "passages" | "unabridged">;
}

export interface Awaited {
  text: string;
  failed?: boolean;
  /** What to show in about this many bytes, if the text is too long for a result or for `room`. */
  preview?(bytes: number): string;
  room?: number;
}

export interface Reservation {
  kind: "reserved";
  step: number;
  worst: Usage;
}

/** Does `work`, and records that the op spent that time on `phase`. */
export type During = <Result>(phase: Phase, work: () => Promise<Result>) => Promise<Result>;

export interface OpHost {
  /** Fires when no new step may start. `context.signal` also ends what is in flight. */
  readonly draining: AbortSignal;
  /** Whether the run or the op has a cap on its cost. */
  readonly capsCost: boolean;
  /** Resolves once the reservation is on disk, or to the outcome to return because there will be none. */
  reserve(request: StepRequest): Promise<Reservation | Outcome>;
  /** Also counts a step that a coding agent took before it could be reserved. */
  settle(usage: Usage): void;
  /** Whether the step would now be reserved with its whole output limit, as far as tokens and cost go. */
  fitsWhole(request: StepRequest): boolean;
  affordableInput(prices: TokenPrices | undefined): number;
  /**
   * Its provider will serve no more until the user acts. Gives the outcome to return. The run pauses once the calls in
   * flight have finished, unless this is an attempt that the run can do without.
   */
  outage(why: Failure): Outcome;
  /** Records that the op has just spent `ms` waiting out a rate limit. */
  throttled(ms: number): void;
  during: During;
  /** Records that the op's model has read these messages, unless that is known. */
  received(ids: string[]): void;
  warn: Warn;
  /** What the op is doing now, for people to watch. */
  report(activity: string): void;
  /** Each wraps one call in a span, and resolves or rejects as it does. */
  trace: {
    step<Result extends ModelReply | ModelFailure>(model: Model, call: () => Promise<Result>): Promise<Result>;
    tool<Result>(name: string, call: () => Promise<Result>): Promise<Result>;
  };
  /** `text` without any provider's key. */
  redact(text: string): string;
}
