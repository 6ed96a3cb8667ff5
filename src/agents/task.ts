import type { Op, RunState } from "../engine/state.js";
import type { AgentTool } from "../tools/agent-tool.js";
import type { ToolContext } from "../tools/tool.js";
import type { Assignment } from "./executor.js";
import type { OpChanges } from "./proof.js";
import type { Role } from "./roles/role.js";

/** The part of an assignment that depends on the op's kind. */
export interface Task extends Pick<Assignment, "planning" | "takenIds" | "describeValue"> {
  /** The end of its brief. */
  text: string;
  /** The paths of more artifacts to show it. */
  inputs?: string[];
  /** Stretches of `text` that the agent may hold already. */
  passages?: string[];
  /** What `text` quotes from the ends of other ops' replies, which its inputs then leave out. */
  quoted?: string[];
  /** A section before that, which gives way to fit about `room` bytes. */
  background?(room: number): string;
  /** Tools that only this kind has. With the closing one, it submits the value that its spec `returns`. */
  tools?: AgentTool[];
  closingTool?: AgentTool;
}

export interface TaskSource {
  state: RunState;
  op: Op;
  /** With its placeholders filled. */
  instruction: string;
  context: ToolContext;
  changes?: OpChanges;
  roles: ReadonlyMap<string, Role>;
  /** The models that a planner may choose from, the default first. */
  usableModels(): string[];
}
