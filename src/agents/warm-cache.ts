/**
 * A provider's cache holds a prefix only once a reply to it has begun. So of the requests that share a long one,
 * the first goes alone, and the rest wait until it is answered and then read the cache.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "../models/model.js";
import { hashOf } from "../store/artifacts.js";
import type { Prompt } from "./size.js";

/** Providers cache nothing under 1,024 tokens, and a little more than that is not worth a wait. */
const LEAST_SHARED_CHARS = 8000;
/** How long providers keep a prefix after its last use. */
const KEPT_MS = 5 * 60_000;
const LONGEST_WAIT_MS = 10_000;

export class CacheWarmer {
  private readonly prefixes = new Map<string, { warm: Promise<void>; usedAt: number }>();

  /** Resolves when the request may go. If it is the first, that is to the function to call once it is answered or has failed. */
  async turn(
    model: Model,
    { system, tools, messages }: Prompt,
    signal: AbortSignal,
  ): Promise<(() => void) | undefined> {
    const [brief] = messages;
    const first = brief?.role === "user" && brief.content.length > 1 ? brief.content[0] : undefined;
    const shared = first?.type === "text" ? first.text : "";
    if (system.length + shared.length < LEAST_SHARED_CHARS) return undefined;
    const rates = model.rates(1);
    // Where nothing is billed, nothing is saved.
    if (rates?.input === 0) return undefined;

    const key = hashOf(JSON.stringify([model.spec, system, tools, shared]));
    const known = this.prefixes.get(key);
    if (known && Date.now() - known.usedAt < KEPT_MS) {
      known.usedAt = Date.now();
      await atMost(known.warm, signal);
      return undefined;
    }
    let warmed = () => {};
    const warm = new Promise<void>((resolve) => {
      warmed = resolve;
    });
    this.prefixes.set(key, { warm, usedAt: Date.now() });
    return warmed;
  }
}

async function atMost(warm: Promise<void>, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  const patience = sleep(LONGEST_WAIT_MS, undefined, { signal: AbortSignal.any([signal, over.signal]) });
  await Promise.race([warm, Promise.allSettled([patience])]);
  over.abort();
}
