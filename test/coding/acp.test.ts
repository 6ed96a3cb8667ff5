/** The worker for coding agents, through a scripted ACP agent in a real process. */

import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { surveyCodingAgents } from "../../src/agents/coding/survey.js";
import { ToolServer } from "../../src/agents/coding/tool-server.js";
import { resume, runPlan } from "../../src/index.js";
import { tempDir, writeFiles } from "../support/files.js";
import { png } from "../support/png.js";
import { artifact, planOf, project } from "../support/project.js";

const one = planOf({ work: {} });
const done = { say: "Done." };

/** `turns` may be made from the project's path. */
async function scripted(turns: object[][] | ((cwd: string) => object[][]), config = {}, more = {}) {
  const { cwd, env, server } = await project(() => "The fallback's answer.");
  const LOG = join(env.HOME, "log");
  const MOVES = JSON.stringify(typeof turns === "function" ? turns(cwd) : turns);
  const args = [join(import.meta.dirname, "acp-agent.mjs")];
  const acp = { scripted: { command: process.execPath, args, env: { LOG, MOVES, ...more } } };
  writeFiles(env.HOME, { ".config/covey/config.yaml": JSON.stringify({ acp, ...config }) });
  const logged = (key: string) =>
    readFileSync(LOG, "utf8")
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line)[key] ?? []);
  return {
    cwd,
    server,
    logged,
    options: { cwd, env: { ...env, ANTHROPIC_API_KEY: "not-its-own" }, model: "acp/scripted" },
  };
}

test("an agent is put in a mode that asks, gets covey's tools and no key, and is counted", async () => {
  const { options, logged } = await scripted([
    [{ covey: "write_artifact", args: { name: "n.md", content: "noted" } }, done],
  ]);
  const result = await runPlan(planOf({ work: { outputs: ["n.md"] } }), { ...options, effort: "max" });
  expect(result).toMatchObject({
    status: "ok",
    usage: { input_tokens: 70, output_tokens: 5, cached_tokens: 20, cost_usd: null },
  });
  expect(artifact(result, "work/n.md")).toBe("noted");
  expect([logged("mode"), logged("effort"), logged("key")]).toEqual([["default"], ["high"], []]);
});

test.each([
  ["read", [true, false, false, false, false, false, false, false, false]],
  ["edit", [true, false, true, false, false, false, false, false, false]],
  ["full", [true, false, true, false, false, false, false, true, true]],
] as const)("permission under %s access", async (access, expected) => {
  const { cwd, options, logged } = await scripted((cwd) => [
    [
      { kind: "read", paths: ["a.txt"] },
      { kind: "read", paths: [".env"] },
      { kind: "edit", paths: [`${cwd}/a.txt`] },
      { kind: "edit", paths: ["a.txt", ".git/config"] },
      { kind: "edit", paths: ["link/a.txt"] },
      { kind: "edit", paths: ["link/../a.txt"] },
      { kind: "edit", paths: [] },
      { kind: "execute", paths: [] },
      { kind: "fetch", paths: [] },
      done,
    ],
  ]);
  symlinkSync(tempDir(), join(cwd, "link"));
  await runPlan(one, { ...options, access });
  expect(logged("allowed")).toEqual(expected);
});

test.each([
  [{}, ["new", "load"], false],
  [{ FORGETS: "1" }, ["new", "new"], true],
])("an answer reaches the agent that asked (%o)", async (more, opened, retold) => {
  const ask = { covey: "ask_user", args: { question: "Which?" } };
  const { options, logged } = await scripted([[ask, ask, { say: "Waiting." }], [done]], {}, more);
  const { questions } = await runPlan(one, options);
  expect(questions).toHaveLength(1);
  expect(logged("result")[1]).toMatch(/^error: this call did not run/);
  expect(await resume("last", { ...options, answers: { [questions[0].id]: "That one." } })).toMatchObject({
    result: "Done.",
  });
  expect(logged("opened")).toEqual(opened);
  expect(logged("prompt")[1]).toContain("That one.");
  expect(logged("prompt")[1].includes("Do work.")).toBe(retold);
});

