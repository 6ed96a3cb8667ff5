import { execFile, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { checkPrinted, checkRun, checkShown } from "../../bench/check.js";
import { whenReady } from "../../bench/cluster.js";
import { takeSamples } from "../../bench/rounds.js";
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

test("a run must print its last reply, and be shown as ok itself", () => {
  expect(() => checkPrinted(JOIN, "The result of task b is ready.")).toThrow("did not print");
  expect(() => checkShown("a  ok  1 s\n\nRun 1-a: failed after 2 s, 9 tokens.")).toThrow("did not call the run ok");
});

test("rows of one round take turns at who goes first", async () => {
  const order: string[] = [];
  const sample = async (_: unknown, contender: string) => ({ turn: order.push(contender) });
  const rows = ["x", "y", "z"].map((name) => ({ name, contenders: ["a", "b", "c"], repeats: 1, sample }));
  await takeSamples(undefined, { rows }, 0);
  expect(order.join("")).toBe("abcbcacab");
});

test("a worker may warn before it is ready, and one that exits is not waited for", async () => {
  const worker = (script: string) => spawn(process.execPath, ["-e", script], { env: {} });
  const warning = worker(
    'console.error("Warning"); process.stdin.on("data", () => console.error("Worker w is ready"))',
  );
  warning.stderr.once("data", () => warning.stdin.end("go"));
  await whenReady(warning);
  await expect(whenReady(worker("process.exit(3)"))).rejects.toThrow("ended with 3");
});

test("a small benchmark passes its checks, and covey meets the targets for tokens", async () => {
  const cwd = tempDir();
  const rows = ["--only", "wide-10k,tokens", "--contenders", "covey,floor", "--scale", "0.001", "--repeats", "1"];
  const args = [join(ROOT, "bench/main.js"), ...rows, "--covey", cli.main(), "--json", "out.json"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: { PATH: process.env.PATH } });
  expect(stdout).toContain("meets 8 of 8 targets");
  expect(stdout).toContain("Cache reads, shared parent");
  expect(stdout).toContain("10,000 wide: time");
  const { samples } = JSON.parse(readFileSync(join(cwd, "out.json"), "utf8"));
  expect(Object.keys(samples["wide-10k"])).toEqual(["covey", "floor"]);
});
