import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { answerRun, listRuns, resume, runPlan, showRun } from "../../src/index.js";
import { useCli } from "../support/cli.js";
import { tempDir } from "../support/files.js";
import { barrier, listen } from "../support/model-server.js";
import { call, cleanEnv, planOf, project, statuses } from "../support/project.js";
import {
  filesIn,
  never,
  range,
  runDir,
  runStubborn,
  STUBBORN_FILES,
  stubbornPids,
  stubbornStarted,
  until,
} from "./support.js";

const covey = useCli();
const RUN = ["run", "plan.json", "--model", "compat/test", "--json"];
const planFile = (ops: Record<string, object>) => ({ "plan.json": JSON.stringify(planOf(ops)) });

async function kill(run: ReturnType<typeof covey>) {
  run.child.kill("SIGKILL");
  await run;
}

test("a dead run shows as interrupted, and of several resumes at once only one takes it", async () => {
  const held = barrier();
  const made = await project(() => held.promise.then(() => "Done."), planFile({ a: {} }));
  const { options, server } = made;
  const first = covey(RUN, made);
  await until(() => server.open === 1);
  expect((await showRun("last", options)).status).toBe("running");
  await expect(resume("last", options)).rejects.toThrow(`already running, in process ${first.child.pid}`);
  await kill(first);
  expect((await listRuns(options)).runs).toMatchObject([{ status: "interrupted" }]);

  let refused = 0;
  const resumes = range(3).map(async () => {
    const ended = await covey(["resume"], made);
    if (++refused === 2) held.open();
    return ended;
  });
  const ended = await Promise.all(resumes);
  expect(ended.map(({ code }) => code).sort()).toEqual([0, 2, 2]);
  expect(ended.filter(({ stderr }) => stderr.includes("already running"))).toHaveLength(2);
  expect(server.requests).toHaveLength(2);
});

test("an answer to a live run goes to its owner, and outlasts a kill", async () => {
  let hangs = true;
  const made = await project(
    ({ op, turn }) => {
      if (op === "asks" && turn === 0) return call("ask_user", { question: "Which?" });
      return hangs ? never() : "Done.";
    },
    planFile({ asks: {}, busy: {} }),
  );
  const run = covey(RUN, made);
  await until(async () => made.server.open > 0 && (await showRun("last", made.options)).questions.length > 0);
  expect(await answerRun("last", "asks-q1", "Blue", made.options)).toBe(true);
  await kill(run);

  hangs = false;
  expect((await resume("last", made.options)).status).toBe("ok");
  expect(made.requestsOf("asks").at(-1)?.results[0]).toContain("Blue");
});

test("a resume first ends the command that a kill left running, does not repeat it, and tells the agent", async () => {
  let alive: number[] | undefined;
  const made = await project(
    ({ turn }) => {
      if (turn === 0)
        return { calls: [...call("shell", { command: "echo ran >> once.log" }).calls, ...runStubborn.calls] };
      alive = stubbornPids(made.cwd);
      return "Done.";
    },
    { ...planFile({ a: {} }), ...STUBBORN_FILES },
  );
  const first = covey([...RUN, "--access", "full"], made);
  await stubbornStarted(made.cwd);
  await kill(first);

  expect((await resume("last", made.options)).status).toBe("ok");
  expect(alive).toEqual([]);
  expect(filesIn(made.cwd)).toMatchObject({ "once.log": "ran\n", "started.log": "started\n" });
  expect(made.server.requests.map(({ results }) => results)).toEqual([
    [],
    ["[exit code 0]", expect.stringMatching(/^error: .*outcome is unknown/)],
  ]);
});

test("a resume retries a failed op from its last step, runs what it blocked, and says what it kept", async () => {
  let broken = true;
  const made = await project(
    ({ op, turn }) => {
      if (op !== "b") return "Done.";
      if (turn === 0) return call("list_files", {});
      return broken ? { status: 400, error: "Bad day" } : "Mended.";
    },
    planFile({ a: {}, b: {}, c: { depends_on: ["a", "b"] } }),
  );
  const failed = await covey(RUN, made);
  expect(statuses(failed.json)).toEqual({ a: "ok", b: "failed", c: "skipped" });
  expect(failed.stderr).toContain(`covey resume ${failed.json.run_id}`);

  broken = false;
  made.server.requests.length = 0;
  const resumed = await covey(["resume", "--json"], made);
  expect(resumed.json).toMatchObject({ status: "ok", run_id: failed.json.run_id, usage: { steps: 4 } });
  expect(resumed.stderr).toContain("kept 1 of 3 ops, and 2 steps");
  expect(made.server.requests.map(({ op, turn }) => [op, turn])).toEqual([
    ["b", 1],
    ["c", 0],
  ]);

  expect((await resume("last", made.options)).status).toBe("ok");
  expect(made.server.requests).toHaveLength(2);
});