test("in a worktree, an edit that git would not keep is refused", async () => {
  const { cwd, options, logged } = await scripted([
    [{ kind: "edit", paths: ["lib/a.js"] }, { kind: "edit", paths: ["src/a.js"] }, done],
  ]);
  writeFiles(cwd, { ".gitignore": "lib/\n" });
  execFileSync("git", ["init", "-q"], { cwd, env: options.env });
  await runPlan(one, { ...options, access: "edit" });
  expect(logged("allowed")).toEqual([false, true]);
});

test("what an agent writes in its folder with its own tool is an artifact, also after a resume", async () => {
  const ask = { covey: "ask_user", args: { question: "Which?" } };
  const { options } = await scripted([
    [{ artifact: "work/own.md", content: "mine" }, { artifact: "work/never.md" }, ask, done],
    [done],
  ]);
  const { questions } = await runPlan(one, options);
  const { ops } = await resume("last", { ...options, answers: { [questions[0].id]: "That one." } });
  expect(ops[0].artifacts).toEqual(["work/work.reply.md", "work/own.md"]);
});

test("steps of unknown size are charged their estimate, so a token cap holds", async () => {
  const { options, logged } = await scripted([[...Array(20).fill({ kind: "read", paths: ["a"] }), done]]);
  expect(await runPlan(one, { ...options, maxTokens: 10_000 })).toMatchObject({ status: "paused" });
  expect(logged("allowed").length).toBeLessThan(6);
});

test("a synthesis is given no more than the budget can pay for", async () => {
  const { options, logged } = await scripted([[{ say: "A long line.\n".repeat(5000) }], [done]]);
  const result = await runPlan(planOf({ work: {} }, { synthesis: true }), { ...options, maxTokens: 10_000 });
  expect(result).toMatchObject({ status: "ok", result: "Done." });
  expect(logged("prompt")[1]).toContain(`${result.artifact_root}/work/`);
});

test("a critic has three tries at a verdict", async () => {
  const bad = (reason: number) => ({ covey: "submit_verdict", args: { reason } });
  const { options } = await scripted([[bad(1), bad(2), bad(3), done]]);
  const result = await runPlan(planOf({ judge: { control: true } }), options);
  expect(result).toMatchObject({ status: "failed", ops: [{ error: expect.stringContaining("in 3 tries") }] });
});

test.each([
  [[done, { crash: "out of memory" }], {}, /exited with 0 before it had finished\. out of memory/],
  [[{ covey: "give_up", args: { reason: "no key" } }, done], {}, /gave up: no key/],
  [[{ hang: true }], { idleTimeout: 1 }, /no output for 1 s/],
  [Array(5).fill({ kind: "read", paths: ["a"] }), { opSteps: 2 }, /step limit/],
])("an unfinished turn is a failure (%#)", async (moves, settings, error) => {
  const { options } = await scripted([moves]);
  const result = await runPlan(one, { ...options, ...settings });
  expect(result).toMatchObject({ status: "failed", ops: [{ error: expect.stringMatching(error) }] });
});

test("a usage limit pauses the run, unless there is a fallback", async () => {
  const alone = await scripted([[{ fail: 429 }]]);
  expect(await runPlan(one, alone.options)).toMatchObject({
    status: "paused",
    reason: expect.stringContaining("usage limit"),
  });
  const backed = await scripted([[{ fail: 429 }]], { fallback: "compat/test" });
  expect(await runPlan(one, backed.options)).toMatchObject({ status: "ok", result: "The fallback's answer." });
  expect(backed.server.requests[0].text).toContain("Do work.");
});

test("a prompt too long for any model is given by its ends and its path", async () => {
  const { options, logged } = await scripted([[done]]);
  const instruction = `First. ${"é".repeat(500_000)} Last.`;
  await runPlan(planOf({ work: { instruction } }), options);
  const [prompt] = logged("prompt");
  expect(prompt).toMatch(/First\..* Last\./s);
  expect(prompt.length).toBeLessThan(150_000);
  expect(readFileSync(/whole message in (\S+)\.\]/.exec(prompt)?.[1] ?? "", "utf8").includes(instruction)).toBe(true);
});

