/** A transcript travels as the pieces that each op added to it. */
import { appendFileSync, mkdirSync, truncateSync } from "node:fs";
import { dirname } from "node:path";
import pLimit from "p-limit";
import { Saved } from "../../engine/saved.js";
import type { RunFolder } from "../runs.js";
import type { SharedRun } from "./shared-run.js";

const PIECES_AT_ONCE = 16;

export async function piecesOf({ ticket, transcript }: Saved, shared: SharedRun): Promise<Buffer> {
  const numbers = Array.from({ length: transcript.pieces }, (_, number) => number);
  return Buffer.concat(await pLimit(PIECES_AT_ONCE).map(numbers, (number) => shared.get(`ops/${ticket}/${number}`)));
}

/** Makes the agent's transcript end with what the op added. It must already hold all that came before. */
export async function receiveTranscript(saved: Saved, shared: SharedRun, folder: RunFolder): Promise<void> {
  const added = await piecesOf(saved, shared);
  const path = folder.transcript(saved.agent);
  mkdirSync(dirname(path), { recursive: true });
  appendFileSync(path, "");
  truncateSync(path, saved.transcript.from);
  appendFileSync(path, added);
}

/** The latest checkpoint of an op that has not returned, if it has made one. */
export async function checkpointOf(ticket: number, shared: SharedRun): Promise<Saved | undefined> {
  const value = await shared.find(`ops/${ticket}/saved`);
  return value && shared.parse(Saved, value);
}
