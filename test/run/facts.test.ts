import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { factsOf } from "../../src/agents/facts.js";
import { Memory } from "../../src/agents/memory.js";
import { flow } from "../../src/index.js";
import type { OpFacts } from "../../src/models/model.js";
import { tempDir } from "../support/files.js";
import { cleanEnv } from "../support/project.js";

const seen = vi.hoisted(() => new Map<string, OpFacts | undefined>());

// The embedded model is the one that asks for facts. Here a script takes its place, and notes each op's last.
vi.mock("../../src/models/local/open.js", async () => {
  const { scriptedModel } = await import("../../src/models/script.js");
  const read = (path: string, more = {}) => ({ tool: "read_file", input: { path, ...more } });
  const plan = {
    agents: [{ id: "a", role: "explorer" }],
    operations: [{ id: "look", agent_id: "a", instruction: "Look at log.txt." }],
  };
  const model = scriptedModel({
    _plan: { calls: [{ tool: "submit_plan", input: plan }] },
    look: [
      {
        calls: [
          read("log.txt"),
          read("log.txt", { limit: 1 }),
          read("log.txt", { offset: 2 }),
          read("none.txt"),
          { tool: "list_files", input: { glob: "*.none" } },
        ],
      },
      "Done.",
    ],
  });
  const call: typeof model.call = (request) => {
    seen.set(request.opId, request.facts?.());
    return model.call(request);
  };
  return { openLocalModel: async () => ({ ...model, call }) };
});

test("a steered model is given the goal, the roles, what was shown and how each call went, as data", async () => {
  const cwd = tempDir({ "log.txt": "error: one\ntwo\n", "long.txt": "long\n".repeat(200_000) });
  const options = { cwd, env: cleanEnv(), model: "local", contextPaths: ["log.txt", "long.txt"] };
  expect(await flow("Read the log", options)).toMatchObject({ status: "ok" });

  const { owed, planning } = seen.get("_plan")!;
  expect([owed.tool, planning?.goal, planning?.roles[0].name]).toEqual(["submit_plan", "Read the log", "generalist"]);
  expect(seen.get("look")).toMatchObject({
    role: "explorer",
    planning: undefined,
    shown: ["../_context/log.txt"],
    calls: [
      { tool: "read_file", input: { path: "log.txt" }, text: "error: one\ntwo\n", failed: false, hasMore: false },
      { text: "error: one\n", failed: false, hasMore: true },
      { text: "two\n", failed: false, hasMore: false },
      { failed: true },
      { tool: "list_files", text: "", failed: false },
    ],
  });
});

test("its task has each of the user's messages once, from any attempt, and not what its check said", async () => {
  const memory = new Memory(join(tempDir(), "agent.jsonl"));
  memory.record({ type: "brief", op: "fix", attempt: 1, parts: ["Fix it."], shown: [], stamps: {} });
  memory.tell("news", "Leave a.js alone.", { fromUser: true });
  memory.tell("check", "The check failed.");
  memory.record({ type: "retry", attempt: 2, text: "" });
  memory.tell("news", "Try b.js.", { fromUser: true });
  await memory.sync();
  memory.close();
  expect(factsOf({} as any, memory, { files: [] }).task).toBe("Fix it.\n\nLeave a.js alone.\n\nTry b.js.");
});
