import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { checkRun } from "../../bench/check.js";
import { ROOT, useCli } from "../support/cli.js";
import { tempDir } from "../support/files.js";

const cli = useCli();

const JOIN = {
  shape: "wide",
  slots: 2,
  ops: [
    { id: "a", parents: [] },
    { id: "b", parents: [] },
    { id: "join", parents: ["a", "b"] },
  ],
};
const [a, b, last] = [
  { op: "a", start: 0, end: 1, inputs: [] },
  { op: "b", start: 0, end: 2, inputs: [] },
  { op: "join", start: 3, end: 4, inputs: ["a", "b"] },
];

test.each([
  [[a, b, last, last], 2, "4 calls for 3 ops"],
  [[a, a, last], 2, "never called b"],
  [[a, b, { ...last, start: 1.5 }], 2, "before b had its reply"],
  [[a, b, { ...last, inputs: ["a"] }], 2, "without the result of b"],
  [[a, b, last], 3, "3 calls open at once, with 2 slots"],
  [[a, b, last], 1, "where 2 could be"],
])("wrong run %# does not count", (calls, peak, cause) => {
  expect(() => checkRun(JOIN, { calls, peak })).toThrow(cause);
});

test("a small benchmark passes its checks, and covey meets the targets for tokens", async () => {
  const cwd = tempDir();
  const rows = ["--only", "wide-1k,tokens", "--contenders", "covey,floor", "--scale", "0.01", "--repeats", "1"];
  const args = [join(ROOT, "bench/main.js"), ...rows, "--covey", cli.main(), "--json", "out.json"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: { PATH: process.env.PATH } });
  expect(stdout).toContain("meets 5 of 5 targets");
  const { samples } = JSON.parse(readFileSync(join(cwd, "out.json"), "utf8"));
  expect(Object.keys(samples["wide-1k"])).toEqual(["covey", "floor"]);
});
