/** The protocol's published reference server, as covey's agents meet it. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { runPlan } from "../../../src/index.js";
import { tempDir } from "../../support/files.js";
import { call, planOf, project } from "../../support/project.js";
import { inOrder, processesOf, setUp } from "../coding/setup.js";

const everything = { command: join(import.meta.dirname, "node_modules/.bin/mcp-server-everything"), args: ["stdio"] };
const configFile = () => join(tempDir({ "m.json": JSON.stringify({ mcpServers: { everything } }) }), "m.json");

test.each(["read", "edit"] as const)("an API agent with %s access", async (access) => {
  const replies = [call("mcp__everything__get-sum", { a: 19, b: 23 }), call("mcp__everything__get-sum", {}), "Done."];
  const { options, server } = await project(({ turn }) => replies[turn]);
  const result = await runPlan(planOf({ a: {} }), { ...options, access, inPlace: true, mcpConfig: configFile() });
  expect(result.status).toBe("ok");
  const [first, second, third] = server.requests;
  expect(first.tools.includes("mcp__everything__toggle-simulated-logging")).toBe(access === "edit");
  expect(second.last).toContain("42");
  expect(third.last).toMatch(/^error: /);
  expect(processesOf(result.run_id)).toEqual([]);
});

test("Claude Code as a worker", async () => {
  const script = inOrder({ covey: "mcp__everything__get-sum", args: { a: 19, b: 23 } }, { say: "Done." });
  const { cwd, env, requests } = await setUp(["claude"], script);
  const result = await runPlan(planOf({ a: {} }), { cwd, env, model: "claude-code/opus-4-7", mcpConfig: configFile() });
  expect(result.status).toBe("ok");
  expect(requests[1].last).toContain("19 and 23 is 42");
});
