/** What is refused, or sent, before any Temporal server takes part. */
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer, type IncomingHttpHeaders } from "node:http2";
import { type AddressInfo, createServer as createTcpServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { agent, flow, listRuns, redoRun, removeRun, resume, runPlan, showRun, swarm } from "../../src/index.js";
import { useCli } from "../support/cli.js";
import { writeFiles } from "../support/files.js";
import { call, planOf, project } from "../support/project.js";

const covey = useCli();
const KEY = "temporal-key-0123456789";
const UNAUTHENTICATED = "16";

/** A gRPC server that turns every call away, and repeats the credentials that came with it. */
async function doorman() {
  const calls: IncomingHttpHeaders[] = [];
  const server = createServer().listen(0, "127.0.0.1");
  server.on("session", (session) => onEnd.push(() => session.destroy()));
  server.on("stream", (stream, headers) => {
    calls.push(headers);
    const refusal = { "grpc-status": UNAUTHENTICATED, "grpc-message": `Refused ${headers.authorization ?? "nobody"}` };
    stream.on("error", () => {});
    stream.respond({ ":status": 200, "content-type": "application/grpc", ...refusal }, { endStream: true });
  });
  const onEnd = [() => void server.close()];
  onTestFinished(() => {
    for (const end of onEnd) end();
  });
  await once(server, "listening");
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, calls };
}

const runsIn = (cwd: string) => {
  const dir = join(cwd, ".covey/runs");
  return existsSync(dir) ? readdirSync(dir).filter((name) => name !== ".gitignore") : [];
};

test("bad options are refused before the cluster is called, and leave nothing", async () => {
  const { address, calls } = await doorman();
  const { options, cwd, server } = await project(() => "done");
  const refusals: [object, string][] = [
    [{ temporal: `http://${address}` }, "--temporal takes HOST:PORT"],
    [{ temporal: "" }, "--temporal takes HOST:PORT"],
    [{ temporal: "7233" }, "--temporal takes HOST:PORT"],
    [{ temporal: "127.0.0.1:70000" }, "--temporal takes HOST:PORT"],
    [{ temporal: undefined, storage: "shared" }, "--storage is for runs on Temporal. Add --temporal."],
    [{ storage: "gs://bucket/runs" }, "--storage takes a folder or s3://BUCKET/PREFIX"],
    [{ storage: " " }, "--storage is empty"],
    [{ local: true }, "--local contradicts --temporal"],
    [{ inPlace: true }, "On Temporal, --in-place"],
    [{ mcpConfig: "mcp.json" }, "Pass it to covey worker"],
    [{ tools: { ping: { description: "Ping", execute: () => "pong" } } }, "tools cannot travel"],
    [{ concurrency: 1001 }, "--concurrency is at most 1000"],
    [{ maxSteps: 500_001 }, "at most 500,000 steps"],
  ];
  for (const [more, message] of refusals) {
    await expect(agent("Go", { ...options, temporal: address, ...more })).rejects.toThrow(message);
  }
  const goals = Array.from({ length: 20_001 }, (_, n) => `goal ${n}`);
  await expect(swarm(goals, { ...options, temporal: address })).rejects.toThrow("at most 20,000 ops");
  expect([calls, server.requests, runsIn(cwd)]).toEqual([[], [], []]);
});

test("a port with no Temporal on it is named, with what to do, and leaves nothing", async () => {
  const holder = createTcpServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void holder.close());
  await once(holder, "listening");
  const address = `127.0.0.1:${(holder.address() as AddressInfo).port}`;
  const place = await project(() => "done");
  const { code, stderr } = await covey(["agent", "Go", "--temporal", address], place);
  expect(code).toBe(2);
  expect(stderr).toMatch(
    /^error: Cannot use Temporal at 127\.0\.0\.1:\d+ .*it does not answer\.\n.*temporal server start-dev\n$/,
  );
  expect(runsIn(place.cwd)).toEqual([]);
});

test("a project's config cannot send a run to a cluster, and the user's can", async () => {
  const { address, calls } = await doorman();
  const config = `temporal: ${address}\nstorage: elsewhere\n`;
  const place = await project(() => "done", { ".covey/config.yaml": config });
  const { code, stderr } = await covey(["agent", "Go", "--model", "compat/test"], place);
  expect([code, calls]).toEqual([0, []]);
  expect(stderr).toMatch(/warning: .*temporal.*Pass --temporal.*\nwarning: .*storage.*Pass --storage/);
  await expect(resume("last", { ...place.options, temporal: address })).rejects.toThrow("began on this machine");

  writeFiles(place.env.HOME, { ".config/covey/config.yaml": config });
  await expect(agent("Go", place.options)).rejects.toThrow(`Cannot use Temporal at ${address}`);
});

