import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/heavy/mcp/*.test.ts"], testTimeout: 180_000, hookTimeout: 60_000 },
});
