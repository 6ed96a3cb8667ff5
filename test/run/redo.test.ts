import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, applyRun, diffRun, flow, redoRun, resume, runPlan, showOp, tellRun } from "../../src/index.js";
import { bytesIn } from "../store/released/observe.js";
import { tempDir } from "../support/files.js";
import { artifact, call, planOf, project, verdict, write } from "../support/project.js";
import { read } from "../workspace/support.js";
import { committed } from "./committed.js";

const ran = (result: any) => result.ops.flatMap((op: any) => (op.why_ran ? op.id : []));

test("only the op and its dependants are paid for, and only the op has the model and the note", async () => {
  const { options, server, cwd } = await project(({ op, body }) => `${op} by ${body.model}`);
  const plan = planOf({ a: {}, side: {}, b: { depends_on: ["a"] }, c: { depends_on: ["b", "side"] } });
  const first = await runPlan(plan, { ...options, maxSteps: 9 });
  const folder = join(cwd, ".covey/runs", first.run_id);
  const before = bytesIn(folder);
  server.requests.length = 0;

  const { model: _, ...where } = options;
  const second = await redoRun("last", { ...where, op: "b", model: "compat/other", note: "Mind the gap." });
  expect(second).toMatchObject({
    status: "ok",
    usage: { steps: 2 },
    caps: { max_steps: 9 },
    from: { run_id: first.run_id, how: "redo", op: "b" },
  });
  expect(server.requests.map(({ op, body, text }) => [op, body.model, text.includes("Mind the gap.")])).toEqual([
    ["b", "other", true],
    ["c", "test", false],
  ]);
  expect(server.requests[1].text).toMatch(/b by other[\s\S]*side by test/);
  expect(second.ops.filter(({ reused }) => reused).map(({ id }) => id)).toEqual(["a", "side"]);
  expect(await showOp("last", "a", where)).toContainEqual({ type: "reply", text: "a by test" });
  expect(bytesIn(folder)).toEqual(before);

  expect(ran(await redoRun("last", { ...where, op: "c" }))).toEqual(["c"]);
  expect(server.requests.at(-1)?.text).toContain("b by other");
  await expect(redoRun("last", { ...where, op: "sid" })).rejects.toMatchObject({
    code: "no-such-op",
    message: expect.stringContaining('"side"'),
  });
});

test("commands, gates, other items and earlier rounds are taken as they were, failures included", async () => {
  const log = join(tempDir(), "log");
  const { options } = await project(({ op }) => `did ${op}`);
  const { model: _, ...where } = options;
  const plan: any = {
    agents: [{ id: "w", role: "generalist" }],
    operations: [
      { id: "list", run: `echo list >> ${log}; printf 'x\\ny\\n'` },
      { id: "gate", depends_on: ["list"], ask: "Go?" },
      {
        id: "each",
        depends_on: ["gate"],
        for_each: "ops.list.value.lines",
        agent_id: "w",
        instruction: "Do {{item}}.",
      },
      {
        id: "loop",
        depends_on: ["list"],
        until: "round == 3",
        max_rounds: 3,
        operations: [
          { id: "test", run: `echo test >> ${log}; exit 1`, optional: true },
          { id: "fix", depends_on: ["test"], agent_id: "w", instruction: "Fix." },
        ],
      },
    ],
  };
  await runPlan(plan, options);
  const { run_id } = await resume("last", { ...where, answers: { "gate-q1": "approve" } });
  const redo = (op: string, more = {}) => redoRun(run_id, { ...where, op, ...more });

  const item = await redo("each.2");
  expect([item.status, ran(item), item.usage.steps]).toEqual(["ok", ["each.2"], 1]);
  expect(ran(await redo("each"))).toEqual(["each.1", "each.2"]);
  expect(readFileSync(log, "utf8")).toBe("list\ntest\ntest\ntest\n");
  const round = await redo("loop.2.fix");
  expect([round.status, ran(round)]).toEqual(["ok", ["loop.2.fix", "loop.3.test", "loop.3.fix"]]);
  expect(readFileSync(log, "utf8")).toBe("list\ntest\ntest\ntest\ntest\n");
  await expect(redo("list", { note: "Faster." })).rejects.toThrow("takes no --model or --note");
});

