import { expect, test } from "vitest";
import { apply, createState } from "../../src/engine/apply.js";
import { Settings } from "../../src/engine/settings.js";
import { planOf } from "../support/project.js";

test("time in a Temporal queue is not an op's own, so it cannot use up --op-timeout", () => {
  const job = { command: "run" as const, plan: planOf({ a: {} }), depth: 0 };
  const state = createState({ type: "run.created", version: 1, at: 0, id: "r", job, settings: Settings.parse({}) });
  const halted = { type: "op.returned", op: "a", outcome: { kind: "halted" } } as const;
  apply(state, { type: "plan.accepted", at: 0, access: "read", yoloRoles: [], checks: true });

  apply(state, { type: "op.started", at: 0, op: "a" });
  apply(state, { ...halted, at: 60_000 });
  expect(state.ops.get("a")?.attemptMs).toBe(0);

  apply(state, { type: "op.started", at: 60_000, op: "a" });
  apply(state, { type: "op.placed", at: 90_000, op: "a", model: "m", worker: "w" });
  apply(state, { ...halted, at: 90_500 });
  expect(state.ops.get("a")?.attemptMs).toBe(500);
});
