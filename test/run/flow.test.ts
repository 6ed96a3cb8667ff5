import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { flow, resume, showRun } from "../../src/index.js";
import { call, planOf, project, statuses, write } from "../support/project.js";

const plan = planOf(
  {
    survey: { instruction: "List the modules in inventory.md.", outputs: ["inventory.md"] },
    judge: { depends_on: ["survey"], control: true },
  },
  { synthesis: true },
);

test("a goal becomes a plan, a re-plan and a deliverable", async () => {
  const mend = {
    id: "mend",
    agent_id: "survey",
    depends_on: ["judge"],
    instruction: "Add b to inventory.md.",
    outputs: ["inventory.md"],
  };
  const { options, requestsOf } = await project(
    ({ op, results }) => {
      if (op === "_plan") return call("submit_plan", plan);
      if (op === "_plan-2") return call("submit_plan", { agents: [], operations: [mend] });
      if (op === "judge") return call("submit_verdict", { should_continue: true, reason: "b is missing" });
      if (op === "judge-2") return call("submit_verdict", { should_continue: false, reason: "complete" });
      if (op === "_synthesis") return "The modules are a and b.";
      return results.length > 0 ? "Done." : write("inventory.md", op === "mend" ? "a, b" : "only a");
    },
    { "src/a.js": "a" },
  );
  const result = await flow("List the modules", options);

  expect(result).toMatchObject({
    status: "ok",
    result: "The modules are a and b.",
    usage: { steps: 9, cost_usd: null },
  });
  expect(Object.keys(statuses(result))).toEqual([
    "_plan",
    "survey",
    "judge",
    "_plan-2",
    "mend",
    "judge-2",
    "_synthesis",
  ]);
  expect(result.verdicts.map(({ op_id, approved }) => [op_id, approved])).toEqual([
    ["judge", false],
    ["judge-2", true],
  ]);
  expect(requestsOf("_plan")[0].text).toMatch(/src\/a\.js.*- implementer:.*Access: read.*15 agents.*compat\/test/s);
  expect(requestsOf("mend")[0].text).toContain("b is missing");
  expect(requestsOf("judge-2")[0].last).toContain("a, b");
  expect(await showRun("last", options)).toEqual(result);
  expect(readFileSync(join(result.artifact_root, "../plan.yaml"), "utf8")).toContain("id: judge-2");
});

test("a dry run only plans, and a resume runs that plan", async () => {
  const one = planOf({ work: { instruction: "Write notes.md." } });
  const { options, server } = await project(({ op }) => (op === "_plan" ? call("submit_plan", one) : "notes"));
  const planned = await flow("Take notes", { ...options, dryRun: true });
  expect(planned.result).toContain("instruction: Write notes.md.");
  expect(server.requests.map(({ op }) => op)).toEqual(["_plan"]);

  expect(await resume("last", options)).toMatchObject({ status: "ok", result: "notes" });
  expect(server.requests.map(({ op }) => op)).toEqual(["_plan", "work"]);
});
