import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { Decision } from "../../src/engine/decisions.js";
import { Event, JOURNAL_VERSION } from "../../src/engine/events.js";
import { OP_KINDS } from "../../src/engine/presets.js";
import { Entry } from "../../src/store/transcript.js";
import { FIXTURES, STORED } from "./released/restore.js";

const version = `v${JOURNAL_VERSION}`;
const files = Object.keys(STORED[version]).flatMap((name) => {
  const archive: any = load(readFileSync(join(FIXTURES, version, name, "project.yaml"), "utf8"));
  return Object.entries<string>(archive.files);
});
const linesIn = (path: RegExp) =>
  files.flatMap(([name, text]) => (path.test(name) ? text.trim().split("\n") : [])).map((line) => JSON.parse(line));

const events = linesIn(/\/journal\.jsonl$/);
const decisions = events.flatMap(({ decided = [] }) => decided);
const typesOf = (schema: any): string[] => schema.options.map(({ shape }: any) => shape.type.value);

test.for([
  ["event", typesOf(Event), events.map(({ type }) => type)],
  ["decision", typesOf(Decision), decisions.map(({ type }) => type)],
  ["op", OP_KINDS, decisions.flatMap(({ ops = [] }) => ops.map(({ kind }: any) => kind))],
  ["transcript entry", typesOf(Entry), linesIn(/\/transcripts\/.+\.jsonl$/).map(({ type }) => type)],
] as const)("each kind of %s is in a stored run", ([, kinds, stored]) => {
  const missing = kinds.filter((kind) => !stored.includes(kind));
  expect(missing, 'Add a scenario that stores these: see "Tests" in docs/architecture.md').toEqual([]);
});
