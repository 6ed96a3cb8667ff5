/** The tools that follow, steer and read a run. */

import type { McpServer, ServerContext } from "@modelcontextprotocol/server";
import * as z from "zod";
import { CoveyError, readRunArtifact, reportRun, showChanges } from "../index.js";
import { Call } from "./call.js";
import { presentChanges } from "./changes.js";
import type { Limits } from "./limits.js";
import { cutAt, MOST_CHARS } from "./present.js";
import { LOOKS, reply, run_id, WAITS, wait_seconds } from "./tool.js";

const offset = z.int().min(0).optional().describe("The character to start at.");

export function addRunTools(server: McpServer, limits: Limits): void {
  const call = ({ mcpReq }: ServerContext, seconds?: number) => new Call(limits, mcpReq.signal, seconds);

  server.registerTool(
    "run_wait",
    {
      description: `Wait for a run. ${WAITS}`,
      inputSchema: z.looseObject({ run_id, wait_seconds }),
      annotations: LOOKS,
    },
    ({ run_id, wait_seconds, ...rest }, request) => reply(() => call(request, wait_seconds).wait(run_id), rest),
  );

  server.registerTool(
    "run_status",
    { description: "A run as it stands now.", inputSchema: z.looseObject({ run_id }), annotations: LOOKS },
    ({ run_id, ...rest }, request) => reply(() => call(request).status(run_id), rest),
  );

  server.registerTool(
    "run_answer",
    {
      description: `Answer one of a run's open questions, and let it go on. ${WAITS}`,
      inputSchema: z.strictObject({ run_id, question_id: z.string(), answer: z.string(), wait_seconds }),
      annotations: { destructiveHint: limits.settings.access !== "read" },
    },
    ({ run_id, question_id, answer, wait_seconds }, request) =>
      reply(() => call(request, wait_seconds).answer(run_id, question_id, answer)),
  );

  server.registerTool(
    "run_tell",
    {
      description:
        "Correct or steer a run's agents: each gets the message once, before its next step. It answers no question. " +
        "A stopped run keeps it until it is resumed.",
      inputSchema: z.strictObject({
        run_id,
        text: z.string(),
        op_id: z.string().optional().describe("Only this op, or those in this group. By default, every unfinished op."),
      }),
      annotations: { destructiveHint: limits.settings.access !== "read" },
    },
    ({ run_id, text, op_id }, request) => reply(() => call(request).tell(run_id, text, op_id)),
  );

  server.registerTool(
    "run_cancel",
    {
      description: "Stop a run and all that it started. Finished work is kept, and the user can resume it.",
      inputSchema: z.looseObject({ run_id }),
      annotations: { destructiveHint: false, idempotentHint: true, openWorldHint: false },
    },
    ({ run_id, ...rest }, request) => reply(() => call(request).cancel(run_id), rest),
  );

  server.registerTool(
    "artifact_read",
    {
      description: "Read a file that a run's agent produced.",
      inputSchema: z.looseObject({
        run_id,
        path: z.string().describe("As in an op's `artifacts`: AGENT/FILE."),
        offset,
      }),
      annotations: LOOKS,
    },
    ({ run_id, path, offset = 0, ...rest }) =>
      reply(async () => {
        // A report names its files as an agent would read them.
        const text = await readRunArtifact(run_id, path.replace(/^\.\.\//, ""), { cwd: limits.options.cwd });
        return pageOf(text, offset, path);
      }, rest),
  );

  const project = { cwd: limits.options.cwd, temporal: limits.options.temporal };
  server.registerTool(
    "run_diff",
    {
      description: "What a run has changed in the project, or its work in progress, as a patch.",
      inputSchema: z.looseObject({
        run_id,
        op_id: z.string().optional().describe("Only what this op changed."),
        stat: z.boolean().optional().describe("A line for each file, and no patch."),
        offset,
      }),
      annotations: LOOKS,
    },
    ({ run_id, op_id: op, stat, offset = 0, ...rest }) =>
      reply(async () => {
        const changes = await showChanges(run_id, { ...project, op, patch: stat ? undefined : "for-agents" });
        return pageOf(presentChanges(changes), offset, "The diff");
      }, rest),
  );

  server.registerTool(
    "run_report",
    {
      description: "A run as Markdown for a pull request, or its findings as SARIF.",
      inputSchema: z.looseObject({ run_id, format: z.enum(["markdown", "sarif"]).optional(), offset }),
      annotations: LOOKS,
    },
    ({ run_id, format, offset = 0, ...rest }) =>
      reply(async () => pageOf(await reportRun(run_id, { ...project, format }), offset, "The report"), rest),
  );
}

function pageOf(text: string, offset: number, name: string): string {
  if (offset > text.length) throw new CoveyError(`${name} has only ${text.length} characters.`);
  const end = cutAt(text, offset + MOST_CHARS);
  return text.slice(offset, end) + (end < text.length ? `\n[There is more. Read on with offset ${end}.]` : "");
}
