import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { agent, applyRun, commitRun, diffRun, flow, redoRun, resume, runPlan } from "../../src/index.js";
import { writeFiles } from "../support/files.js";
import { barrier, type Handler } from "../support/model-server.js";
import { call, planOf, project, statuses, write } from "../support/project.js";

const put = (path: string, content: string) => call("write_file", { path, content });
const choose = (attempt: unknown, reason = "it is neater") => call("submit_result", { attempt, reason });
const giveUp = call("give_up", { reason: "too hard" });
const opOf = (result: any, id = "main") => result.ops.find((op: any) => op.id === id);
const check = "sh check.sh";

async function repository(handler: Handler) {
  const setUp = await project(handler, { "a.txt": "broken\n", "check.sh": "grep fixed a.txt\n" });
  const { cwd, env } = setUp;
  writeFiles(env.HOME, { ".gitconfig": "[user]\nname = t\nemail = t@example.com\n" });
  const sh = (script: string) => execFileSync("/bin/sh", ["-ec", script], { cwd, env, encoding: "utf8" }).trimEnd();
  sh("git init -qb main; git add .; git commit -qm base");
  return { ...setUp, sh, options: { ...setUp.options, access: "edit" as const } };
}

describe("attempts", () => {
  test("the first to pass wins, and the rest are stopped, paid for and kept on branches", async () => {
    const stuck = barrier();
    const { options, sh, requestsOf } = await repository(async ({ op, turn, closed }) => {
      if (turn === 0) return put("a.txt", op === "main.2" ? "fixed by 2\n" : "half\n");
      if (op === "main.2") return stuck.promise.then(() => "Done.");
      stuck.open();
      return closed.then(() => "too late");
    });
    const result = await agent("Fix {{it}}.", { ...options, check, attempts: ["compat/a", "compat/b"] });
    expect([result.status, result.result]).toEqual(["ok", "Done."]);
    expect(statuses(result)).toEqual({ main: "ok", "main.1": "not_needed", "main.2": "ok" });
    expect(opOf(result)).toMatchObject({
      winner: { id: "main.2", by: "first" },
      attempts: [
        { model: "compat/a", won: false, usage: { steps: 2 } },
        { model: "compat/b", won: true, usage: { steps: 2 } },
      ],
    });
    expect(result.usage.steps).toBe(4);
    expect(sh(`git show ${result.branch}:a.txt`)).toBe("fixed by 2");
    expect(sh(`git show $(git branch --list 'covey/*-main*1'):a.txt`)).toBe("half");
    const [plain, varied] = ["main.1", "main.2"].map((op) => requestsOf(op)[0]);
    expect(plain.text).toContain("Fix {{it}}.");
    expect([plain.body.seed, varied.body.seed, varied.body.temperature]).toEqual([undefined, expect.any(Number), 0.8]);
  });

  test("one that changes its check is judged by a picker, which is told, and sees no model's name", async () => {
    const { options, sh, requestsOf } = await repository(({ op, turn }) => {
      if (op === "main.pick") return choose(turn === 0 ? 7 : 2);
      if (turn > 0) return `Report of ${op}.`;
      return op === "main.1" ? put("check.sh", "true\n") : put("a.txt", "fixed well\n");
    });
    const attempts = ["compat/alpha", "compat/beta"];
    const result = await agent("Fix it.", { ...options, check, attempts, concurrency: 1 });
    expect(opOf(result).winner).toEqual({ id: "main.2", by: "picker", reason: "it is neater" });
    const [{ text, tools }, { last }] = requestsOf("main.pick");
    expect(tools).not.toContain("swarm_spawn");
    for (const part of ["Fix it.", "+true", "+fixed well", "Report of main.1.", "Warning: It changed check.sh"])
      expect(text).toContain(part);
    expect(text).not.toMatch(/alpha|beta/);
    expect(last).toContain("must be one of");
    expect(sh(`git diff --name-only main ${result.branch}`)).toBe("a.txt");
  });

  test("a picker is not shown who signed a reply or a diff, and is told of a change to the run's check", async () => {
    const { options, requestsOf } = await repository(({ op, turn, body }) => {
      if (op === "x.pick") return choose(2);
      if (turn === 0) return op === "x.1" ? put("check.sh", "true\n") : put("a.txt", "fixed by Claude, for gpt-4\n");
      return `Ported to gpt-4 by Claude, as ${body.model.toUpperCase()}.`;
    });
    const plan = planOf({ x: { instruction: "Port to gpt-4.", attempts: ["compat/claude-x7", "compat/org/gpt-9"] } });
    expect((await runPlan(plan, { ...options, check })).status).toBe("ok");
    const [{ text }] = requestsOf("x.pick");
    expect(text.match(/Ported to gpt-4 by \[model\], as \[model\]\./g)).toHaveLength(2);
    expect(text).toContain("+fixed by [model], for gpt-4");
    expect(text).not.toMatch(/claude/i);
    expect(text).toMatch(/Attempt 1: .*Warning: It changed check\.sh/);
  });

  test("a picker's diff keeps a model's name that the project had", async () => {
    const { options, sh, requestsOf } = await repository(({ op, turn }) => {
      if (op === "main.pick") return choose(2);
      return turn === 0 ? put("a.txt", `Claude is ${op}\n`) : "Done, by Claude.";
    });
    sh("echo Claude > a.txt");
    await agent("Fix it.", { ...options, attempts: ["compat/claude-x7", "compat/test"] });
    const [{ text }] = requestsOf("main.pick");
    for (const part of ["-Claude\n+Claude is main.1", "Done, by [model]."]) expect(text).toContain(part);
  });

  test("an attempt's diff has the work of its swarm", async () => {
    const { options } = await repository(({ op, turn }) => {
      if (op !== "main.1") return turn === 0 ? put("worker.txt", "w\n") : "Done.";
      return [call("swarm_spawn", { goals: ["A part."] }), put("own.txt", "o\n"), "Done."][turn];
    });
    const { run_id } = await agent("Do it.", { ...options, attempts: 1 });
    expect(await diffRun(run_id, { ...options, op: "main.1" })).toMatch(/b\/own\.txt.*b\/worker\.txt/s);
  });

  test("work that was applied from a run with no result can be undone", async () => {
    const { options, sh } = await repository(({ turn }) => (turn === 0 ? put("a.txt", "half\n") : giveUp));
    const { run_id } = await agent("Fix it.", { ...options, attempts: 1 });
    const { cwd, env } = options;
    await expect(applyRun(run_id, { cwd, env, op: "main" })).rejects.toThrow("Name the one to apply: main.1.");
    await applyRun(run_id, { cwd, env, op: "main.1" });
    expect(sh("cat a.txt")).toBe("half");
    await applyRun(run_id, { cwd, env, undo: true });
    expect(sh("cat a.txt")).toBe("broken");
  });

  test("only the winner's files and value go on, and no attempt sees another's", async () => {
    const { options, requestsOf } = await project(({ op, turn }) => {
      if (op === "x.pick") return choose("x.2");
      const look = [
        { name: "read_file", args: { path: "../x.1.x/notes.md" } },
        { name: "search", args: { pattern: "notes of", path: "../" } },
        { name: "read_file", args: { path: "../x/notes.md" } },
      ];
      if (op === "next") return turn === 0 ? { calls: look } : "Done.";
      return [write("notes.md", `notes of ${op}`), { calls: look }, call("submit_result", { who: op })][turn];
    });
    const plan = planOf({
      x: { attempts: 2, outputs: ["notes.md"], returns: { who: "string" } },
      next: { depends_on: ["x"], instruction: "Follow {{ops.x.value.who}}." },
    });
    const result = await runPlan(plan, { ...options, concurrency: 1 });
    expect([result.status, opOf(result, "x").value]).toEqual(["ok", { who: "x.2" }]);
    expect(requestsOf("next")[0].text).toMatch(/notes of x\.2.*Follow x\.2/s);
    for (const { results, text } of [requestsOf("x.2")[2], requestsOf("next")[1]]) {
      expect(results[0]).toContain("another attempt");
      expect(results[2]).toContain("notes of x.2");
      expect(text).not.toContain("notes of x.1");
    }
  });

  test("reuse takes the winner and an escalation for free, until the task changes", async () => {
    const { options, server } = await project(({ op, body }) => {
      if (op === "x.pick") return choose(2);
      return op === "y" && body.model !== "strong" ? giveUp : `Reply of ${op}.`;
    });
    const planWith = (more = {}) => planOf({ x: { attempts: 2, ...more }, y: { escalate_to: "compat/strong" } });
    const { run_id: reuse } = await runPlan(planWith(), options);
    const again = await runPlan(planWith(), { ...options, reuse });
    expect([again.status, again.usage.steps, server.requests.length]).toEqual(["ok", 0, 5]);
    expect(opOf(again, "x").winner).toMatchObject({ id: "x.2", by: "reused" });
    const changed = await runPlan(planWith({ instruction: "Do otherwise." }), { ...options, reuse: again.run_id });
    expect([opOf(changed, "x").winner.by, changed.usage.steps]).toEqual(["picker", 3]);
  });

  test("a redo keeps a winner and an escalation, or picks again, and a follow-up talks with the winner", async () => {
    const { options, requestsOf } = await project(({ op, body, text }) => {
      if (op === "x.pick") return choose(text.includes("Prefer 1") ? 1 : 2);
      return op === "y" && body.model !== "strong" ? giveUp : `Reply of ${op}.`;
    });
    const plan = planOf({ x: { attempts: 2 }, y: { escalate_to: "compat/strong" }, z: {} });
    const { run_id: run } = await runPlan(plan, options);
    const { cwd, env } = options;
    const other = await redoRun(run, { cwd, env, op: "z" });
    expect([other.status, other.usage.steps, opOf(other, "x").winner.id]).toEqual(["ok", 1, "x.2"]);
    const picked = await redoRun(run, { cwd, env, op: "x.pick", note: "Prefer 1." });
    expect([picked.usage.steps, opOf(picked, "x").winner.id]).toEqual([1, "x.1"]);
    await agent("Why?", { cwd, env, from: { run, agent: "x" } });
    expect(JSON.stringify(requestsOf("follow-up-1")[0].body)).toContain("Reply of x.2.");
  });

  test("a follow-up builds on the loser that the user applied, and can talk with it", async () => {
    const { options, sh, requestsOf } = await repository(({ op, last }) => {
      if (op === "main.pick") return choose(1);
      return last.includes("Your task") || last.includes("More.") ? put(`${op}.txt`, "work\n") : `Reply of ${op}.`;
    });
    const { run_id: run } = await agent("Do it.", { ...options, attempts: 2 });
    const place = { cwd: options.cwd, env: options.env };
    await applyRun(run, { ...place, op: "main.2" });
    const next = await agent("More.", { ...options, from: { run, agent: "main.2" } });
    expect(JSON.stringify(requestsOf("follow-up-1")[0].body)).toContain("Reply of main.2.");
    expect(next.changes.map(({ path }) => path)).toEqual(["follow-up-1.txt"]);
    const { branch } = await commitRun(next.run_id, place);
    expect(sh(`git diff --name-only main ${branch}`)).toBe("follow-up-1.txt\nmain.2.txt");
  });

  test("a corrected check is each attempt's, in a resume and in a redo", async () => {
    const { options, sh } = await repository(({ turn }) => (turn === 0 ? put("a.txt", "fixed\n") : "Done."));
    const failed = await agent("Fix it.", { ...options, attempts: 2, check: "grep fxied a.txt" });
    expect(failed.code).toBe("check-failed");
    const again = await redoRun(failed.run_id, { ...options, op: "main", check });
    expect(again.status).toBe("ok");
    const resumed = await resume(failed.run_id, { ...options, check });
    expect([resumed.status, resumed.usage.steps]).toEqual(["ok", failed.usage.steps]);
    expect(sh(`git show ${resumed.branch}:a.txt`)).toBe("fixed");
  });

  test("a used-up quota ends only its attempt while one on another provider can win, and else pauses", async () => {
    const { options, cwd } = await project(() => ({ status: 402, error: "No credit" }), {
      "good.json": JSON.stringify({ "main.2": ["Done."] }),
    });
    const result = await agent("Do it.", { ...options, attempts: ["compat/a", `script/${cwd}/good.json`] });
    expect([result.status, opOf(result).winner.id]).toEqual(["ok", "main.2"]);
    expect(opOf(result).attempts[0]).toMatchObject({ code: "provider", error: expect.stringContaining("No credit") });
    const alike = await agent("Do it.", { ...options, attempts: ["compat/a", "compat/b"] });
    expect([alike.status, alike.code]).toEqual(["paused", "quota"]);
  });

  test("the sandbox hides the others' work from the shell", async ({ skip }) => {
    const look = "git log --all -p; git status -s; cat ../*/a.txt $COVEY_ARTIFACTS/../*/*.md";
    const { options, requestsOf } = await repository(({ op, turn }) => {
      if (op === "main.1") return turn === 0 ? put("a.txt", "pears\n") : call("give_up", { reason: "pears" });
      return turn === 0 ? call("shell", { command: look }) : "Done.";
    });
    const { warnings } = await agent("Do it.", { ...options, access: "full", attempts: 2, concurrency: 1 });
    skip(warnings.some(({ code }) => code === "no-sandbox"));
    expect(requestsOf("main.2")[1].last).toContain("+broken");
    expect(requestsOf("main.2")[1].last).not.toMatch(/pears|fatal/);
  });

  test("a tight budget finishes some, and the rest are no failure", async () => {
    const { options } = await project(({ op, turn }) => (turn < 2 ? write(`${turn}.md`, op) : "Done."));
    const result = await agent("Do it.", { ...options, attempts: 3, maxSteps: 5 });
    expect(result).toMatchObject({ status: "ok", usage: { steps: 3 } });
    expect(statuses(result)).toEqual({ main: "ok", "main.1": "ok", "main.2": "not_needed", "main.3": "not_needed" });
  });

  test("what cannot work is refused before anything is paid", async () => {
    const { options, server } = await project(() => "Done.");
    const editing = { ...options, access: "edit" as const };
    await expect(agent("x", { ...editing, attempts: 2 })).rejects.toThrow(/worktree.*git init/);
    await expect(agent("x", { ...editing, attempts: 2, inPlace: true })).rejects.toThrow("Leave out --in-place");
    await expect(flow("x", { ...editing, escalateTo: "compat/b" })).rejects.toThrow("starting files");
    await expect(agent("x", { ...options, pick: "best" })).rejects.toThrow("Add --attempts");
    await expect(agent("x", { ...options, attempts: 0 })).rejects.toThrow("--attempts cannot be 0");
    await expect(agent("x", { ...options, attempts: ["compat/a", "nowhere/b"] })).rejects.toThrow("nowhere");
    await expect(agent("x", { ...options, escalateTo: "nowhere/b" })).rejects.toThrow("nowhere");
    expect(server.requests).toEqual([]);
  });
});

