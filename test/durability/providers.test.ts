import { expect, test, vi } from "vitest";
import { resume, runPlan, swarm } from "../../src/index.js";
import { barrier, listen, type ServerReply, startModelServer } from "../support/model-server.js";
import { call, planOf, project, statuses } from "../support/project.js";
import { never, range, until } from "./support.js";

// The pacer's own waits stay as they are. This only spares the 16 s that it takes to give up on a server.
vi.mock("../../src/models/pacer.js", async (original) => ({ ...(await original<object>()), backoffMs: () => 1 }));

const one = planOf({ a: {} });
const QUOTA = { status: 429, error: { message: "You exceeded your current quota", code: "insufficient_quota" } };

test.for<[string, ServerReply]>([
  ...[408, 429, 500, 502, 503, 504, 529].map((status): [string, ServerReply] => [`HTTP ${status}`, { status }]),
  ["an overload in mid-stream", { text: "Hal", error: { message: "Overloaded", type: "overloaded_error" } }],
  ["a dropped stream", { ...call("write_artifact", { name: "half.md", content: "half" }), drop: true }],
])("%s is retried, and nothing of the failed reply is used", async ([, failure]) => {
  const { options, server } = await project(() => (server.requests.length === 1 ? failure : "Whole."));
  const result = await runPlan(one, options);
  expect(result).toMatchObject({ status: "ok", result: "Whole.", ops: [{ artifacts: ["a/a.reply.md"] }] });
  expect(server.requests.map(({ body }) => body)).toEqual([server.requests[0].body, server.requests[0].body]);
});

