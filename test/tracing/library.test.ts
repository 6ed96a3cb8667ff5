import { trace } from "@opentelemetry/api";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { expect, onTestFinished, test } from "vitest";
import { swarm } from "../../src/index.js";
import { project } from "../support/project.js";

test("a host program's SDK gets the spans, with a trace for each of two runs at once", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }));
  onTestFinished(() => trace.disable());
  const { options } = await project(() => "Done.");
  const runs = await Promise.all([swarm(["One."], options), swarm(["Two."], options)]);
  const spans = exporter.getFinishedSpans();
  for (const { run_id } of runs) {
    const own = spans.find(({ attributes }) => attributes["covey.run.id"] === run_id)!.spanContext().traceId;
    const names = spans.filter((span) => span.spanContext().traceId === own).map(({ name }) => name);
    expect(names).toEqual(["chat test", "invoke_agent generalist", "invoke_workflow swarm"]);
  }
});