test("--local overrides a cluster that the config or the environment names, for each way to start a run", async () => {
  const { address, calls } = await doorman();
  const place = await project(({ op }) => (op === "_plan" ? call("submit_plan", planOf({ a: {} })) : "done"));
  writeFiles(place.env.HOME, { ".config/covey/config.yaml": `temporal: ${address}\nstorage: elsewhere\n` });
  const options = { ...place.options, local: true, env: { ...place.env, COVEY_TEMPORAL: address } };
  const results = [
    (await covey(["agent", "Go", "--local", "--json", "--model", "compat/test"], place)).json,
    await swarm(["Go"], options),
    await flow("Go", options),
    await runPlan(planOf({ a: {} }), options),
    await redoRun("last", { ...options, op: "a" }),
    await resume("last", options),
  ];
  expect(results.map(({ status, temporal }) => [status, temporal])).toEqual(results.map(() => ["ok", undefined]));
  expect(calls).toEqual([]);
});

test("the API key goes as a bearer token, never in the clear unless TLS is turned off, and is not shown", async () => {
  const { address, calls } = await doorman();
  const { options, cwd } = await project(() => "done");
  const start = (more: object) =>
    agent("Go", { ...options, temporal: address, env: { ...options.env, TEMPORAL_API_KEY: KEY, ...more } });

  await expect(start({})).rejects.toThrow("Cannot use Temporal");
  expect(calls).toEqual([]);
  await expect(start({ TEMPORAL_TLS: "false" })).rejects.toThrow("Refused Bearer [TEMPORAL_API_KEY]");
  expect(new Set(calls.map(({ authorization }) => authorization))).toEqual(new Set([`Bearer ${KEY}`]));
  expect(runsIn(cwd)).toEqual([]);
});

/** A run's folder, as it might come with a cloned project, that says that it is running at `address`. */
async function linkedTo(address: string) {
  const { options, cwd } = await project(() => "done");
  const dir = join((await agent("Go", options)).artifact_root, "..");
  const link = { address, namespace: "default", taskQueue: "covey", storage: join(cwd, "storage") };
  const held = { segments: 1, end: { bytes: 0, lines: 0, crc: 0 }, since: 0, whole: false };
  writeFiles(dir, { "temporal.json": JSON.stringify({ ...link, ...held }) });
  return { dir, cwd, env: { ...options.env, TEMPORAL_API_KEY: KEY, TEMPORAL_TLS: "false" } };
}

test("an address that only a run's folder names gets no API key", async () => {
  const { address, calls } = await doorman();
  const { cwd, env } = await linkedTo(address);
  const advice = `set TEMPORAL_ADDRESS=${address}`;
  await expect(showRun("last", { cwd, env })).rejects.toThrow(advice);
  await expect(resume("last", { cwd, env })).rejects.toThrow(advice);
  expect((await listRuns({ cwd, env })).warnings).toEqual([expect.stringMatching(`^Run \\d.*\n.*${advice}`)]);
  expect(calls.length).toBeGreaterThanOrEqual(3);
  expect(JSON.stringify(calls)).not.toContain(KEY);

  for (const named of [{ env: { ...env, TEMPORAL_ADDRESS: address } }, { env, temporal: address }]) {
    await expect(showRun("last", { cwd, ...named })).rejects.toThrow("Refused Bearer [TEMPORAL_API_KEY]");
  }
});

test("a run stays on its cluster, and is not deleted while that cannot say whether it runs", async () => {
  const [own, other] = [await doorman(), await doorman()];
  const { dir, cwd, env } = await linkedTo(own.address);
  await expect(resume("last", { cwd, env, temporal: other.address })).rejects.toThrow(`stays on ${own.address}`);
  await expect(resume("last", { cwd, env, storage: "other" })).rejects.toThrow(`stays on ${own.address}`);
  await expect(resume("last", { cwd, env, local: true })).rejects.toThrow("Leave out --local");
  await expect(removeRun("last", { cwd, env })).rejects.toThrow(`If that is gone for good, delete ${dir}`);
  expect([other.calls, existsSync(dir)]).toEqual([[], true]);
});

test("the transcripts of a local run that was shown a secret file stay off shared storage", async () => {
  const { address: temporal, calls } = await doorman();
  const { options } = await project(() => "done", { ".env": "KEY=1\n" });
  const plan = planOf({ a: {} });
  const { run_id: run } = await runPlan(plan, { ...options, contextPaths: [".env"] });
  const there = { ...options, temporal };
  const refusal = "had secret files as context (_context/.env)";
  await expect(runPlan(plan, { ...there, reuse: run })).rejects.toThrow(refusal);
  await expect(redoRun(run, { ...there, op: "a" })).rejects.toThrow(refusal);
  await expect(agent("More", { ...there, from: { run, agent: "a" } })).rejects.toThrow(refusal);
  expect(calls).toEqual([]);
});
