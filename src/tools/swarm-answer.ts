import * as z from "zod";
import type { Suspension } from "./agent-tool.js";
import type { Tool } from "./tool.js";

const input = z.object({ child_id: z.string(), answer: z.string().trim().min(1) });

export const swarmAnswerTool: Tool<z.output<typeof input>, Suspension> = {
  name: "swarm_answer",
  description:
    "Answer a worker whose report is needs_user_input, and get its new report. Ask the user first if need be.",
  input,
  access: "read",
  effect: "read",
  run: async ({ child_id, answer }) => ({ suspend: { kind: "answer", childId: child_id, answer } }),
};
