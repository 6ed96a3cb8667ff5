import * as z from "zod";
import { count } from "../common/text.js";
import { shownPath } from "../workspace/confine.js";
import { inspect } from "../workspace/files.js";
import { matchesIn } from "../workspace/ripgrep.js";
import { placeToRead, refusing } from "./places.js";
import { PAGE_BYTES } from "./spill.js";
import type { Tool } from "./tool.js";

const input = z.object({ pattern: z.string(), path: z.string().optional(), glob: z.string().optional() });

export const searchTool: Tool<z.infer<typeof input>> = {
  name: "search",
  description:
    "Find lines that match a regular expression, as file:line:text. Start it with (?i) to ignore case. path and glob are as for list_files.",
  input,
  access: "read",
  effect: "read",
  run: ({ pattern, path = ".", glob }, context) =>
    refusing(path, async () => {
      const place = placeToRead(path, context);
      inspect(place.path, path);
      const rows: string[] = [];
      let room = PAGE_BYTES;
      for await (const match of matchesIn(pattern, { place, glob, env: context.env, signal: context.signal })) {
        const row = `${shownPath({ area: place.area, name: match.name })}:${match.line}:${match.text}`;
        room -= Buffer.byteLength(row) + 1;
        if (room < 0) {
          rows.push(`[More follow these ${count(rows.length, "match", "matches")}. Narrow the pattern, path or glob.]`);
          break;
        }
        rows.push(row);
      }
      return rows.join("\n") || "No matches.";
    }),
};