test("a file that cannot grow pauses the run, which resumes with what it had saved", async () => {
  const ops = Object.fromEntries(range(30).map((n) => [`op${n}`, { agent_id: `agent${n % 2}` }]));
  const { cwd, env, options, server } = await project(() => "Done.", planFile(ops));
  // The limit, in blocks of 512 bytes, is about half of the finished journal.
  const limited = ["-c", 'ulimit -f 24; exec "$@"', "sh", process.execPath, covey.main(), ...RUN];
  const stopped = await promisify(execFile)("/bin/sh", limited, { cwd, env }).catch((error) => error);
  expect(stopped.code, stopped.stderr).toBe(4);
  expect(stopped.stderr).toMatch(/The disk is full.*covey resume/s);
  expect(server.requests.length).toBeLessThan(30);

  const result = await resume("last", options);
  expect(result.status).toBe("ok");
  expect(server.requests.length).toBeLessThanOrEqual(30 + 2);
});

test("reasoning and its signature go back to the provider after a resume in the middle of a tool turn", async () => {
  const block = (index: number, content_block: object, ...deltas: object[]) => [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
  const use = (index: number, name: string, input: object) =>
    block(
      index,
      { type: "tool_use", id: `toolu_${index}`, name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(input) },
    );
  const thinking = [
    { type: "thinking_delta", thinking: "Hm." },
    { type: "signature_delta", signature: "SIGNED" },
  ];
  const turns = [
    [
      ...block(0, { type: "thinking", thinking: "" }, ...thinking),
      ...use(1, "read_file", { path: "a.txt" }),
      ...use(2, "ask_user", { question: "Which?" }),
    ],
    block(0, { type: "text", text: "" }, { type: "text_delta", text: "Done." }),
  ];
  const bodies: any[] = [];
  const { origin } = await listen(async (incoming, response) => {
    const turn = bodies.push(await json(incoming)) - 1;
    const events = [
      { type: "message_start", message: { id: "m", usage: { input_tokens: 10 } } },
      ...turns[turn],
      { type: "message_delta", delta: { stop_reason: turn ? "end_turn" : "tool_use" }, usage: { output_tokens: 5 } },
      { type: "message_stop" },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  const cwd = tempDir({ "a.txt": "alpha" });
  const env = cleanEnv({ ANTHROPIC_API_KEY: "test-key", ANTHROPIC_BASE_URL: origin });

  await runPlan(planOf({ a: {} }), { cwd, env, model: "anthropic/claude-haiku-4-5", effort: "high" });
  expect((await covey(["answer", "last", "a-q1", "Blue"], { cwd, env })).stdout).toBe("Done.\n");
  expect(bodies[1].messages.slice(1).map(({ content }: any) => content)).toMatchObject([
    [{ type: "thinking", thinking: "Hm.", signature: "SIGNED" }, { id: "toolu_1" }, { id: "toolu_2" }],
    [
      { tool_use_id: "toolu_1", content: expect.stringContaining("alpha") },
      { tool_use_id: "toolu_2", content: expect.stringContaining("Blue") },
    ],
  ]);
});

test("the key is in no stored file and no output, even where a file, a command or the server shows it", async () => {
  const key = "sk-test-0123456789abcdef";
  const made = await project(
    ({ op, turn, headers }) => {
      if (op === "refused") return { status: 400, error: `Bad request with ${headers.authorization}` };
      const commands = ["env", "for i in $(seq 2000); do cat note.txt; done"];
      const calls = [call("read_file", { path: "note.txt" }), ...commands.map((command) => call("shell", { command }))];
      return turn === 0 ? { calls: calls.flatMap((each) => each.calls) } : "Done.";
    },
    { ...planFile({ reader: { check: "cat note.txt; false" }, refused: {} }), "note.txt": `The key is ${key}.\n` },
  );
  const run = await covey([...RUN, "--access", "full"], { ...made, env: { ...made.env, COVEY_API_KEY: key } });
  const stored = JSON.stringify([filesIn(runDir(run.json)), filesIn(made.env.HOME), run.stdout, run.stderr]);
  expect(stored).toContain("The key is [COVEY_API_KEY]");
  expect(stored).toContain("Bearer [COVEY_API_KEY]");
  expect(stored).not.toContain(key);
});

test("covey rm refuses a live run, and deletes a dead one with what it left running", async () => {
  const made = await project(({ turn }) => (turn ? never() : runStubborn), {
    ...planFile({ a: {} }),
    ...STUBBORN_FILES,
  });
  const run = covey([...RUN, "--access", "full"], made);
  await stubbornStarted(made.cwd);
  const dir = runDir(await showRun("last", made.options));
  expect(await covey(["rm", "last"], made)).toMatchObject({ code: 2, stderr: expect.stringContaining("covey cancel") });
  expect(readFileSync(join(dir, "journal.jsonl"), "utf8")).toContain("op.started");

  await kill(run);
  expect((await covey(["rm", "last"], made)).code).toBe(0);
  expect(existsSync(dir)).toBe(false);
  expect(stubbornPids(made.cwd)).toEqual([]);
});