test("in a flow of two rounds, what came before keeps its plan, its memory and the report that was written over", async () => {
  const first = planOf({
    draft: { agent_id: "w", outputs: ["r.md"] },
    review: { control: true, depends_on: ["draft"] },
  });
  const second = { operations: [{ id: "mend", agent_id: "w", instruction: "Mend r.md.", outputs: ["r.md"] }] };
  const { options, server } = await project(({ op, last }) => {
    if (op.startsWith("_plan")) return call("submit_plan", op === "_plan" ? first : second);
    if (op.startsWith("review")) return verdict(op !== "review");
    return last.startsWith("Wrote") ? "Written." : write("r.md", `as of ${op}`);
  });
  const { model: _, ...where } = options;
  const { run_id, status } = await flow("Write.", options);
  expect(status).toBe("ok");

  server.requests.length = 0;
  const preview = () => Promise.reject(new Error("The plan has been seen before."));
  const late = await redoRun(run_id, { ...where, op: "mend", user: { preview } });
  expect([late.status, ran(late), artifact(late, "w/r.md")]).toEqual(["ok", ["mend", "review-2"], "as of mend"]);
  expect(JSON.stringify(server.requests[0].body)).toContain("as of draft");
  expect(JSON.stringify(server.requests[0].body)).not.toContain("as of mend");

  server.requests.length = 0;
  const early = await redoRun(run_id, { ...where, op: "review" });
  expect(ran(early)).toEqual(["review", "_plan-2", "mend", "review-2"]);
  expect(server.requests[0].text).toContain("as of draft");
});

test("a spawned worker is done again alone, and its parent goes on from the spawn", async () => {
  let take = 1;
  const { options, server } = await project(({ op, turn, results }) =>
    op !== "main" ? `${op} take ${take}` : turn === 0 ? call("swarm_spawn", { goals: ["One.", "Two."] }) : results[0],
  );
  const { model: _, ...where } = options;
  await agent("Work.", options);
  take++;
  server.requests.length = 0;
  const { result } = await redoRun("last", { ...where, op: "main.w2" });
  expect(server.requests.map(({ op, turn }) => [op, turn])).toEqual([
    ["main.w2", 0],
    ["main", 1],
  ]);
  expect(result).toMatch(/w1 take 1.*w2 take 2/);
});

test("edits start from the first run's files, with the work upstream and without the op's own", async () => {
  const log = join(tempDir(), "log");
  let take = 1;
  const { options } = await project(({ op, turn }) =>
    turn === 0
      ? call("shell", { command: `echo ${op} >> ${log}; echo ${op} ${take} >> notes; touch ${op}${take}` })
      : "Done.",
  );
  const { top: cwd } = committed({ notes: "start\n" });
  const where = { cwd, env: options.env };
  const plan = planOf({ a: {}, b: { depends_on: ["a"] } });
  const first = await runPlan(plan, { ...options, cwd, access: "full", sandbox: "off" });
  await applyRun("last", where);
  take++;
  const second = await redoRun("last", { ...where, op: "b", sandbox: "off" });
  expect(second.changes.map(({ path }) => path)).toEqual(["a1", "b2", "notes"]);
  expect(second.warnings.map(({ code }) => code)).toContain("applied");
  expect(await diffRun("last", where)).toContain(" start\n+a 1\n+b 2\n");
  expect(readFileSync(log, "utf8")).toBe("a\nb\nb\n");
  await applyRun(first.run_id, { ...where, undo: true });
  await applyRun("last", where);
  expect(read(cwd, "notes")).toBe("start\na 1\nb 2\n");
});

