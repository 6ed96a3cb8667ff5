import { ChatOpenAI } from "@langchain/openai";
import { promptFor } from "../task.js";
import { baseUrl } from "./job.js";

const model = new ChatOpenAI({ model: "bench", apiKey: "not-a-real-key", configuration: { baseURL: baseUrl } });

export async function ask(id, inputs) {
  return (await model.invoke(promptFor(id, inputs))).content;
}
