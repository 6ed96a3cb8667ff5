/** What is left of a run's files after a crash, or after damage. */
import { cpSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Memory } from "../../src/agents/memory.js";
import { agent, flow, listRuns, removeRun, resume, showRun } from "../../src/index.js";
import { readJournal } from "../../src/store/journal.js";
import { tempDir } from "../support/files.js";
import { call, planOf, project, statuses, write } from "../support/project.js";
import { ANSWER, FILES, model } from "./scenario.js";
import { filesIn, runDir } from "./support.js";

const user = { ask: async () => ANSWER };

async function finishedFlow() {
  const made = await project(model, FILES);
  const result = await flow("Describe the project", { ...made.options, user });
  expect(result.status).toBe("ok");
  return { ...made, result, journal: join(runDir(result), "journal.jsonl") };
}

const wholeLines = (bytes: Buffer, length: number) => bytes.lastIndexOf(0x0a, length - 1) + 1;

test("a journal loads when cut at every byte", async () => {
  const { options } = await project(({ turn }) => (turn ? "Done." : call("ask_user", { question: "Grün – 緑?" })));
  const journal = join(runDir(await agent("Ask.", { ...options, user })), "journal.jsonl");
  const bytes = readFileSync(journal);
  for (let length = bytes.length; length >= 0; length--) {
    truncateSync(journal, length);
    if (length > bytes.indexOf(0x0a)) expect(readJournal(journal).end.bytes).toBe(wholeLines(bytes, length));
    else expect(() => readJournal(journal)).toThrow("holds no run");
  }
});

test("a whole flow's journal can be followed as it grows by a byte at a time", async () => {
  const { journal } = await finishedFlow();
  const bytes = readFileSync(journal);
  const first = bytes.indexOf(0x0a) + 1;
  writeFileSync(journal, bytes.subarray(0, first));
  let since = readJournal(journal);
  for (let length = first + 1; length <= bytes.length; length++) {
    writeFileSync(journal, bytes.subarray(length - 1, length), { flag: "a" });
    since = readJournal(journal, { since });
    expect(since.end.bytes).toBe(wholeLines(bytes, length));
  }
  expect(since.state.ending).toEqual({ status: "ok" });
});

test("a transcript loads when cut at every byte", async () => {
  const { result } = await finishedFlow();
  const path = join(runDir(result), "transcripts/lead/w2.jsonl");
  const bytes = readFileSync(path);
  const sizes = new Set<number>();
  for (let length = bytes.length; length >= 0; length--) {
    truncateSync(path, length);
    sizes.add(new Memory(path).blocks.length);
  }
  expect([...sizes]).toEqual([3, 2, 1, 0]);
});

test("a run whose journal is cut inside any line resumes to the same end, with no model call", async () => {
  const plan = planOf(
    { ask: { outputs: ["a.md"] }, judge: { depends_on: ["ask"], control: true } },
    { synthesis: true },
  );
  const { options, cwd, server } = await project(({ op, turn }) => {
    if (op === "_plan") return call("submit_plan", plan);
    if (op === "judge") return call("submit_verdict", { should_continue: false, reason: "good" });
    return (op === "ask" && [call("ask_user", { question: "Which?" }), write("a.md", "a")][turn]) || "Done.";
  });
  const whole = await flow("Ask", { ...options, user });
  const paid = server.requests.length;
  const journal = join(".covey/runs", whole.run_id, "journal.jsonl");
  const lines = readFileSync(join(cwd, journal), "utf8").split(/(?<=\n)/);

  for (let kept = 1; kept < lines.length; kept++) {
    const copy = tempDir();
    cpSync(cwd, copy, { recursive: true });
    writeFileSync(join(copy, journal), lines.slice(0, kept).join("") + lines[kept].slice(0, 20));
    expect((await showRun("last", { cwd: copy })).status).toBe("interrupted");
    const result = await resume("last", { ...options, cwd: copy, user });
    expect(result, `${kept} lines kept`).toMatchObject({ status: "ok", result: whole.result });
    expect(statuses(result)).toEqual(statuses(whole));
    expect(filesIn(result.artifact_root)).toEqual(filesIn(whole.artifact_root));
    expect(await showRun("last", { cwd: copy })).toEqual(result);
  }
  expect(server.requests).toHaveLength(paid);
});

test("damage in the middle of a journal is reported, changes nothing, and does not keep it from being deleted", async () => {
  const { options, journal, server } = await finishedFlow();
  const paid = server.requests.length;
  const damaged = readFileSync(journal, "utf8").replace('"op.started"', '"op.startled"');
  writeFileSync(journal, damaged);

  const message = /journal\.jsonl is damaged at line 2: .*\nRestore/;
  await expect(resume("last", options)).rejects.toThrow(message);
  await expect(showRun("last", options)).rejects.toThrow(message);
  expect(await listRuns(options)).toEqual({ runs: [], warnings: [expect.stringMatching(message)] });
  expect(readFileSync(journal, "utf8")).toBe(damaged);
  expect(server.requests).toHaveLength(paid);
  await removeRun("last", options);
  expect(await listRuns(options)).toEqual({ runs: [], warnings: [] });
});

test("damage in a transcript fails its op, which gets its answer and its swarm's reports once the file is restored", async () => {
  const calls = [
    ...call("ask_user", { question: "Which?" }).calls,
    ...call("swarm_spawn", { goals: ["Find it."] }).calls,
  ];
  const { options, server, requestsOf } = await project(({ op, turn }) => {
    if (op !== "main") return "A costly finding.";
    return turn === 0 ? { calls } : "Done.";
  });
  const path = join(runDir(await agent("Look.", options)), "transcripts/main.jsonl");
  const good = readFileSync(path, "utf8");
  writeFileSync(path, good.replace("Look.", "Leap."));
  const failed = await resume("last", { ...options, user });
  expect(failed).toMatchObject({ status: "failed", reason: expect.stringContaining("main.jsonl is damaged at line") });

  writeFileSync(path, good);
  expect(await resume("last", options)).toMatchObject({ status: "ok", result: "Done." });
  expect(requestsOf("main")[1].results.join()).toMatch(/<blue>.*A costly finding/s);
  expect(server.requests).toHaveLength(3);
});
