import * as z from "zod";
import type { Suspension } from "./agent-tool.js";
import type { Tool } from "./tool.js";

const input = z.object({ question: z.string().trim().min(1), options: z.array(z.string()).optional() });

export const askUserTool: Tool<z.output<typeof input>, Suspension> = {
  name: "ask_user",
  description: "Ask the user and wait. Only for a choice that is theirs and that you cannot work out.",
  input,
  access: "read",
  effect: "read",
  run: async ({ question, options = [] }) => ({ suspend: { kind: "question", question, options } }),
};
