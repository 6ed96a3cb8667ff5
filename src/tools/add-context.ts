import * as z from "zod";
import { listOf } from "../common/text.js";
import { addContext } from "../workspace/context.js";
import { refusing } from "./places.js";
import { type Tool, ToolError } from "./tool.js";

const input = z.object({ paths: z.array(z.string()).optional(), diff: z.boolean().optional() });

export const addContextTool: Tool<z.infer<typeof input>> = {
  name: "add_context",
  description:
    "Copy project files or folders (paths), or the working tree's diff (diff: true), into ../_context/, which every worker is given.",
  input,
  access: "read",
  effect: "write",
  run: ({ paths = [], diff = false }, context) =>
    refusing("../_context", async () => {
      if (paths.length === 0 && !diff) throw new ToolError("Nothing to add. Give paths, or diff: true.");
      const names = await addContext({ paths, diff, by: "agent" }, context);
      const shown = names.map((name) => `../_context/${name}`);
      return `Added ${listOf(shown, 50)}`;
    }),
};
