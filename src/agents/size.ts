/** How large a request is, without a tokeniser: a bound for the budget, and an estimate for the context. */
import type { Model, ModelRequest } from "../models/model.js";
import type { Memory } from "./memory.js";

/** Prose has about 4 bytes a token, and code fewer. */
export const BYTES_PER_TOKEN = 3;

/** What a provider's chat template may add. */
const TEMPLATE_TOKENS = 256;

export type Prompt = Pick<ModelRequest, "system" | "messages" | "tools">;

export interface Size {
  bytes: number;
  /** No token is shorter than a byte, so the request cannot be billed for more than this. */
  atMost: number;
  likely: number;
}

/** What was `measured` counts as the provider counted it; only what has been added since goes by its bytes. */
export function sizeOf(prompt: Prompt, model: Model, measured?: Memory["measured"]): Size {
  const bytes = Buffer.byteLength(JSON.stringify(prompt));
  const known = measured?.model === model.spec && measured.bytes <= bytes ? measured : { bytes: 0, tokens: 0 };
  const added = bytes - known.bytes;
  return {
    bytes,
    atMost: known.tokens + added + TEMPLATE_TOKENS,
    likely: known.tokens + Math.ceil(added / BYTES_PER_TOKEN),
  };
}

export function outputLimit({ context, maxOutput }: Model): number {
  return Math.min(maxOutput, Math.ceil(context / 2));
}

export function inputLimit(model: Model): number {
  return model.context - outputLimit(model);
}
