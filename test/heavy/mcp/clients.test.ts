/** The real clients, set up by the lines in the manual. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { ROOT, useCli } from "../../support/cli.js";
import { startModelServer } from "../../support/model-server.js";
import { setUp } from "../coding/setup.js";

const covey = useCli();
const manual = readFileSync(join(ROOT, "docs/mcp.md"), "utf8");

async function install(client: string, script: Parameters<typeof setUp>[1] = () => ({ say: "" })) {
  const workers = await startModelServer(({ text }) => `Report on ${/apples|pears/.exec(text)}.`);
  const { cwd, env, requests } = await setUp([client], script);
  writeFileSync(join(env.HOME, "bin/covey"), `#!/bin/sh\nexec node "${covey.main()}" "$@"\n`, { mode: 0o755 });
  const all = { ...env, COVEY_BASE_URL: workers.url, COVEY_MODEL: "compat/test" };
  const run = (line: string) => execa("sh", ["-c", line], { cwd, env: all, extendEnv: false, stdin: "ignore" });
  await run(new RegExp(`^${client} mcp add .*`, "m").exec(manual)![0]);
  return { run, requests, workers, home: env.HOME };
}

test("Claude Code spawns a swarm and gets its reports", async () => {
  const spawn = { covey: "swarm_spawn", args: { goals: ["Count apples.", "Count pears."] } };
  const { run, requests, workers } = await install("claude", ({ afterCall }) => (afterCall ? { say: "Seen." } : spawn));
  const { stdout } = await run("claude -p Delegate. --model claude-opus-4-7 --allowedTools mcp__covey");
  expect(stdout).toContain("Seen.");
  expect(requests.at(-1)!.last).toMatch(/"status":"ok".*Report on apples\..*Report on pears\./s);
  expect(workers.requests).toHaveLength(2);
});

test("Codex stores the command with covey's flags", async () => {
  const { run } = await install("codex");
  const { transport } = JSON.parse((await run("codex mcp get covey --json")).stdout);
  expect(transport).toMatchObject({ command: "covey", args: ["mcp", "--max-steps", "200"] });
});

test("Gemini CLI stores the command with covey's flags", async () => {
  const { home } = await install("gemini");
  const { mcpServers } = JSON.parse(readFileSync(join(home, ".gemini/settings.json"), "utf8"));
  expect([mcpServers.covey.command, ...mcpServers.covey.args].join(" ")).toBe("covey mcp --max-steps 200");
});
