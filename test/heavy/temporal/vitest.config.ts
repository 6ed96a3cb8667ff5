import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/heavy/temporal/*.test.ts"],
    globalSetup: "test/heavy/temporal/setup.ts",
    // A worker that is starved of CPU misses its heartbeats.
    fileParallelism: false,
    testTimeout: 180_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
