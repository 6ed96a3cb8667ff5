import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { cancelRun } from "../../../src/index.js";
import { useCli } from "../../support/cli.js";
import { project } from "../../support/project.js";

const covey = useCli();

test("a client that gives up after 25 s still gets the id of a run that never ends", async () => {
  const { cwd, env } = await project(({ closed }) => closed.then(() => ""));
  const client = new Client({ name: "test", version: "1" });
  const args = [covey.main(), "mcp", "--model", "compat/test"];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd, env }));
  onTestFinished(async () => void (await Promise.all([client.close(), cancelRun("last", { cwd })])));
  const spawn = { name: "swarm_spawn", arguments: { goals: ["Wait."], wait_seconds: 600 } };
  const { content } = (await client.callTool(spawn, { timeout: 25_000 })) as any;
  expect(JSON.parse(content[0].text)).toMatchObject({ status: "running", run_id: expect.any(String) });
});