test("a stream that ends cleanly before its reply does is retried", async () => {
  let requests = 0;
  const { origin } = await listen((incoming, response) => {
    if (incoming.method === "GET") return response.writeHead(404).end();
    const choice =
      ++requests === 1 ? { delta: { content: "Hal" } } : { delta: { content: "Whole." }, finish_reason: "stop" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    return response.end(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
  });
  const { options, env } = await project(never);
  const result = await runPlan(one, { ...options, env: { ...env, COVEY_BASE_URL: `${origin}/v1` } });
  expect({ result: result.result, requests }).toEqual({ result: "Whole.", requests: 2 });
});

test("a silent request is hung up on after the idle timeout, and retried", async () => {
  const { options, server } = await project(() => (server.requests.length === 1 ? never() : "Whole."));
  expect(await runPlan(one, { ...options, idleTimeout: 2 })).toMatchObject({ status: "ok", result: "Whole." });
  await server.requests[0].closed;
});

test.for([400, 404, 422])("HTTP %i fails its op at once, and no other", async (status) => {
  const { options, requestsOf } = await project(({ op }) =>
    op === "a" ? { status, error: "No such thing" } : "Done.",
  );
  const result = await runPlan(planOf({ a: {}, b: {} }), options);
  expect(statuses(result)).toEqual({ a: "failed", b: "ok" });
  expect(result.reason).toMatch(new RegExp(`${status}.*No such thing`));
  expect(requestsOf("a")).toHaveLength(1);
});

test("a server that keeps failing gets seven tries", async () => {
  const { options, server } = await project(() => ({ status: 503 }));
  expect(await runPlan(one, options)).toMatchObject({ status: "failed", reason: expect.stringContaining("7 times") });
  expect(server.requests).toHaveLength(7);
});

test.for([429, 503])("Retry-After on a %i is waited out", async (status) => {
  const times: number[] = [];
  const { options } = await project(() =>
    times.push(performance.now()) === 1 ? { status, headers: { "retry-after": "1" } } : "Done.",
  );
  expect((await runPlan(one, options)).status).toBe("ok");
  // Load can only lengthen the wait.
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test.for([{}, { "retry-after": "0" }])(
  "20 workers finish within 60 requests to a server that admits 3 at a time, with headers %j",
  async (headers) => {
    const burst = barrier();
    let admitted = 0;
    const { options, server } = await project(async () => {
      if (server.requests.length === 20) burst.open();
      if (admitted === 3) return { status: 429, headers: headers as Record<string, string> };
      admitted++;
      await burst.promise;
      await new Promise((resolve) => setTimeout(resolve, 30)); // A reply takes time, or no two would ever overlap.
      admitted--;
      return "Done.";
    });
    const goals = range(20).map((n) => `Goal ${n}`);
    expect(await swarm(goals, { ...options, concurrency: 20 })).toMatchObject({ status: "ok", usage: { steps: 20 } });
    expect(server.requests.length).toBeLessThanOrEqual(60);
  },
);

test.for<[string, ServerReply]>([
  ["an exhausted quota", QUOTA],
  ["an empty account", { status: 402 }],
  ["a rejected key", { status: 401 }],
  ["a Retry-After of a day", { status: 429, headers: { "retry-after": "86400" } }],
])("%s pauses the run: calls in flight finish, and none starts", async ([, refusal]) => {
  const paused = barrier();
  let refusing = true;
  const { options, server } = await project(async ({ op }) => {
    if (!refusing) return "Done.";
    if (op === "refused") return until(() => server.requests.length === 3).then(() => refusal);
    await paused.promise;
    return op === "ends" ? "Done." : call("list_files", {});
  });
  const run = runPlan(planOf({ refused: {}, ends: {}, goes_on: {}, queued: {} }), { ...options, concurrency: 3 });
  for await (const event of run.events) {
    if (event.type === "op" && event.op.id === "refused" && event.op.model && event.op.status === "pending")
      paused.open();
  }
  expect(await run).toMatchObject({ status: "paused", reason: expect.stringContaining(`${refusal.status}`) });
  expect(statuses(await run)).toEqual({ refused: "pending", ends: "ok", goes_on: "pending", queued: "pending" });
  expect(server.requests.map(({ op }) => op).sort()).toEqual(["ends", "goes_on", "refused"]);

  refusing = false;
  expect((await resume("last", options)).status).toBe("ok");
  const resumed = server.requests.slice(3).map(({ op, turn }) => `${op} ${turn}`);
  expect(resumed.sort()).toEqual(["goes_on 1", "queued 0", "refused 0"]);
});

test("a rate limit that never lifts pauses the run", async () => {
  const { options, server } = await project(() => ({ status: 429, headers: { "retry-after": "0" } }));
  expect((await runPlan(one, options)).status).toBe("paused");
  expect(server.requests).toHaveLength(13);
});

test.for<[string, Record<string, string>]>([
  ["a role", { ".covey/roles/generalist.md": "---\ndescription: Works.\nfallback: compat/spare\n---\nWork." }],
  ["the config", { ".covey/config.yaml": "fallback: compat/spare" }],
  ["the model's own config", { ".covey/config.yaml": "models: {compat/test: {fallback: compat/spare}}" }],
])("a fallback that %s names goes on with the conversation", async ([, files]) => {
  const { options, server } = await project(({ body, turn }) => {
    if (body.model === "spare") return "From the spare.";
    return turn === 0 ? call("list_files", {}) : { status: 404 };
  }, files);
  const run = runPlan(one, options);
  const notices: string[] = [];
  for await (const event of run.events) if (event.type === "notice") notices.push(event.message);
  expect(await run).toMatchObject({ status: "ok", result: "From the spare." });
  expect(server.requests.map(({ body, turn }) => `${body.model} ${turn}`)).toEqual(["test 0", "test 1", "spare 1"]);
  expect(notices.join()).toMatch(/Falling back to compat\/spare.*404/);
});

test("a fallback at another provider keeps a run going when a quota is spent, and the first is not asked again", async () => {
  const spare = await startModelServer(() => "Done.");
  const { options, env, server } = await project(() => QUOTA);
  const fallback = { COVEY_FALLBACK: "openrouter/spare", OPENROUTER_BASE_URL: spare.url, OPENROUTER_API_KEY: "test" };
  const result = await runPlan(planOf({ a: {}, b: { depends_on: ["a"] } }), {
    ...options,
    env: { ...env, ...fallback },
  });
  expect(result.status).toBe("ok");
  expect([server.requests.length, spare.requests.length]).toEqual([1, 2]);
});
