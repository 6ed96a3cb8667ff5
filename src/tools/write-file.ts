import * as z from "zod";
import { count } from "../common/text.js";
import { writeAtomically } from "../workspace/files.js";
import { placeToChange, refusing } from "./places.js";
import type { Tool } from "./tool.js";

const input = z.object({ path: z.string(), content: z.string() });

export const writeFileTool: Tool<z.infer<typeof input>> = {
  name: "write_file",
  description: "Create or replace a whole file in the project. To change part of one, use edit_file.",
  input,
  access: "edit",
  effect: "write",
  run: ({ path, content }, context) =>
    refusing(path, async () => {
      const place = await placeToChange(path, context);
      writeAtomically(place.path, content);
      return `Wrote ${place.name} (${count(Buffer.byteLength(content), "byte")}).`;
    }),
};
