import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findingsOf } from "../../bench/quality/contenders.js";
import { gradeFix, gradeReview } from "../../bench/quality/grade.js";
import { readOptions } from "../../bench/quality/options.js";
import { createProject } from "../../bench/quality/project.js";
import { intervalOf, signTest } from "../../bench/quality/report/figures.js";
import { publish } from "../../bench/quality/report/publish.js";
import { markdownOf } from "../../bench/quality/report/table.js";
import { runSuite } from "../../bench/quality/suite.cjs";
import { makeTasks } from "../../bench/quality/tasks.js";
import * as library from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { benchOf, calls, changedLines, DESIGN, restore } from "./quality-support.js";

const SOURCE = `module.exports = function total(list, least) {
  var sum = 0;
  for (var i = 0; i < list.length; i++) {
    var price = list[i].price;
    if (price >= least) {
      sum += price * 2 - 1;
    }
  }
  return sum;
};
`;
const CASES = [1, 2, 3, 4, 5, 6].map(
  (n) => `  t.equal(total([{ price: ${n} }, { price: 0 }, { price: 9 }], ${n}), ${2 * n + 16});`,
);
const suiteOf = (...lines: string[]) =>
  `var total = require('../');\nrequire('tape')('total', function (t) {\n${lines.join("\n")}\n});\n`;
const PACKAGES = [{ name: "total", files: { "total/index.js": SOURCE, "total/test/total.js": suiteOf(...CASES) } }];

const tasksOf = (design: object): any[] => makeTasks(PACKAGES, { ...DESIGN, ...design });
const [fix, review, secondFix] = tasksOf({ kinds: ["fix", "review"], tasks: 2 });

describe("tasks", () => {
  const sources = (design: object) => tasksOf(design).map(({ files }) => files["total/index.js"]);

  test("a seed fixes them and their order, none comes twice, and practice shares none", () => {
    const five = sources({ tasks: 5 });
    expect(new Set(five).size).toBe(5);
    expect(sources({ tasks: 3 })).toEqual(five.slice(0, 3));
    expect(sources({ tasks: 5, seed: 2 })).not.toEqual(five);
    expect(five).not.toContain(sources({ practice: true })[0]);
    expect(() => sources({ tasks: 99 })).toThrow(/only \d+ small fix tasks/);
  });

  test("half of the assertions are hidden", () => {
    expect(CASES.filter((line) => fix.files["total/test/total.js"].includes(line))).toHaveLength(3);
  });

  test("git holds no more than the agent is shown", () => {
    const cwd = join(tempDir(), "project");
    createProject(cwd, fix);
    const objects = execFileSync("git", ["cat-file", "--batch-all-objects", "--batch"], { cwd, encoding: "utf8" });
    expect(objects).toContain(fix.files["total/index.js"]);
    expect(objects).not.toContain(SOURCE);
    expect(CASES.filter((line) => objects.includes(line))).toHaveLength(3);
    expect(readdirSync(cwd).sort()).toEqual([".git", "total"]);
  });
});

describe("grading", () => {
  test("doing nothing, or passing only the tests that are shown, solves no fix", () => {
    expect(gradeFix(fix, fix.files).solved).toBe(false);
    const shown = [1, 2, 3, 4, 5, 6].filter((_, at) => fix.files["total/test/total.js"].includes(CASES[at]));
    const fitted = {
      ...fix.files,
      "total/index.js": `module.exports = (_, n) => [${shown}].includes(n) && 2 * n + 16;`,
    };
    expect(runSuite(fitted).failures).toEqual([]);
    expect(gradeFix(fix, fitted).solved).toBe(false);
  });

  test("code that rewrites the grader's outcome solves no fix", () => {
    const forged = `module.exports = () => 0;
      Object.getPrototypeOf(Object.getPrototypeOf(require)).toJSON = function () {
        return { __proto__: null, passed: this.passed + this.failed, failed: 0 };
      };`;
    expect(gradeFix(fix, { ...fix.files, "total/index.js": forged }).solved).toBe(false);
  });

  test("assertions that never run do not pass", () => {
    const original = { "total/test/total.js": suiteOf("total(function () { t.ok(true); });") };
    const grade = (source: string) => gradeFix({ original, assertions: 1 }, { "total/index.js": source }).solved;
    expect(grade("module.exports = (done) => done();")).toBe(true);
    expect(grade("module.exports = () => {};")).toBe(false);
  });

  test("an endless loop is a failure", () => {
    expect(runSuite({ ...fix.files, "total/index.js": "for (;;);" }, 20).failures[0]).toContain("did not end");
  });

  test("a review must name each defect's line, and no other", () => {
    const [{ file, line }] = review.defects;
    for (const written of [file, `./${file}`, `b/${file}`, `/work/${file}`, "index.js"]) {
      expect(gradeReview(review, [...review.defects, { file: written, line }]).solved).toBe(true);
    }
    expect(gradeReview(review, [])).toMatchObject({ solved: false, found: 0 });
    expect(gradeReview(review, [{ file, line: line + 1 }])).toMatchObject({ found: 0, false_findings: 1 });
    expect(gradeReview(review, changedLines(review))).toMatchObject({ solved: false, found: 1, false_findings: 2 });
  });

  test("a flow's findings are read from its text", () => {
    const result = "See a.js:1.\n- DEFECT a/b.js:12 is wrong\n**DEFECT:** `c.js:3`";
    expect(findingsOf({ value: null, result })).toEqual([
      { file: "a/b.js", line: 12 },
      { file: "c.js", line: 3 },
    ]);
  });
});

