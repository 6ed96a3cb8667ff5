/** A long journal is read with compiled schemas, which must agree with the plain ones. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { Event } from "../../src/engine/events.js";
import { Journal, readJournal } from "../../src/store/journal.js";
import { readLines } from "../../src/store/lines.js";
import { tempDir } from "../support/files.js";

const stored: Event[] = [];
readLines(join(import.meta.dirname, "../fixtures/runs/v2/20261229-095443-862628b/journal.jsonl"), (value) =>
  stored.push(Event.parse(value)),
);

async function readLong(events: object[]) {
  const path = join(tempDir(), "journal.jsonl");
  await Journal.create(path, [...events, { type: "notice", message: "x".repeat(600_000), at: 0 }] as Event[]);
  const read: Event[] = [];
  readJournal(path, { onEvent: (event) => read.push(event) });
  return read.slice(0, -1);
}

test("a long journal gives the same events, with their decisions", async () => {
  expect(stored.some(({ type, decided }) => type === "op.returned" && decided)).toBe(true);
  expect(await readLong(stored)).toEqual(stored);
});

test("a long journal's routine events are still checked", async () => {
  const at = stored.findIndex(({ type }) => type === "step.settled");
  const events = stored.with(at, { ...stored[at], usage: { steps: -1 } } as Event);
  await expect(readLong(events)).rejects.toThrow(`damaged at line ${at + 1}: it is not an event that covey writes`);
});
