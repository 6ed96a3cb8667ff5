/** A Mastra workflow whose steps call an agent. No storage, and no streaming. */
import { Agent } from "@mastra/core/agent";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import * as z from "zod";
import { promptFor } from "../task.js";
import { baseUrl, ops, shape, slots } from "./job.js";

const agent = new Agent({
  id: "worker",
  name: "Worker",
  instructions: "Do as you are asked.",
  model: { id: "custom/bench", url: baseUrl, apiKey: "not-a-real-key" },
});

const results = new Map();
const Op = z.object({ id: z.string(), parents: z.array(z.string()) });
const Reply = z.object({ text: z.string() });

async function run({ id, parents }) {
  const inputs = parents.map((parent) => results.get(parent));
  const { text } = await agent.generate(promptFor(id, inputs));
  results.set(id, text);
  return { text };
}

const stepFor = (op) => createStep({ id: op.id, inputSchema: z.any(), outputSchema: Reply, execute: () => run(op) });
const stepForEach = (id) =>
  createStep({ id, inputSchema: Op, outputSchema: Reply, execute: ({ inputData }) => run(inputData) });

function layers() {
  if (shape === "wide") return [ops.slice(0, -1), ops.slice(-1)];
  if (shape === "chain") return ops.map((op) => [op]);
  return Array.from({ length: ops.at(-1).layer + 1 }, (_, at) => ops.filter(({ layer }) => layer === at));
}

// A workflow has no edges between single steps, so it goes a layer at a time. Only `foreach` takes a limit.
const workflow = createWorkflow({ id: "bench", inputSchema: z.object({}), outputSchema: z.any() });
for (const [at, layer] of layers().entries()) {
  if (layer.length === 1) workflow.then(stepFor(layer[0]));
  else if (layer.length <= slots) workflow.parallel(layer.map(stepFor));
  else workflow.map(async () => layer).foreach(stepForEach(`layer-${at}`), { concurrency: slots });
}

const outcome = await (await workflow.commit().createRun()).start({ inputData: {} });
if (outcome.status !== "success") throw outcome.error;
console.log(results.get(ops.at(-1).id));
