/** What the server's tools share: their common arguments, and the form of a reply. */

import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import { failureOf, messageOf } from "../front-end/helpers.js";
import { MOST_SECONDS } from "./call.js";

export const run_id = z.string().describe("The run's id.");
export const wait_seconds = z
  .number()
  .min(0)
  .optional()
  .describe(`How long to wait for the run to stop. At most, and by default, ${MOST_SECONDS}.`);

export const LOOKS = { readOnlyHint: true, openWorldHint: false };
export const WAITS = `Returns the run when it stops or asks a question, or after ${MOST_SECONDS} s with status "running" for run_wait.`;

/** `unknown` holds the arguments that the tool does not take. */
export async function reply(
  work: () => Promise<string | (object & { warnings?: string[] })>,
  unknown = {},
): Promise<CallToolResult> {
  try {
    const result = await work();
    const ignored = Object.keys(unknown).map((name) => `This tool has no argument "${name}", so it was ignored.`);
    if (typeof result === "string") return { content: [result, ...ignored].map((text) => ({ type: "text", text })) };
    const warnings = ignored.length > 0 ? [...(result.warnings ?? []), ...ignored] : result.warnings;
    return { content: [{ type: "text", text: JSON.stringify({ ...result, warnings }) }] };
  } catch (error) {
    const structuredContent = { error: { code: failureOf(error).code, message: messageOf(error) } };
    return { content: [{ type: "text", text: `error: ${messageOf(error)}` }], structuredContent, isError: true };
  }
}
