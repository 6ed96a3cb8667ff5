import type * as z from "zod";
import type { Env } from "../common/env.js";
import type { Image } from "../common/image.js";
import type { Access } from "../common/levels.js";
import type { ImageRule } from "../models/images.js";
import type { Bounds, SandboxSetting } from "../workspace/sandbox.js";

export interface Tool<Input = unknown, Result = string> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** The least access under which it is offered. */
  access: Access;
  /**
   * - `read`: changes nothing, so calls may run side by side and run again.
   * - `write`: running it twice is the same as running it once.
   * - `once`: must not be repeated when a crash leaves its outcome unknown.
   */
  effect: "read" | "write" | "once";
  /** Though its effect is `once`, it touches only the files that it names, so a later run can do it again in its own. */
  replayable?: true;
  /** It keeps its own results to `Reader.pageBytes`, so they are never cut to a preview. */
  paged?: true;
  /** Throws a `ToolError` to refuse. */
  run(input: Input, context: ToolContext): Promise<Result>;
}

/** What the model that gets the results can take in. */
export interface Reader {
  pageBytes: number;
  /** It is to see no line numbers. */
  plain?: boolean;
  /** Absent if it takes none. */
  images?: ImageRule;
}

/** Where a call runs. Paths are absolute. */
export interface ToolContext {
  runId: string;
  opId: string;
  /** The project, as this op sees it. */
  projectDir: string;
  /** The run's artifacts/ folder. */
  artifactRoot: string;
  /** This agent's folder in `artifactRoot`: its id, or `_context` for a planner. */
  folder: string;
  /** The environment for commands, already without keys. */
  env: Env;
  signal: AbortSignal;
  sandbox?: SandboxSetting;
  reader?: Reader;
  /** In a worktree: the files that are there for commands alone, named from `projectDir`. */
  withheld?: ReadonlySet<string>;
  /** The folder that `../NAME/` means: in a list, that of this item's copy of the agent. */
  agentNamed?(name: string, file?: string): string;
  /** Whether an artifact folder is closed to this op, as another attempt's is. */
  hides?(folder: string): boolean;
  /** For an attempt: where the work of the others is, which its commands should not see. */
  rivals?(): Promise<Pick<Bounds, "hidden" | "shown">>;
  /** Told when a result ends in a remark of the tool's own: how long that is, and whether another page follows. */
  onRemark?(remark: { length: number; hasMore: boolean }): void;
  /** Told when the call ran a command, and that failed. */
  onCommandFailed?(): void;
  /** Told of each image that goes with the result. */
  onImage?(image: Image): void;
  /** In a worktree: resolves to why a change to this project file would not reach the result, if it would not. */
  whyNotSaved?(name: string): Promise<string | undefined>;
}

/** `data`, then what the tool has to say about it. */
export function withRemark({ onRemark }: ToolContext, data: string, remark: string, hasMore = false): string {
  onRemark?.({ length: remark.length, hasMore });
  return data + remark;
}

/** A refusal or failure. The model gets `error: ` and the message, which says what to do instead. */
export class ToolError extends Error {
  override readonly name = "ToolError";
}
