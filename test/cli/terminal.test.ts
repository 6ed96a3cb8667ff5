import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { clip, table, widthOf } from "../../src/cli/format.js";
import { oneLine, plain, print, spelledOut } from "../../src/cli/output.js";
import { Board } from "../../src/cli/view/board.js";
import { frame } from "../../src/cli/view/frame.js";
import { useCli } from "../support/cli.js";
import { call, planOf, project } from "../support/project.js";

const covey = useCli();
const CONTROL = /[^\P{Cc}\n\t]/u;
const PIECES = [..."\x1b\x07\x9b\x9d\x9c\x90\r\b\n[]\\P;02mJ a漢𠮷😀\u202e", "\x1b[2J", "\x1b]0;"];
const anyText = fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 80, size: "max" });

const usage = (steps = 0) => ({
  steps,
  input_tokens: steps * 1000,
  output_tokens: 0,
  cached_tokens: 0,
  cost_usd: steps / 10,
});
const op = (id: string, status: string, more: any = {}) => ({
  type: "op",
  op: { id, status, role: "generalist", artifacts: [], depends_on: [], duration_ms: 0, usage: usage(), ...more },
  usage: usage(5),
});

function boardOf(events: any[], caps = {}) {
  const board = new Board();
  const started = { type: "started", elapsed_ms: 0, caps: { max_steps: 100, concurrency: 8, ...caps } };
  for (const event of [started, ...events]) board.take(event, 0);
  return board;
}
const draw = (board: Board, more = {}) => frame(board, { columns: 99, rows: 24, now: 0, paint: (_, s) => s, ...more });

describe("text from a model", () => {
  test.each([
    ["a\x1b[31mb\x1b[0m", "ab"],
    ["a\x1b]0;a title\x07b", "ab"],
    ["\x1b]8;;file:///a b\x1b\\link\x1b]8;;\x1b\\", "link"],
    ["a\x9d52;c;YQ==\x9cb\x9b2J", "ab"],
    ["a\x1bP1$r\x1b\\b", "ab"],
    ["a\r\nb\b\u202ec\t漢", "a\nbc\t漢"],
  ])("%j is shown as %j", (text, shown) => expect(plain(text)).toBe(shown));

  test("holds no control character, however sequences are nested or split", () => {
    const harmless = (a: string, b: string) => !CONTROL.test(plain(a) + plain(b) + oneLine(a) + spelledOut(b));
    fc.assert(fc.property(anyText, anyText, harmless), { seed: 1, numRuns: 500 });
  });

  test("hides nothing in a command to be agreed to", () => {
    expect(spelledOut("ls \x1b]0;x; touch y\x07")).toBe("ls \\u001b]0;x; touch y\\u0007");
  });

  test("can at most set a colour if it was not made plain", () => {
    const written: string[] = [];
    print({ write: (text: string) => written.push(text) } as any, ["\x1b[32mok\x1b[39m\x1b[2J\x1b[8m\x07"]);
    expect(written).toEqual(["\x1b[32mok\x1b[39m[2J[8m\n"]);
  });
});

test("tables and clipping count wide characters as two columns", () => {
  expect(
    table([
      ["漢字", "x"],
      ["a", "y"],
    ]),
  ).toEqual(["漢字  x", "a     y"]);
  expect([clip("漢字漢字", 6), clip("漢字漢", 6), clip("𠮷𠮷𠮷", 4), clip("ab", 0)]).toEqual([
    "漢字…",
    "漢字漢",
    "𠮷…",
    "",
  ]);
  expect(clip("██\x1b[32mabc\x1b[39mdef", 5)).toBe("██\x1b[32mab…\x1b[0m");
  expect(table([["id", "x".repeat(99)]], [], 40).map(widthOf)).toEqual([39]);
});

