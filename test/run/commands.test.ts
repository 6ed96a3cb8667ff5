/** Plans' commands and gates, through the library. No model is named, and none is to be found. */
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answerOrResume, resume, runPlan, showOp, showRun } from "../../src/index.js";
import { until } from "../durability/support.js";
import { tempDir } from "../support/files.js";
import { cleanEnv, statuses } from "../support/project.js";

function place(files = {}, env = {}) {
  const cwd = tempDir(files);
  const options = { cwd, env: cleanEnv(env) };
  return {
    cwd,
    options,
    run: (operations, more = {}, plan = {}) => runPlan({ operations, ...plan }, { ...options, ...more }),
    log: (name = "log") =>
      existsSync(join(cwd, name)) ? readFileSync(join(cwd, name), "utf8").trim().split("\n") : [],
  };
}
const opOf = (result, id: string) => result.ops.find((op) => op.id === id);

test("a command's value is its standard output alone, and its whole output is the deliverable", async () => {
  const key = "sk-a-key-of-some-length";
  const { run, options } = place({ key }, { COVEY_API_KEY: key, COVEY_BASE_URL: "http://127.0.0.1:1" });
  const result = await run([{ id: "a", run: "echo noise >&2; printf 'a\\r\\n\\r\\nb'; cat key; echo $COVEY_API_KEY" }]);
  expect(result).toMatchObject({ status: "ok", warnings: [], usage: { steps: 0 } });
  const stdout = "a\r\n\r\nb[COVEY_API_KEY]\n";
  expect(result.value).toEqual({ exit_code: 0, stdout, lines: ["a", "", "b[COVEY_API_KEY]"] });
  expect(result.result).toMatch(/noise/);
  expect(result.ops[0].model).toBeUndefined();
  expect((await showOp("last", "a", options)).map(({ type }) => type)).toEqual(["call", "result"]);
  expect((await showRun("last", options)).value).toEqual(result.value);
});

test("a failed command keeps its value, and an optional one warns watchers", async () => {
  const running = place().run([
    { id: "a", run: "echo half; echo why >&2; exit 3", optional: true },
    { id: "json", run: `echo '{"n": 2}'; exit 1`, returns: { n: "integer" }, optional: true },
    { id: "slow", run: "echo so far; sleep 60", timeout: 1, optional: true },
    { id: "b", depends_on: ["a", "json"], when: "ops.a.value.exit_code + ops.json.value.n == 5", run: "true" },
  ]);
  const codes = [];
  for await (const event of running.events) if (event.type === "notice") codes.push(event.code);
  const result = await running;
  expect(statuses(result)).toEqual({ a: "failed", json: "failed", slow: "failed", b: "ok" });
  expect(opOf(result, "a")).toMatchObject({ code: "command-failed", value: { lines: ["half"] } });
  expect(opOf(result, "a").error).toMatch(/exited with 3:.*why/s);
  expect(opOf(result, "slow")).toMatchObject({ code: "op-timeout", value: { exit_code: 124 } });
  expect({ status: result.status, codes }).toEqual({ status: "ok", codes: Array(3).fill("optional-failed") });
});

test.for([
  ["echo Loading; echo '{}'", { n: "integer" }, /must be JSON.*Loading/],
  [`echo '{"n": "2"}'`, { n: "integer" }, /n: .*expected number/],
  ["head -c 1100000 /dev/zero | tr '\\0' x", undefined, /over the limit of 1 MB/],
  ["yes", undefined, /over the limit of 1 MB/],
])("an unreadable value fails the run, and does not just skip all that follows: %s", async ([run, returns, error]) => {
  const result = await place().run([
    { id: "a", run, returns },
    { id: "b", depends_on: ["a"], when: "ops.a.value != null", run: "true" },
  ]);
  expect(result).toMatchObject({ status: "failed", code: "bad-value", reason: expect.stringMatching(error) });
  expect(statuses(result)).toEqual({ a: "failed", b: "skipped" });
});

test("a value with quotes or of 50 KB reaches a command whole, and one that cannot says why", async () => {
  const items = [`it's "$(touch no)" \`x\` \\n {{item}}\n\n`, "é".repeat(25_000), "x".repeat(140_000), "a\0b"];
  const { run, cwd } = place({ "list.json": JSON.stringify({ items }) });
  const result = await run([
    { id: "list", run: "cat list.json", returns: { items: ["string"] } },
    {
      id: "say",
      depends_on: ["list"],
      for_each: "ops.list.value.items",
      optional: true,
      run: 'printf %s "$TEXT"',
      env: { TEXT: "{{item}}" },
    },
  ]);
  expect(result.value.map(({ stdout }) => stdout)).toEqual(items.slice(0, 2));
  expect(opOf(result, "say.3")).toMatchObject({ code: "bad-value", error: expect.stringMatching(/TEXT is too large/) });
  expect(opOf(result, "say.4")).toMatchObject({ code: "bad-value", error: expect.stringMatching(/NUL/) });
  expect(existsSync(join(cwd, "no"))).toBe(false);
});

test("an empty list is ok, and a condition that is text is refused", async () => {
  const { run } = place();
  const list = { id: "list", run: "true" };
  const each = { id: "each", depends_on: ["list"], run: "false" };
  expect(await run([list, { ...each, for_each: "ops.list.value.lines" }])).toMatchObject({ status: "ok", value: [] });
  await expect(run([list, { ...each, when: "ops.list.value.stdout" }])).rejects.toThrow(/bad-expression/);
});