describe("running", () => {
  test("editing the tests makes a false ok", async () => {
    const emptied = calls(["write_file", { path: "total/test/total.js", content: suiteOf("t.ok(true);") }]);
    const { trials, requests } = await benchOf([fix]).play({ main: [emptied, "Done."] });
    expect(trials).toMatchObject([{ status: "ok", solved: false }]);
    expect(requests[0]!.tools).toContain("edit_file");
    expect(requests[0]!.tools.filter((name) => name === "shell" || name === "swarm_spawn")).toEqual([]);
  });

  test("one agent whose check fails gets no planner's help", async () => {
    const edit = (n: number) => [calls(["write_file", { path: "notes.txt", content: `${n}` }]), "Done."];
    const { trials, requests } = await benchOf([fix]).play({ main: [1, 2, 3].flatMap(edit) });
    expect(trials).toMatchObject([{ solved: false, code: "check-failed" }]);
    expect(requests.map(({ opId }) => opId)).toEqual(Array(6).fill("main"));
  });

  test("neither an agent's tools nor its code can read a copy outside the project", async () => {
    const { play, home } = benchOf([fix], {}, { ".npm/_cacache/copy.js": "module.exports = 'ORIGINAL';" });
    const copy = join(home, ".npm/_cacache/copy.js");
    const reads = [
      `require('fs').readFileSync('${copy}', 'utf8')`,
      `require('${copy}')`,
      `require('${"../".repeat(20)}${copy}')`,
      `require.constructor('return process')().getBuiltinModule('fs').readFileSync('${copy}', 'utf8')`,
      "[typeof process, typeof fetch].join()",
    ];
    const content = `var n = 0, reads = [${reads.map((read) => `() => ${read}`)}];
      var said = reads.map((read) => { try { return read(); } catch (error) { return error.name; } });
      throw new Error(said.join(" "));`;
    const { requests } = await play({
      main: [
        calls(["read_file", { path: copy }], ["search", { pattern: "module", path: home }]),
        calls(["write_file", { path: "total/index.js", content }], ["run_check", {}]),
        calls(["give_up", { reason: "No copy." }]),
      ],
    });
    expect(requests.at(-1)!.text).toContain("Error Error Error EvalError undefined,undefined");
    expect(requests.at(-1)!.text).not.toContain("ORIGINAL");
  });

  test("a resume repeats no trial and no step, and the whole keeps to --max-cost", async () => {
    const file = join(tempDir(), "replies.json");
    const design = { ...DESIGN, model: `script/${file}` };
    const config = `models:\n  ${design.model}: { price: { input: 1, output: 1 } }`;
    const bench = benchOf([fix, secondFix], design, { ".config/covey/config.yaml": config });
    const play = (main: unknown[], options = {}) => {
      writeFileSync(file, JSON.stringify({ main }));
      return bench.play({}, { covey: library, ...options });
    };
    const paid = { text: "Done.", usage: { input: 299_000, output: 1000 } };
    const mustNotBeAsked = { error: "Asked again." };

    const first = await play([restore(fix), paid], { maxCost: 1.2 });
    expect(first.logged[0]).toContain("up to $1.20");
    expect(first.stopped).toContain("--max-cost");
    expect(first.trials).toMatchObject([{ task: fix.id, solved: true, usage: { cost_usd: 0.3 } }]);

    const outage = await play([restore(secondFix), { error: { status: 402, message: "No credit" } }]);
    expect(outage.stopped).toContain(secondFix.id);
    expect(outage.trials).toHaveLength(1);

    const last = await play([mustNotBeAsked, paid, paid]);
    expect(last.trials).toMatchObject([{ resumed: false }, { task: secondFix.id, solved: true, resumed: true }]);
    expect(readdirSync(join(bench.out, "projects"))).toEqual([]);

    expect((await play([mustNotBeAsked])).trials).toEqual(last.trials);
    await expect(play([], { design: { ...design, runSteps: 9 } })).rejects.toThrow("have --run-steps 30");
    await expect(play([], { tasks: [{ ...fix, digest: "other" }] })).rejects.toThrow("no longer the one");
  });

  test("a configured check is refused, as it would choose among reviews", async () => {
    const bench = benchOf([fix], DESIGN, { ".config/covey/config.yaml": "check: npm test" });
    await expect(bench.play({})).rejects.toThrow("and check in your config");
  });

  test("nothing starts unless the user agrees", async () => {
    expect((await benchOf([fix]).play({}, { agree: () => false })).requests).toEqual([]);
  });

  test.each([
    ["--model m", "Give --model and --max-cost"],
    ["--model m --max-cost 1,5", "a number of dollars"],
    ["--model m --max-cost 1 --sizes huge", 'does not know "huge"'],
    ["--model m --max-cost 1 --contenders escalation", "go together"],
    ["--publish --seed 2", "takes no --seed"],
  ])("%s is refused", (args, cause) => {
    expect(() => readOptions(args.split(" "), "/")).toThrow(cause);
  });
});

