/** How large a request is, without a tokeniser: a bound for the budget, and an estimate for the context. */

import type { Model, ModelRequest, ToolSpec } from "../models/model.js";
import { hashOf } from "../store/artifacts.js";
import type { Attached } from "./images.js";
import type { Memory } from "./memory.js";

/** Prose has about 4 bytes a token, and code fewer. */
export const BYTES_PER_TOKEN = 3;

/** What a provider's chat template may add: once, and around each tool. */
const TEMPLATE_TOKENS = 256;
const TOOL_TOKENS = 32;

export type Prompt = Pick<ModelRequest, "system" | "messages" | "tools"> & { images?: Attached };

export interface Size {
  bytes: number;
  /** A hash of the system prompt and the tools. */
  head: string;
  /** No token is shorter than a byte, so the request cannot be billed for more than this. */
  atMost: number;
  likely: number;
  /** What the start of it has been billed for, in an earlier request. */
  billed: number;
}

/** What was `measured` counts as the provider counted it; only what has been added since goes by its bytes. */
export function sizeOf(prompt: Prompt, model: Model, measured?: Memory["measured"]): Size {
  const { tokens = 0, chars = 0, dropped = false } = prompt.images ?? {};
  const tools = prompt.tools.map(jsonOf).join();
  // An image counts as a byte for each token that it can be billed for.
  const bytes = bytesOf(prompt) + Buffer.byteLength(tools) - chars + tokens;
  const head = hashOf(prompt.system + tools).slice(0, 12);
  const holds = measured?.model === model.spec && (measured.head ?? head) === head && measured.bytes <= bytes;
  const known = holds && !dropped ? measured : { bytes: 0, input: 0, tokens: 0 };
  const added = bytes - known.bytes;
  return {
    bytes,
    head,
    atMost: known.tokens + added + TEMPLATE_TOKENS + (known.tokens > 0 ? 0 : TOOL_TOKENS * prompt.tools.length),
    likely: known.tokens + Math.ceil(added / BYTES_PER_TOKEN),
    billed: known.input,
  };
}

/** Tools are most of a short request, and the same in each, so they are written out once. */
const toolJson = new WeakMap<ToolSpec, string>();

function jsonOf(tool: ToolSpec): string {
  const json = toolJson.get(tool) ?? JSON.stringify(tool);
  toolJson.set(tool, json);
  return json;
}

/** The length of the prompt as JSON, but for its tools. */
function bytesOf({ system, messages }: Prompt): number {
  return Buffer.byteLength(JSON.stringify({ system, messages, tools: [] }));
}

export function outputLimit({ context, maxOutput }: Model): number {
  return Math.min(maxOutput, Math.ceil(context / 2));
}

export function inputLimit(model: Model): number {
  return model.context - outputLimit(model);
}
