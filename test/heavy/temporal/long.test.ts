import { Client, Connection } from "@temporalio/client";
import { expect, onTestFinished, test } from "vitest";
import { runPlan } from "../../../src/index.js";
import { useCli } from "../../support/cli.js";
import { artifact, planOf } from "../../support/project.js";
import { cluster } from "./cluster.js";

const covey = useCli();

async function executionsOf(runId: string, address: string) {
  const connection = await Connection.connect({ address });
  onTestFinished(() => connection.close());
  const all = [];
  const query = `WorkflowId = "covey-${runId}"`;
  for await (const execution of new Client({ connection }).workflow.list({ query })) all.push(execution);
  return all;
}

test("a plan of 5,000 ops finishes on two workers, with one call an op", { timeout: 1_200_000 }, async () => {
  const { server, options, addWorker, temporal } = await cluster(covey, ({ op }) => `Result of ${op}.`);
  await Promise.all([1, 2].map(() => addWorker(["--concurrency", "32"])));
  // 100 chains of 50.
  const ops = Array.from({ length: 5000 }, (_, n) => [`op${n}`, { depends_on: n < 100 ? [] : [`op${n - 100}`] }]);

  const result = await runPlan(planOf(Object.fromEntries(ops)), { ...options, concurrency: 100, maxAgents: 5000 });

  expect(result).toMatchObject({ status: "ok", usage: { steps: 5000 } });
  expect(result.usage.assumed_steps).toBeUndefined();
  expect(server.requests.map(({ op }) => op).sort()).toEqual(ops.map(([id]) => id).sort());
  expect(server.requests.find(({ op }) => op === "op4999")?.text).toContain("Result of op4899.");
  expect(artifact(result, "op4999/op4999.reply.md")).toBe("Result of op4999.");
  const executions = await executionsOf(result.run_id, temporal);
  expect(executions.length).toBeGreaterThan(2);
  // Temporal warns from 10,240 events.
  expect(Math.max(...executions.map(({ historyLength }) => historyLength))).toBeLessThan(10_240);
});
