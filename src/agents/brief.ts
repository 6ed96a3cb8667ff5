/** What an op is told. What siblings share comes first, so that providers can cache it. */

import { redoOf } from "../engine/redo.js";
import { type Op, parentOf, type RunState } from "../engine/state.js";
import { CONTEXT_FOLDER, folderOf } from "../store/artifacts.js";
import type { Brief } from "./executor.js";
import { folderNamed } from "./folders.js";
import { withoutHeld } from "./held.js";
import { MOST_IMAGES } from "./images.js";
import { bytesNeeded, digest, fairShare, type Input, inputReader, LEAST_REPEATED, renderInputs } from "./inputs.js";
import { fitNotes, inputPaths, notesFor } from "./sources.js";
import type { Task } from "./task.js";

export interface BriefSource extends Pick<Task, "background" | "passages" | "quoted"> {
  /** The run's artifacts/ folder, and the paths in it of what `_context/` holds. */
  root: string;
  context: readonly string[];
  task: string;
  /** More inputs, after those from other ops. */
  evidence: readonly string[];
  where: string;
}

export function section(title: string, body: string | undefined): string[] {
  return body ? [`# ${title}\n${body}`] : [];
}

export function briefFor(
  state: RunState,
  op: Op,
  { root, context, task: asked, evidence, where, background, passages: ofTask = [], quoted = [] }: BriefSource,
): Brief {
  const spawned = parentOf(op) !== undefined;
  const wish = redoNote(state, op);
  const purpose = [...section("Goal", spawned ? undefined : state.goal), ...section("Context", op.swarm?.context)];
  const fromUser = state.mode.talk && !spawned;
  const passages = [spawned ? "" : (state.goal ?? ""), op.swarm?.context ?? "", ...ofTask]
    .map((passage) => passage.trim())
    .filter(({ length }) => length >= LEAST_REPEATED);
  return {
    render(room, held, absolute = false) {
      // A coding agent may have compacted its own conversation, and the user's words are given as they were typed.
      const recalled = absolute || fromUser ? undefined : held;
      const abridged = (text: string) => withoutHeld(text, passages, recalled);
      const lead = purpose.map(abridged);
      const known = background?.((room - Buffer.byteLength(asked)) / 2) ?? [];
      const notes = section("So far", fitNotes(notesFor(state, op), room * NOTES_SHARE));
      const rest = [notes, known, asked, wish].flat().join("\n\n");
      const whole = [...section("Where you are", where), rest].join("\n\n");
      const task = abridged(recalled?.passages.includes(digest(where)) ? rest : whole);
      const base = absolute ? root : "..";
      const resolved = (text: string) =>
        text.replace(/(?<![\w./])\.\.\/([\w.-]+)\/(?=([\w./-]{0,255}\w)?)/g, (path, name: string, file?: string) => {
          const folder = folderNamed(state, op, root, name, file);
          return folder === CONTEXT_FOLDER || state.agents.has(folder) ? `${base}/${folder}/` : path;
        });
      const inputsAt = inputReader(root, held, quoted);
      const shared = inputsAt(spawned ? [] : context);
      const own = inputsAt(inputPaths(state, op).concat(evidence));
      const shown: string[] = [];
      /** The inputs may take `most` bytes of the `left` that follow the text before them. */
      const files = (inputs: Input[], most: number, left: number) => {
        const room = bytesNeeded(inputs) <= most ? most : roundedDown(most, left);
        return renderInputs(inputs, { root, base, room, shown, folder: folderOf(op) });
      };
      const taskBytes = Buffer.byteLength(task);
      const afterLead = room - Buffer.byteLength(lead.join(""));
      const share = fairShare([bytesNeeded(shared), bytesNeeded(own)], afterLead - taskBytes);
      const first = [...lead, ...section("Shared files", files(shared, share, afterLead))].join("\n\n");
      const afterFirst = room - Buffer.byteLength(first);
      const second = section("Inputs", files(own, afterFirst - taskBytes, afterFirst));
      const common = [first, ...second].filter(Boolean).map((part) => `${part}\n\n`);
      const images = [...shared, ...own].flatMap(({ image }) => image ?? []).slice(0, MOST_IMAGES);
      const outdated = [...shared, ...own].flatMap(({ path, changed }) => (changed ? path : []));
      return {
        images: images.length > 0 ? images : undefined,
        parts: [...common, resolved(task)],
        shown,
        outdated: outdated.length > 0 ? outdated : undefined,
        passages: [where, ...passages].map(digest),
        unabridged:
          task === whole && lead.join() === purpose.join() ? undefined : [...purpose, resolved(whole)].join("\n\n"),
        fromUser,
      };
    },
  };
}

/** The first run's messages are not here: they come as any other message does. */
function redoNote(state: RunState, op: Op): string[] {
  const note = parentOf(op) && op.id !== state.job.redo?.op ? undefined : redoOf(state, op)?.note;
  return section("The user's note for this task", note);
}

const NOTES_SHARE = 0.25;
const ROOM_STEPS = 16;

/** To a coarse step of `whole`, so that siblings whose tasks differ in length cut a file at the same byte. */
function roundedDown(bytes: number, whole: number): number {
  const step = Math.ceil(whole / ROOM_STEPS);
  return step > 0 && bytes > step ? bytes - (bytes % step) : Math.max(0, bytes);
}
