/** A conversation is read from the cache, by the vendor's rules as the benchmark has them. */
import { expect, test } from "vitest";
import { lookUpAnthropic } from "../../bench/server/cache.js";
import { runPlan } from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { cleanEnv, planOf } from "../support/project.js";
import { anthropic } from "../support/vendors/anthropic.js";
import { startVendor } from "../support/vendors/vendor.js";

test("each request to Anthropic reads all of the one before, however many calls came between", async () => {
  const searches = (length: number) => ({
    calls: Array.from({ length }, (_, n) => ({ name: "search", args: { pattern: `absent${length}.${n}` } })),
  });
  const replies = [...[1, 9, 10, 25, 2].map(searches), "Done."];
  const server = await startVendor(anthropic(1e6), () => replies.shift());
  const plan = planOf({ a: { instruction: "One more plain fact.\n".repeat(1000) } });
  await runPlan(plan, { cwd: tempDir(), env: cleanEnv(server.env), model: server.spec });
  const cache = new Set();
  const usages = server.accepted.map(({ body }) => {
    const { tokens, entries } = lookUpAnthropic(cache, body);
    for (const entry of entries) cache.add(entry);
    return tokens;
  });
  expect(usages).toHaveLength(6);
  expect(usages.slice(1).map(({ read }) => read)).toEqual(usages.slice(0, -1).map(({ input }) => input));
});