test("items run side by side, and a resume runs only the one that failed", async () => {
  const { run, log, options } = place();
  const script = "echo $N >> log; until [ $(wc -l < log) -ge 3 ]; do sleep 0.02; done; [ $N != 2 ] || ! mkdir once";
  const first = await run([{ id: "each", for_each: [1, 2, 3], run: script, env: { N: "{{item}}" } }]);
  expect(statuses(first)).toEqual({ each: "failed", "each.1": "ok", "each.2": "failed", "each.3": "ok" });
  rmSync(join(first.artifact_root, "each.1._op-each"), { recursive: true, force: true });
  expect((await resume("last", options)).status).toBe("ok");
  expect(log().sort()).toEqual(["1", "2", "2", "3"]);
});

test("a command's deleted output is made again without running it", async () => {
  const { run, log, options } = place();
  const first = await run([{ id: "a", run: "echo ran | tee -a log" }]);
  rmSync(join(first.artifact_root, first.ops[0].artifacts[0]));
  expect(await resume("last", options)).toMatchObject({ status: "ok", result: "ran" });
  expect(log()).toEqual(["ran"]);
});

test("success in a loop's last round is success", async () => {
  const loop = { id: "try", run: "echo x >> log; [ $(wc -l < log) = 3 ]", until: "ops.try.status == 'ok'" };
  expect(await place().run([{ ...loop, max_rounds: 3 }])).toMatchObject({ status: "ok" });
  expect(await place().run([{ ...loop, max_rounds: 2 }])).toMatchObject({ status: "failed", code: "max-rounds" });
});

test("a clean-up step does not fire in a group that never ran", async () => {
  const { run, log } = place();
  const operations = [
    { id: "work", run: "echo work >> log" },
    { id: "inner", depends_on: ["work"], always: true, run: "echo inner >> log" },
  ];
  const result = await run([
    { id: "a", run: "false" },
    { id: "group", depends_on: ["a"], operations },
    { id: "outer", depends_on: ["group"], always: true, run: "echo outer >> log" },
  ]);
  expect({ status: result.status, log: log() }).toEqual({ status: "failed", log: ["outer"] });
});

test("what a command starts is there for later ops, and ends with the run", async () => {
  const { run, log } = place();
  const result = await run([
    { id: "serve", run: "sleep 60 & echo $! > log" },
    { id: "use", depends_on: ["serve"], run: "kill -0 $(cat log)" },
  ]);
  expect(result.status).toBe("ok");
  const stat = `/proc/${log()[0]}/stat`;
  await until(() => !existsSync(stat) || readFileSync(stat, "utf8").includes(") Z "));
});

test("each gate takes its own answer and only its options, and a rejection outlasts a resume", async () => {
  const { run, log, options } = place();
  const operations = [
    { id: "gate", ask: "Ship {{item}}?" },
    { id: "ship", depends_on: ["gate"], run: "echo $N >> log", env: { N: "{{item}}" } },
  ];
  const asked = await run([{ id: "each", for_each: ["a", "b"], operations }], { user: { ask: async () => "sure" } });
  expect(asked.questions).toEqual(
    ["a", "b"].map((item, at) => ({
      id: `each.${at + 1}.gate-q1`,
      op_id: `each.${at + 1}.gate`,
      question: `Ship ${item}?`,
      options: ["approve", "reject"],
      options_only: true,
    })),
  );
  expect(asked.warnings.map(({ code }) => code)).toEqual(["bad-answer", "bad-answer"]);
  const answer = (id: string, text: string) => answerOrResume("last", id, text, options);
  await expect(answer("each.1.gate-q1", "no")).rejects.toThrow('Give one of "approve", "reject"');
  expect(await answer("each.1.gate-q1", " Approve\n")).toMatchObject({ status: "needs_user_input" });
  expect(log()).toEqual(["a"]);
  expect(await answer("each.2.gate-q1", "REJECT")).toMatchObject({ status: "rejected" });
  const again = await resume("last", options);
  expect({ status: again.status, log: log() }).toEqual({ status: "rejected", log: ["a"] });
  expect(opOf(again, "each.1.gate").value).toEqual({ answer: "approve" });
});

test.for([
  ["rerun", "ok", 2],
  ["done", "ok", 1],
  ["fail", "failed", 1],
  [undefined, "ok", 2],
])("a command that was cut short is not run again unasked: %s", async ([answer, status, runs]) => {
  const { run, log, options } = place();
  const stop = new AbortController();
  const command = { id: "a", run: "echo ran >> log; [ $(wc -l < log) = 2 ] || sleep 60" };
  const running = run([{ ...command, retries: answer ? undefined : 1 }], { signal: stop.signal });
  await until(() => log().length > 0);
  stop.abort();
  expect((await running).status).toBe("cancelled");
  let result = await resume("last", options);
  if (answer) {
    expect(result.questions).toMatchObject([{ id: "a-q1", options: ["rerun", "done", "fail"] }]);
    result = await resume("last", { ...options, answers: { "a-q1": answer } });
  }
  expect({ status: result.status, runs: log().length }).toEqual({ status, runs });
});

test("with no agent's op, a failed check fails the run and calls no planner", async () => {
  const { run, options } = place();
  const result = await run([{ id: "a", run: "true" }], { check: "test -e mended" });
  expect(result).toMatchObject({ status: "failed", code: "check-failed", ops: [{ id: "a" }] });
  expect(await resume("last", { ...options, check: "true" })).toMatchObject({ status: "ok" });
});

test("a plan with no goal is listed by its first task, with the inputs written in", async () => {
  const ask = "Ship {{name}} to {{ inputs.to }} as {{item}}?";
  const inputs = { name: null, to: { type: "list", default: ["eu"] } };
  const result = await place().run([{ id: "a", ask, for_each: ["x"] }], { inputs: { name: "{{to}}" } }, { inputs });
  expect(result.goal).toBe('Ship {{to}} to ["eu"] as {{item}}?');
});
