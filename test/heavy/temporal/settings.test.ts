/** Temporal's settings, and a cluster that lacks what a run needs. */
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { type AddressInfo, connect, type Socket } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { expect, inject, onTestFinished, test } from "vitest";
import { agent } from "../../../src/index.js";
import { useCli } from "../../support/cli.js";
import { tempDir } from "../../support/files.js";
import { barrier } from "../../support/model-server.js";
import { call } from "../../support/project.js";
import { cluster } from "./cluster.js";
import { program } from "./servers.js";

const covey = useCli();
const temporalCli = (...args: string[]) =>
  execFileSync(program("temporal"), [...args, "--address", inject("temporal")], {
    env: { HOME: tempDir() },
  }).toString();

/** What the process has written to standard error so far. */
function heard({ child }): () => string {
  let said = "";
  child.stderr.on("data", (text) => {
    said += text;
  });
  return () => said;
}

test("a namespace that does not exist is named, and nothing is left behind", async () => {
  const { client, temporal, cwd } = await cluster(covey, () => "done", { env: { TEMPORAL_NAMESPACE: "nowhere" } });
  const { code, stderr } = await client("agent", "Go", "--temporal", temporal);
  expect([code, stderr]).toEqual([2, expect.stringMatching(/\(namespace nowhere\): .*not found/)]);
  expect(readdirSync(join(cwd, ".covey/runs"))).toEqual([".gitignore"]);
});

test("storage that cannot be written is named, and nothing is left behind", async () => {
  const { client, temporal, cwd } = await cluster(covey, () => "done", { files: { taken: "a file" } });
  const { code, stderr } = await client("agent", "Go", "--temporal", temporal, "--storage", "taken");
  expect([code, stderr]).toEqual([2, expect.stringContaining(`Cannot use the storage at ${join(cwd, "taken")}`)]);
  expect(readdirSync(join(cwd, ".covey/runs"))).toEqual([".gitignore"]);
});

test("with no worker, Ctrl-C twice leaves, and cancel says how to end the run", async () => {
  const { client, temporal, env, cwd } = await cluster(covey, () => "done");
  const first = client("agent", "Go", "--temporal", temporal);
  const said = heard(first);
  await expect.poll(said).toContain("No worker");
  first.child.kill("SIGINT");
  await expect.poll(said).toContain("Press Ctrl-C again");
  first.child.kill("SIGINT");
  expect(await first).toMatchObject({ code: 130, stderr: expect.stringContaining("may not have stopped yet") });

  const { code, stderr } = await client("cancel", "last");
  expect([code, stderr]).toEqual([2, expect.stringContaining("no worker has acted")]);
  execFileSync(program("temporal"), /^ {2}temporal (.*)/m.exec(stderr)![1].split(" "), { env });
  expect((await client("rm", "last")).code).toBe(0);
  expect(readdirSync(join(cwd, ".covey/runs"), { recursive: true }).sort()).toEqual([".gitignore", ".storage"]);
});

test("with no worker, an attended run's cancellation still reaches Temporal", async () => {
  const { options } = await cluster(covey, () => "done");
  const controller = new AbortController();
  const run = agent("Go", { ...options, signal: controller.signal, user: { confirm: async () => true } });
  let id = "";
  for await (const event of run.events) {
    if (event.type === "started") id = `covey-${event.run_id}`;
    if (event.type === "notice") break;
  }
  controller.abort();
  await expect.poll(() => temporalCli("workflow", "show", "-w", id)).toContain("WorkflowExecutionSignaled");
  temporalCli("workflow", "terminate", "-w", id);
  expect((await run).status).toBe("interrupted");
});

test("a client outlasts an outage of its line to the cluster, which it reaches over TLS", async () => {
  const [reached, released] = [barrier(), barrier()];
  const { cwd, env, temporal, addWorker } = await cluster(covey, async () => {
    reached.open();
    return released.promise.then(() => "Done.");
  });
  const dir = tempDir();
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=temporal.test";
  execFileSync("openssl", [...request.split(" "), "-addext", "subjectAltName=DNS:temporal.test"], {
    cwd: dir,
    stdio: "ignore",
  });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(dir, name)));
  const sockets = new Set<Socket>();
  let down = false;
  const proxy = createServer({ key, cert, ALPNProtocols: ["h2"] }, (socket) => {
    if (down) return void socket.destroy();
    sockets.add(socket);
    pipeline(socket, connect(Number(temporal.split(":")[1]), "127.0.0.1"), socket, () => {});
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void proxy.close());
  await Promise.all([once(proxy, "listening"), addWorker()]);

  const tls = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(dir, "cert"), TEMPORAL_TLS_SERVER_NAME: "temporal.test" };
  const address = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  // With no --model, the worker's is used.
  const run = covey(["agent", "Go", "--temporal", address], { cwd, env: { ...env, ...tls } });
  const said = heard(run);
  await reached.promise;
  down = true;
  for (const socket of sockets) socket.destroy();
  await expect.poll(said).toContain("it does not answer. Trying again.");
  down = false;
  released.open();
  expect(await run).toMatchObject({ code: 0, stdout: "Done.\n" });
});

test("a worker that reaches other storage than the client's is pointed out", async () => {
  const { client, temporal, addWorker } = await cluster(covey, () => "done");
  await addWorker(["--storage", tempDir()]);
  const run = client("agent", "Go", "--temporal", temporal);
  await expect.poll(heard(run)).toMatch(/Workers keep failing.*check that they reach .*\.storage/);
});

test("a run and its resume wait for a worker, in the namespace and task queue that the variables name", async () => {
  const namespace = `team-${randomUUID()}`;
  temporalCli("operator", "namespace", "create", "--namespace", namespace);
  const env = { TEMPORAL_NAMESPACE: namespace, TEMPORAL_TASK_QUEUE: "night-shift" };
  const place = await cluster(
    covey,
    ({ turn, results }) => (turn === 0 ? call("ask_user", { question: "Which?" }) : results[0]),
    { env },
  );
  const { client, temporal, addWorker } = place;
  // A new namespace takes a moment to reach all of the server's services.
  const queues = ["task-queue", "describe", "--namespace", namespace, "--task-queue", "night-shift"];
  await expect.poll(() => temporalCli(...queues)).toBeTruthy();

  const first = client("agent", "Go", "--model", "compat/test", "--temporal", temporal);
  await expect
    .poll(heard(first))
    .toContain(`No worker is taking work from the task queue night-shift (namespace ${namespace})`);
  const worker = await addWorker();
  expect((await first).code).toBe(3);
  worker.child.kill("SIGTERM");
  await worker.ended;

  // The run's folder knows its namespace and task queue.
  const bare = (...args: string[]) =>
    covey(args, { cwd: place.cwd, env: { HOME: place.env.HOME, PATH: place.env.PATH } });
  const answering = bare("answer", "last", "main-q1", "This one.");
  await expect.poll(heard(answering)).toContain("Resuming run");
  answering.child.kill("SIGTERM");
  expect((await answering).stderr).toContain("goes on, on Temporal");
  const waiting = (await bare("show", "last", "--json")).json;
  expect(waiting).toMatchObject({ status: "running", reason: expect.stringContaining("waits for a worker") });
  const following = bare("resume");
  await expect.poll(heard(following)).toContain("No worker is taking work");
  await addWorker();
  expect(await following).toMatchObject({ code: 0, stdout: "This one.\n" });
  const described = temporalCli("workflow", "describe", "--namespace", namespace, "-w", `covey-${waiting.run_id}`);
  expect(described).toMatch(/TaskQueue +night-shift/);
});
