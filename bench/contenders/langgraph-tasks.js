/** LangGraph's Functional API. The program awaits each op's parents itself, so nothing waits for a layer. */
import { entrypoint, task } from "@langchain/langgraph";
import { ops } from "./job.js";
import { ask } from "./langchain-model.js";

const call = task("call", ask);

const workflow = entrypoint("workflow", async (ops) => {
  const results = new Map();
  const run = async ({ id, parents }) => call(id, await Promise.all(parents.map((parent) => results.get(parent))));
  for (const op of ops) results.set(op.id, run(op));
  return (await Promise.all(results.values())).at(-1);
});
console.log(await workflow.invoke(ops));