test.each([
  [{ model: "claude-code/opus-4-7" }, /"claude", which is not on PATH.*npm install -g @anthropic-ai\/claude-code/],
  [{ model: "claude-cod" }, /Did you mean "claude-code"/],
  [{ model: "acp/scriptd" }, /no ACP agent "scriptd".*Did you mean "scripted"/],
  [{ maxCost: 1 }, /price of acp\/scripted is unknown/],
])("%o is refused before the run", async (settings, message) => {
  const { options } = await scripted([]);
  const env = { ...options.env, PATH: tempDir() };
  await expect(runPlan(one, { ...options, env, ...settings })).rejects.toThrow(message);
});

test("the survey tells an agent that is missing from one that is broken or logged out", async () => {
  const bin = tempDir({
    claude: `#!/bin/sh\necho '{"loggedIn": false}'`,
    codex: "#!/bin/sh\necho no such command >&2",
  });
  for (const name of ["claude", "codex"]) chmodSync(join(bin, name), 0o755);
  expect(await surveyCodingAgents({ PATH: bin, HOME: tempDir() })).toMatchObject([
    { provider: "claude-code", usable: false, detail: expect.stringContaining("claude auth login") },
    { provider: "codex", usable: false, detail: expect.stringContaining("no such command") },
    { provider: "gemini-cli", usable: false, detail: expect.stringContaining("not on PATH") },
  ]);
});

test("the tool server serves a token only until it is revoked", async () => {
  const server = new ToolServer();
  const { url, token, revoke } = await server.admit({ tools: [], call: async () => "" });
  const status = async (token: string) => {
    const accept = "application/json, text/event-stream";
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", accept };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" });
    return (await fetch(url, { method: "POST", headers, body })).status;
  };
  expect([await status(token), await status("other")]).toEqual([200, 403]);
  await revoke();
  expect(await status(token)).toBe(403);
  await server.close();
});

test("an agent is sent the context's images if it takes them, and those of tools", async () => {
  const [given, returned] = [png(4, 4), png(5, 5)].map((image) => image.toString("base64"));
  const toy = { command: process.execPath, args: [join(import.meta.dirname, "../mcp/toy-server.mjs")] };
  const config = { mcp_servers: { toy: { ...toy, env: { PICTURE: returned } } } };
  const seeing = await scripted([[{ covey: "mcp__toy__picture", args: {} }, done]], config, { SEES: "1" });
  const blind = await scripted([[done]]);
  const run = ({ cwd, options }) => {
    writeFiles(cwd, { "a.png": png(4, 4) });
    return runPlan(one, { ...options, contextPaths: ["a.png"] });
  };
  await run(seeing);
  expect(seeing.logged("images")).toEqual(
    [given, returned].map((data) => ({ type: "image", mimeType: "image/png", data })),
  );
  expect((await run(blind)).warnings).toContainEqual(expect.objectContaining({ code: "images" }));
  expect(blind.logged("images")).toEqual([]);
});

test("each item's agent submits a typed result, and a bad one goes back", async () => {
  const submit = (n: unknown) => ({ covey: "submit_result", args: { n } });
  const { options, logged } = await scripted([[submit("many"), submit(2), done]]);
  const plan = planOf({ work: { for_each: ["x"], instruction: "Count {{item}}.", returns: { n: "integer" } } });
  expect(await runPlan(plan, options)).toMatchObject({ status: "ok", value: [{ n: 2 }] });
  expect(JSON.stringify(logged("prompt"))).toContain("Count x.");
});

test("done ends an agent's op, unless it has more calls to make", async () => {
  const write = (name: string, done = false) => ({ covey: "write_artifact", args: { name, content: name, done } });
  const { options, logged } = await scripted([
    [write("a.md", true), write("b.md"), write("c.md", true), { artifact: "work/d.md", content: "d.md" }, done],
    [write("e.md", true), done],
  ]);
  const result = await runPlan(planOf({ work: {}, next: { agent_id: "work", depends_on: ["work"] } }), options);
  expect([result.status, result.result, logged("allowed")]).toEqual(["ok", expect.stringContaining("e.md"), [true]]);
  expect([artifact(result, "work/b.md"), artifact(result, "work/next.reply.md")]).toEqual(["b.md", "e.md"]);
});
