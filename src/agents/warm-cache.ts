/**
 * A provider's cache holds a prefix only once a reply to it has begun. So of the requests that share a long one,
 * the first goes alone, and the rest wait until it is answered and then read the cache.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "../models/model.js";
import { sharedParts } from "../models/prompt.js";
import { hashOf } from "../store/artifacts.js";
import type { Prompt } from "./size.js";

/** Providers cache nothing under 1,024 tokens, and a little more than that is not worth a wait. */
const LEAST_SHARED_CHARS = 8000;
/** How long providers keep a prefix after its last use. */
const KEPT_MS = 5 * 60_000;
const LONGEST_WAIT_MS = 10_000;

export class CacheWarmer {
  private readonly prefixes = new Map<string, { warm: Promise<void>; usedAt: number }>();

  /**
   * Resolves when the request may go. If it is the first with one of its prefixes, that is to the function to call once
   * it is answered or has failed.
   */
  async turn(model: Model, prompt: Prompt, signal: AbortSignal): Promise<(() => void) | undefined> {
    const keys = longPrefixes(model, prompt);
    // Where nothing is billed, nothing is saved.
    if (keys.length === 0 || model.rates(1)?.input === 0) return undefined;

    let warmed = () => {};
    const warm = new Promise<void>((resolve) => {
      warmed = resolve;
    });
    const usedAt = Date.now();
    let longestKnown: Promise<void> | undefined;
    let first = false;
    for (const key of keys) {
      const known = this.prefixes.get(key);
      if (known && usedAt - known.usedAt < KEPT_MS) {
        known.usedAt = usedAt;
        longestKnown = known.warm;
      } else {
        this.prefixes.set(key, { warm, usedAt });
        first = true;
      }
    }
    if (longestKnown) await atMost(longestKnown, signal);
    return first ? warmed : undefined;
  }
}

/** A key for each prefix that ends at a breakpoint and adds enough to the last such prefix, shortest first. */
function longPrefixes({ spec }: Model, { system, tools, messages }: Prompt): string[] {
  const keys: string[] = [];
  let added: string[] = [];
  for (const text of [system, ...sharedParts(messages).map((part) => (part.type === "text" ? part.text : ""))]) {
    added.push(text);
    if (added.reduce((sum, { length }) => sum + length, 0) < LEAST_SHARED_CHARS) continue;
    keys.push(hashOf(JSON.stringify([keys.at(-1) ?? [spec, tools], added])));
    added = [];
  }
  return keys;
}

async function atMost(warm: Promise<void>, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  const patience = sleep(LONGEST_WAIT_MS, undefined, { signal: AbortSignal.any([signal, over.signal]) });
  await Promise.race([warm, Promise.allSettled([patience])]);
  over.abort();
}
