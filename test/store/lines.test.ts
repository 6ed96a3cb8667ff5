import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LineWriter, readLines, START } from "../../src/store/lines.js";
import { tempDir } from "../support/files.js";

const VALUES = [{ text: "one" }, { text: "zwei – 二 🐦\n" }, { n: 3 }, { last: true }];

function written() {
  const path = join(tempDir(), "log.jsonl");
  const writer = new LineWriter(path, START);
  writer.write(VALUES);
  writer.close();
  return { path, bytes: readFileSync(path) };
}

function read(path: string) {
  const values: unknown[] = [];
  return { values, end: readLines(path, (value) => values.push(value)) };
}

test("cut at any byte, a file keeps its whole lines and can be appended to", () => {
  const { path, bytes } = written();
  for (let length = bytes.length; length >= 0; length--) {
    writeFileSync(path, bytes);
    truncateSync(path, length);
    const writer = new LineWriter(path, read(path).end);
    writer.write([{ more: true }]);
    writer.close();
    const whole = bytes.subarray(0, length).filter((byte) => byte === 0x0a).length;
    expect(read(path).values).toMatchObject([...VALUES.slice(0, whole), { more: true }]);
  }
});

test("a bit flipped in any byte is reported, with its line", () => {
  const { path, bytes } = written();
  // Without its last byte, the last line looks like one that a crash left incomplete.
  for (let at = 0; at < bytes.length - 1; at++) {
    writeFileSync(
      path,
      bytes.map((byte, index) => (index === at ? byte ^ 1 : byte)),
    );
    const line = bytes.subarray(0, at).filter((byte) => byte === 0x0a).length + 1;
    expect(() => read(path)).toThrow(`damaged at line ${line}:`);
  }
});

test.for([
  ["lost", [0, 2, 3], 2],
  ["doubled", [0, 1, 1, 2, 3], 3],
  ["moved", [0, 2, 1, 3], 2],
] as const)("a %s line is reported", ([, order, line]) => {
  const { path, bytes } = written();
  const lines = bytes.toString().split(/(?<=\n)/);
  writeFileSync(path, order.map((index) => lines[index]).join(""));
  expect(() => read(path)).toThrow(`damaged at line ${line}:`);
});

test("a file that an editor saved with CRLF, a byte-order mark and empty lines reads the same", () => {
  const { path, bytes } = written();
  writeFileSync(path, `\ufeff${bytes.toString().replaceAll("\n", "\r\n\r\n")}`);
  expect(read(path).values).toMatchObject(VALUES);
});
