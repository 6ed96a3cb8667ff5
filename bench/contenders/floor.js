/** The least that does the job: a promise an op, slots given out first in first out, and one plain fetch a call. */
import { promptFor } from "../task.js";
import { baseUrl, ops, slots } from "./job.js";

async function ask(content) {
  const response = await fetch(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ model: "bench", messages: [{ role: "user", content }] }),
  });
  return (await response.json()).choices[0].message.content;
}

let free = slots;
const waiting = [];
async function inSlot(work) {
  if (free > 0) free--;
  else await new Promise((resolve) => waiting.push(resolve));
  const result = await work();
  if (waiting.length > 0) waiting.shift()();
  else free++;
  return result;
}

const results = new Map();
async function run({ id, parents }) {
  const inputs = await Promise.all(parents.map((parent) => results.get(parent)));
  return inSlot(() => ask(promptFor(id, inputs)));
}
for (const op of ops) results.set(op.id, run(op));
console.log((await Promise.all(results.values())).at(-1));
