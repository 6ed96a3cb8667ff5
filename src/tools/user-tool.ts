import * as z from "zod";
import { CoveyError, messageOf } from "../common/errors.js";
import type { AgentTool } from "./agent-tool.js";
import { STANDARD_TOOLS } from "./standard.js";
import { ToolError } from "./tool.js";

/** A tool of your own, which agents get at any access unless their role lists its tools without it. */
export interface UserTool<Input = unknown> {
  description: string;
  /** A Zod 4 object. */
  inputSchema: z.ZodType<Input>;
  /** A result that is not text is sent as JSON. What it throws goes to the model as an error. */
  execute(input: Input, call: { abortSignal: AbortSignal; runId: string; opId: string }): unknown;
  /** It changes nothing, so calls may run side by side, and again after a crash. */
  readOnly?: boolean;
}

const TAKEN = /^(ask_user|add_context|swarm_|submit_|mcp__)/;

export function userTool(name: string, tool: UserTool): AgentTool {
  if (!/^[\w-]{1,64}$/.test(name) || TAKEN.test(name) || STANDARD_TOOLS.some((own) => own.name === name)) {
    throw new CoveyError(
      `A tool cannot be named "${name}". Use up to 64 letters, digits, - and _, and no name of covey's.`,
    );
  }
  if (!(tool.inputSchema instanceof z.ZodObject)) {
    throw new CoveyError(`The inputSchema of the tool "${name}" must be a z.object(…) from Zod 4.`);
  }
  return {
    name,
    description: tool.description,
    input: tool.inputSchema,
    access: "read",
    effect: tool.readOnly ? "read" : "once",
    async run(input, { signal, runId, opId }) {
      try {
        const result = await untilAborted(
          async () => tool.execute(input, { abortSignal: signal, runId, opId }),
          signal,
        );
        return typeof result === "string" ? result : (JSON.stringify(result) ?? "Done.");
      } catch (error) {
        throw new ToolError(`${name} failed: ${messageOf(error)}`, { cause: error });
      }
    },
  };
}

/** A tool that ignores its signal must not keep a run from stopping. */
function untilAborted(work: () => Promise<unknown>, signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(signal.reason);
    signal.addEventListener("abort", giveUp);
    work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", giveUp));
  });
}