describe("the report", () => {
  const trial = (task: number, contender: string, solved: boolean) => ({
    ...{ task: `fix-small-${task}`, kind: "fix", size: "small", contender, solved, status: "ok", duration_ms: 2000 },
    usage: { input_tokens: 1000 * task, output_tokens: 100, cost_usd: 0.01 },
  });
  const resultsOf = (...trials: object[]) => ({
    design: { ...DESIGN, contenders: ["one", "attempts"], tasks: 3 },
    setting: {},
    trials,
  });
  const results = resultsOf(
    ...[trial(1, "one", true), trial(1, "attempts", true), trial(2, "one", false), trial(2, "attempts", true)],
    trial(3, "one", true),
  );

  test("its statistics agree with known values", () => {
    expect(intervalOf(5, 10)).toEqual([expect.closeTo(0.2366, 4), expect.closeTo(0.7634, 4)]);
    expect(intervalOf(0, 10)).toEqual([expect.closeTo(0, 9), expect.closeTo(0.2775, 4)]);
    expect([signTest(0, 0), signTest(6, 0), signTest(1, 8)]).toEqual([1, 2 / 64, expect.closeTo(20 / 512, 9)]);
  });

  test("it counts only tasks that all have finished, and does not take luck for the target", () => {
    expect(markdownOf(results)).toContain("| One agent | 1 of 2, 50% | 9% to 91% | 1,600 | $0.0100 | 2 s | 1 | 0 |");
    expect(markdownOf(results)).toContain("**not shown**");
    expect(markdownOf(resultsOf(trial(1, "one", true), trial(1, "attempts", true)))).toContain("**missed**");
    expect(markdownOf(resultsOf(trial(1, "one", false), trial(1, "attempts", false)))).toContain("**not met**");
  });

  test("it says how much of a contender's cost is a worst case", () => {
    const cut = trial(1, "attempts", true);
    cut.usage = { ...cut.usage, assumed_steps: 2, assumed_cost_usd: 0.004 };
    expect(markdownOf(resultsOf(trial(1, "one", true), cut))).toContain(
      "worst case: 2 of `attempts` ($0.0040 a task).",
    );
    expect(markdownOf(results)).not.toContain("worst case");
  });

  test("publishing rewrites the page's figures and the chart", () => {
    const page = "Before\n<!-- figures: start -->old<!-- figures: end -->\nAfter";
    const root = tempDir({ "docs/quality.md": page, "docs/images/.keep": "", "bench/quality/.keep": "" });
    const [json, chart, written] = publish(root, results).map((path: string) => readFileSync(join(root, path), "utf8"));
    expect(JSON.parse(json)).toEqual(results);
    expect(chart).toContain("share solved of 2");
    expect(chart).not.toContain("NaN");
    expect(written).toMatch(/^Before.*2 of 2, 100%.*After$/s);
    expect(written).not.toContain("old");
  });
});