describe("the live frame", () => {
  test("shows state, activity, time, tokens, cost and the budget", () => {
    const events = [
      op("survey", "running", { duration_ms: 2000, usage: usage(3) }),
      op("fix", "pending", { depends_on: ["survey"] }),
      { type: "activity", op_id: "survey", activity: "read_file a.js" },
    ];
    const text = draw(boardOf(events, { max_cost_usd: 1 }), { now: 3000 }).join("\n");
    expect(text).toMatch(/survey +generalist +read_file a\.js +5\.0s +3\.0k tok +\$0\.3000\n○ fix .* after survey\n/);
    expect(text).toMatch(/time 3\.0s +tokens 5\.0k +cost \$0\.50\/\$1\.00 █{5}░{5} +steps 5\/100/);
  });

  test("counts down the time left, and says nothing once the forecast has passed", () => {
    const board = boardOf([op("a", "running"), { type: "forecast", remaining_ms: 90_000 }]);
    expect(draw(board, { now: 20_000 }).join("\n")).toContain("about 1m10s left");
    expect(draw(board, { now: 95_000 }).join("\n")).not.toContain("left");
  });

  test("among 1,000 ops, keeps those that ask, run or failed", () => {
    const special = { 500: "failed", 700: "running", 999: "needs_user_input" };
    const board = boardOf(Array.from({ length: 1000 }, (_, i) => op(`op${i}`, special[i] ?? "pending")));
    expect(draw(board, { rows: 7 }).join("\n")).toMatch(/^✗ op500.*\n. op700.*\n\? op999.*\n {2}and 997 more ops/);
  });

  test("puts workers under their parent, whose time stands still meanwhile", () => {
    const board = boardOf([op("lead", "running"), op("other", "pending"), op("w1", "running", { parent: "lead" })]);
    expect(draw(board, { now: 4000 }).join("\n")).toMatch(/lead .*waiting for 1 worker +0\.0s.*\n. {3}w1 .*4\.0s/);
  });

  test("stops the run's clock while only a question is open", () => {
    const board = boardOf([op("a", "running")]);
    board.take(op("a", "needs_user_input") as any, 2000);
    expect(board.elapsed(60_000)).toBe(2000);
  });

  test("shows a download until it is complete", () => {
    const board = new Board();
    board.take({ type: "download", label: "Downloading", done: 1e9, total: 4e9 }, 0);
    expect(draw(board).join("\n")).toMatch(/Downloading\n {2}█{10}░{30} 25% {2}1\.00\/4\.00 GB/);
    board.take({ type: "download", label: "Downloading", done: 4e9, total: 4e9 }, 0);
    expect(draw(board).join()).not.toContain("Downloading");
  });

  test("fits any window, whatever the text", () => {
    const fits = (columns: number, rows: number, text: string) => {
      const ops = Array.from({ length: 20 }, (_, i) => op(`op${i}`, "failed", { error: text, role: text }));
      const lines = draw(boardOf([...ops, op("a", "running"), { type: "activity", op_id: "a", activity: text }]), {
        columns,
        rows,
      });
      return lines.length <= rows && lines.every((line) => widthOf(line) <= columns && !/\p{Cc}/u.test(line));
    };
    fc.assert(fc.property(fc.nat(150), fc.integer({ min: 1, max: 40 }), anyText, fits), { seed: 1 });
  });
});

test("piped, a run prints one plain line for each start and end, and a resume repeats none", async () => {
  const plan = JSON.stringify(planOf({ good: {}, bad: {}, after: { depends_on: ["bad"] } }));
  let broken = true;
  const made = await project(
    ({ op, results }) => {
      if (op === "bad" && broken) return { status: 400, error: "\x1b[2Jrefused" };
      return results.length > 0 ? "\x1b]0;title\x07done" : call("list_files", {});
    },
    { "plan.json": plan },
  );
  const news = ({ stderr }: { stderr: string }) => stderr.match(/^(good|bad|after): \w+/gm)?.sort();
  const first = await covey(["run", "plan.json", "--model", "compat/test"], made);
  expect(news(first)).toEqual(["after: skipped", "bad: failed", "bad: started", "good: ok", "good: started"]);
  expect(first.stdout + first.stderr).not.toMatch(CONTROL);
  broken = false;
  const second = await covey(["resume", "last"], made);
  expect(news(second)).toEqual(["after: ok", "after: started", "bad: ok", "bad: started"]);
});

test("the clock runs during the final check, and a critic that rejects is marked", () => {
  const board = boardOf([op("judge", "ok", { approved: false }), { type: "check", running: true }]);
  expect(draw(board, { now: 5000 }).join("\n")).toMatch(/^! judge .*did not approve.*Running the final check/s);
  expect(board.elapsed(5000)).toBe(5000);
});

test("two answers sent together are both taken, and a resume names its own model", async () => {
  const at = await project(({ turn }) => (turn === 0 ? call("ask_user", { question: "Which?" }) : "done"), {
    "plan.json": JSON.stringify(planOf({ a: {}, b: {} })),
  });
  expect((await covey(["run", "plan.json", "--model", "compat/old"], at)).code).toBe(3);
  const answer = (id: string) => covey(["answer", "last", id, "This", "--model", "compat/new"], at);
  const said = (await Promise.all([answer("a-q1"), answer("b-q1")])).map(({ stderr }) => stderr).join("");
  expect(said).not.toMatch(/already running|compat\/old/);
  expect(said).toContain("b: started (generalist, compat/new)");
  expect(JSON.parse((await covey(["show", "last", "--json"], at)).stdout).status).toBe("ok");
});
