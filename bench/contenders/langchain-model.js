import { ChatOpenAI } from "@langchain/openai";
import { promptFor } from "../task.js";
import { baseUrl } from "./job.js";

const model = new ChatOpenAI({ model: "bench", apiKey: "not-a-real-key", configuration: { baseURL: baseUrl } });

export async function ask(id, inputs) {
  // The OpenAI client leaves a listener on each call's signal. On the graph's shared one, that costs quadratic time.
  const { signal } = new AbortController();
  return (await model.invoke(promptFor(id, inputs), { signal })).content;
}