test("a redo that stops keeps its op's model and note for the resume, and ops that had failed get another try", async () => {
  let down = true;
  const { options, requestsOf } = await project(({ op }) =>
    op === "other" && down ? { status: 400, error: "No." } : "Ok.",
  );
  const { model: _, ...where } = options;
  await runPlan(planOf({ a: {}, other: {}, b: { depends_on: ["a", "other"] } }), options);
  down = false;
  const paused = await redoRun("last", { ...where, op: "b", model: "compat/big", note: "Briefly.", maxSteps: 1 });
  expect(paused.status).toBe("paused");
  expect((await resume("last", { ...where, maxSteps: 2 })).status).toBe("ok");
  expect(requestsOf("a")).toHaveLength(1);
  expect(requestsOf("b").map(({ body, text }) => [body.model, text.includes("Briefly.")])).toEqual([["big", true]]);
});

test("what the user told the first run still holds, and is said once", async () => {
  const { options, requestsOf } = await project(({ turn }) =>
    turn === 0 ? call("ask_user", { question: "Go?" }) : "Ok.",
  );
  const { model: _, ...where } = options;
  await runPlan(planOf({ a: {} }), options);
  await tellRun("last", "Use tabs.", { ...where, op: "a" });
  await redoRun("last", { ...where, op: "a" });
  expect(requestsOf("a").map(({ text }) => text.split("Use tabs.").length - 1)).toEqual([0, 1]);
});

test("the notes of earlier redos still hold for their op, each said once", async () => {
  const { options, requestsOf } = await project(() => "Ok.");
  const { model: _, ...where } = options;
  await runPlan(planOf({ a: {}, b: { depends_on: ["a"] } }), options);
  for (const note of ["Use tabs.", "Use commas.", undefined]) await redoRun("last", { ...where, op: "a", note });
  const notes = (op: string) =>
    requestsOf(op).map(
      ({ text }) =>
        text
          .match(/Use (tabs|commas)/g)
          ?.sort()
          .join() ?? "",
    );
  expect(notes("a")).toEqual(["", "Use tabs", "Use commas,Use tabs", "Use commas,Use tabs"]);
  expect(notes("b")).toEqual(["", "", "", ""]);
});

test.for(["first", "best"])("attempts upstream keep their winner at no cost, with pick: %s", async (pick) => {
  const { options, server } = await project(async ({ op, closed }) => {
    if (op === "try.pick") return call("submit_result", { attempt: 1, reason: "Best." });
    if (op === "try.1" && pick === "first") await closed;
    return `said ${op}`;
  });
  const { model: _, ...where } = options;
  await runPlan(planOf({ try: { attempts: 2, pick }, use: { depends_on: ["try"] } }), options);
  const winner = /said try\.\d/.exec(server.requests.at(-1)?.text ?? "")?.[0];
  server.requests.length = 0;
  expect((await redoRun("last", { ...where, op: "use" })).status).toBe("ok");
  expect(server.requests.map(({ op, text }) => [op, text.includes(winner)])).toEqual([["use", true]]);
});

test("a merge and a repair upstream are not paid for again", async () => {
  const files = { a: "A\n", b: "B\n", _merge: "AB\n", repair: "mended\n" };
  const { options, server } = await project(({ op, last }) => {
    if (op === "review") return verdict(true);
    return /# Your task/.test(last) ? call("write_file", { path: "notes", content: files[op] }) : "Done.";
  });
  const { top: cwd } = committed({ notes: "start\n" });
  const plan = planOf({ a: {}, b: {}, review: { control: true, depends_on: ["a", "b"] } });
  plan.agents[2].role = "critic";
  const first = await runPlan(plan, { ...options, cwd, access: "edit", check: "grep -v AB notes" });
  expect(first.ops.map(({ id }) => id)).toEqual(expect.arrayContaining(["_merge", "repair"]));
  server.requests.length = 0;
  const second = await redoRun("last", { cwd, env: options.env, op: "review" });
  expect([first.status, second.status, server.requests.map(({ op }) => op)]).toEqual(["ok", "ok", ["review"]]);
  expect(await diffRun("last", { cwd, env: options.env })).toContain("+mended");
});