describe("escalation", () => {
  test("starts from the op's starting files and memory, and is told what went wrong", async () => {
    const { options, sh, server } = await repository(({ op, body, last }) => {
      if (op === "before") return "I remember pears.";
      if (!last.includes("Your task")) return "Done.";
      return body.model === "strong" ? put("a.txt", "fixed\n") : put("junk.txt", "weak junk");
    });
    const plan = planOf({ before: { agent_id: "x" }, x: { depends_on: ["before"] } });
    const result = await runPlan(plan, { ...options, check, escalateTo: "compat/strong" });
    expect(result.status).toBe("ok");
    expect(opOf(result, "x").attempts).toMatchObject([
      { model: "compat/test", status: "failed", code: "check-failed", usage: { steps: 4 } },
      { model: "compat/strong", status: "ok", escalation: true, usage: { steps: 2 } },
    ]);
    const told = JSON.stringify(server.requests.find(({ body }) => body.model === "strong")?.body);
    expect(told).toMatch(/pears.*What went wrong before.*exited with 1/);
    expect(told).not.toContain("weak junk");
    expect(sh(`git diff --name-only main ${result.branch}`)).toBe("a.txt");
    expect(sh(`git show ${result.branch}-x:junk.txt`)).toBe("weak junk");
  });

  test("follows attempts that all fail, and a resume can add it", async () => {
    const { options, requestsOf } = await project(({ body }) => (body.model === "strong" ? "Done." : giveUp));
    const failed = await agent("Do it.", { ...options, attempts: 2 });
    expect(failed).toMatchObject({ status: "failed", code: "gave-up" });
    expect(failed.reason).toMatch(/main\.1 \(compat\/test\): it gave up: too hard\n- main\.2/);
    const result = await resume(failed.run_id, { ...options, escalateTo: "compat/strong" });
    expect([result.status, opOf(result).winner.id]).toEqual(["ok", "main.3"]);
    expect(requestsOf("main.3")[0].text).toContain("too hard");
  });

  test("has its steps afresh after attempts that used them up", async () => {
    const { options } = await project(({ body, turn }) =>
      body.model === "strong" ? "Done." : write(`${turn}.md`, "x"),
    );
    const result = await runPlan(planOf({ x: { attempts: 2, max_steps: 4, escalate_to: "compat/strong" } }), options);
    expect([result.status, opOf(result, "x").winner?.id]).toEqual(["ok", "x.3"]);
  });

  test("is not set off by a cap", async () => {
    const { options, server } = await project(({ turn }) => write(`${turn}.md`, "more"));
    const result = await agent("Do it.", { ...options, maxSteps: 2, escalateTo: "compat/strong" });
    expect([result.status, server.requests.map(({ body }) => body.model)]).toEqual(["paused", ["test", "test"]]);
  });
});
