import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { useCli } from "../support/cli.js";
import { listen } from "../support/model-server.js";
import { call, project } from "../support/project.js";

const covey = useCli();

async function collector() {
  const posts: { url?: string; headers: any; body: Buffer }[] = [];
  const { origin } = await listen(async (request, response) => {
    posts.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    response.end();
  });
  return { origin, posts };
}

async function runAgent(handler, variables) {
  const { cwd, env } = await project(handler, { "private.txt": "private content" });
  return covey(["agent", "A private prompt", "--model", "compat/test", "--json"], {
    cwd,
    env: { ...env, ...variables },
  });
}

test("run, op, model and tool spans form one tree, with each token once and no text", async () => {
  const { origin, posts } = await collector();
  const main = [call("read_file", { path: "private.txt" }), call("swarm_spawn", { goals: ["A private goal"] })];
  const { json, code } = await runAgent(
    ({ op, turn }) => (op === "main" ? (main[turn] ?? "A private reply") : { status: 400, error: "A private error" }),
    { OTEL_EXPORTER_OTLP_ENDPOINT: origin, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" },
  );
  expect(code).toBe(0);
  expect(posts.map(({ body }) => body).join()).not.toContain("private");
  const spans = posts.flatMap(({ body }) => JSON.parse(String(body)).resourceSpans[0].scopeSpans[0].spans);
  const get = (span, name) => Object.values(span.attributes.find(({ key }) => key === name)?.value ?? {})[0];
  const path = (span) => {
    const parent = spans.find(({ spanId }) => spanId === span.parentSpanId);
    return (
      (parent ? `${path(parent)} > ` : "") + span.name + (span.status.code === 2 ? `!${get(span, "error.type")}` : "")
    );
  };
  const op = "invoke_workflow agent > invoke_agent generalist";
  expect(spans.map(path).sort()).toEqual([
    "invoke_workflow agent",
    op,
    op,
    ...Array(3).fill(`${op} > chat test`),
    `${op} > execute_tool read_file`,
    `${op} > execute_tool swarm_spawn`,
    `${op} > invoke_agent generalist!failed`,
    `${op} > invoke_agent generalist!failed > chat test!fatal`,
  ]);
  const sum = (name) => spans.reduce((total, span) => total + Number(get(span, `gen_ai.usage.${name}`) ?? 0), 0);
  expect([sum("input_tokens"), sum("output_tokens")]).toEqual([json.usage.input_tokens, json.usage.output_tokens]);
  expect(new Set(spans.map((span) => get(span, "covey.run.id")))).toEqual(new Set([json.run_id]));
});

test("protobuf is the default, with the usual headers and service name", async () => {
  const { origin, posts } = await collector();
  const otel = { OTEL_EXPORTER_OTLP_HEADERS: "x-team=a", OTEL_SERVICE_NAME: "nightly-review" };
  await runAgent(() => "Done.", { OTEL_EXPORTER_OTLP_ENDPOINT: origin, ...otel });
  expect(posts[0]).toMatchObject({
    url: "/v1/traces",
    headers: { "content-type": "application/x-protobuf", "x-team": "a" },
  });
  expect(posts.map(({ body }) => body).join()).toMatch(/nightly-review.*invoke_workflow agent/s);
});

test.each([
  ["never answers", () => {}],
  ["drops the connection", (request) => request.destroy()],
  ["refuses", (_, response) => response.writeHead(401).end()],
])("a collector that %s costs one warning", async (_, serve) => {
  const { origin } = await listen(serve);
  const { code, stderr } = await runAgent(() => "Done.", { OTEL_EXPORTER_OTLP_ENDPOINT: origin });
  expect([code, stderr.match(/Some traces did not reach/g)?.length]).toEqual([0, 1]);
});

test("an endpoint that is no URL is named, and the run goes on", async () => {
  const { code, stderr } = await runAgent(() => "Done.", { OTEL_EXPORTER_OTLP_ENDPOINT: "not a url" });
  expect([code, stderr]).toEqual([0, expect.stringContaining("must be a URL")]);
});
