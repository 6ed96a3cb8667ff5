/** Deleting and moving. Both act on a link itself, never on what it points at. */

import { accessSync, constants, lstatSync, mkdirSync, readdirSync, renameSync, rmdirSync, unlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { locate, type Place } from "../workspace/confine.js";
import { inspect } from "../workspace/files.js";
import { foldersUpTo, syncNow } from "../workspace/sync.js";
import { placeToChange, refusing } from "./places.js";
import { type Tool, type ToolContext, ToolError } from "./tool.js";

const deletion = z.object({ path: z.string() });
const move = z.object({ from: z.string(), to: z.string() });

export const deleteFileTool: Tool<z.infer<typeof deletion>> = {
  name: "delete_file",
  description: "Delete a project file.",
  input: deletion,
  access: "edit",
  // By a second run, another file may have taken the name.
  effect: "once",
  replayable: true,
  run: ({ path }, context) =>
    refusing(path, async () => {
      const entry = await entryToChange(path, context);
      refuseUnlessRemovable(entry, path);
      unlinkSync(entry.path);
      syncNames(entry);
      removeEmptyFolders(entry);
      return `Deleted ${entry.name}.`;
    }),
};

export const moveFileTool: Tool<z.infer<typeof move>> = {
  name: "move_file",
  description: "Move or rename a project file. to is its new path, which must be free.",
  input: move,
  access: "edit",
  effect: "once",
  replayable: true,
  async run({ from, to }, context) {
    const source = await refusing(from, () => entryToChange(from, context));
    const target = await refusing(to, () => entryToChange(to, context));
    // Nothing waits from here on, so no other op can take the name in between.
    return refusing(`${from} or ${to}`, () => {
      refuseUnlessRemovable(source, from);
      if (isTaken(target, source))
        throw new ToolError(`${to} already exists. Delete it first, or choose another path.`);
      mkdirSync(dirname(target.path), { recursive: true });
      renameSync(source.path, target.path);
      syncNames(target);
      syncNames(source);
      removeEmptyFolders(source);
      return `Moved ${source.name} to ${target.name}.`;
    });
  },
};

/** The name itself in its real folder. It is refused wherever a write to it would be. */
async function entryToChange(path: string, context: ToolContext): Promise<Place> {
  const real = await placeToChange(path, context);
  const folder = locate(dirname(path), context);
  const [name, entry] = [join(folder.name, basename(path)), join(folder.path, basename(path))];
  if (folder.area !== "project") throw new ToolError(`${path} is not in the project.`);
  if (name === real.name) return real;
  locate(entry, context);
  const notSaved = await context.whyNotSaved?.(name);
  if (notSaved) throw new ToolError(notSaved);
  return { ...folder, name, path: entry };
}

function refuseUnlessRemovable({ path }: Place, shown: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  inspect(path, shown);
  accessSync(path, constants.W_OK);
}

/** Where the disk ignores letter case, a file's new spelling finds the file itself, which is no obstacle. */
function isTaken(target: Place, source: Place): boolean {
  if (!lstatSync(target.path, { throwIfNoEntry: false })) return false;
  const respelt = target.path.toLowerCase() === source.path.toLowerCase();
  return !respelt || readdirSync(dirname(target.path)).includes(basename(target.path));
}

/** The transcript will say that it was done, so a power cut must not undo it. */
function syncNames({ root, path }: Place): void {
  for (const folder of foldersUpTo(dirname(path), root)) syncNow(folder);
}

/** As git does. One that is left would be in the way of a file, and some languages take it for a package. */
function removeEmptyFolders({ root, name }: Place): void {
  for (let folder = dirname(name); folder !== "."; folder = dirname(folder)) {
    try {
      rmdirSync(join(root, folder));
    } catch {
      // It holds something else, or is not ours to remove. Either way the file is gone.
      return;
    }
  }
}
