import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { runCommand } from "../workspace/command.js";
import { withoutPrompts } from "../workspace/unattended.js";
import { refusing } from "./places.js";
import type { Tool } from "./tool.js";

const DEFAULT_SECONDS = 600;

const input = z.object({ command: z.string(), timeout: z.number().positive().optional() });

export const shellTool: Tool<z.infer<typeof input>> = {
  name: "shell",
  description: `Run a command in the project, in a new shell with no input. timeout is in seconds (default ${DEFAULT_SECONDS}). $COVEY_ARTIFACTS is your artifact folder. Write only there, in the project (not .git) and in $TMPDIR. Background processes end with your task.`,
  input,
  access: "full",
  effect: "once",
  run: ({ command, timeout = DEFAULT_SECONDS }, context) =>
    refusing("the shell", async () => {
      const { runId, opId, projectDir, artifactRoot, folder, env, signal, sandbox } = context;
      const artifacts = join(artifactRoot, folder);
      await mkdir(artifacts, { recursive: true });
      const { output, exitCode, timedOut } = await runCommand(command, {
        cwd: projectDir,
        env: { ...withoutPrompts(env), COVEY_ARTIFACTS: artifacts },
        owner: { runId, opId },
        signal,
        timeoutMs: timeout * 1000,
        sandbox: { writable: [projectDir, artifacts], setting: sandbox, ...(await context.rivals?.()) },
      });
      if (exitCode !== 0 || timedOut) context.onCommandFailed?.();
      const ending = exitCode === undefined ? "killed by a signal" : `exit code ${exitCode}`;
      const status = timedOut ? `timed out after ${timeout} s; pass a longer timeout if it needs one` : ending;
      return `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${status}]`;
    }),
};
