import * as z from "zod";
import type { CommandOptions, CommandResult } from "../workspace/command.js";
import { refusing } from "./places.js";
import { type Tool, withRemark } from "./tool.js";

export function runCheckTool(
  command: string,
  runCheck: (command: string, options: CommandOptions) => Promise<CommandResult>,
): Tool {
  return {
    name: "run_check",
    description: "Run the check that the work must pass, on the project as it is now.",
    input: z.object({}),
    access: "edit",
    effect: "write",
    run: (_, context) =>
      refusing("the check", async () => {
        const { runId, opId, projectDir: cwd, env, signal, onCommandFailed } = context;
        const { output, exitCode } = await runCheck(command, { cwd, env, owner: { runId, opId }, signal });
        if (exitCode !== 0) onCommandFailed?.();
        const verdict =
          exitCode === 0 ? "passed" : exitCode === undefined ? "was killed" : `failed: exit code ${exitCode}`;
        return withRemark(context, `$ ${command}\n${output.trimEnd()}`, `\n[The check ${verdict}.]`);
      }),
  };
}
