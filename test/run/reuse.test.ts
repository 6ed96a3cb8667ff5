import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, removeRun, resume, runPlan, showRun } from "../../src/index.js";
import { writeFiles } from "../support/files.js";
import { artifact, call, planOf, project, write } from "../support/project.js";

const why = (result: any) => Object.fromEntries(result.ops.map((op: any) => [op.id, op.reused || op.why_ran]));

const plan = (changes = {}) =>
  planOf({ count: { outputs: ["n.md"], ...changes }, find: {}, report: { depends_on: ["count", "find"] } });

/** `count` reads a.txt and writes its length, `find` searches, and `report` depends on both. */
async function built() {
  const setUp = await project(
    ({ op, turn, results }) => {
      if (op === "count")
        return [call("read_file", { path: "a.txt" }), write("n.md", `${results[0]?.length}`)][turn] ?? "counted";
      return op === "find" && turn === 0 ? call("search", { pattern: "needle" }) : `${op}: ${results[0]}`;
    },
    { "a.txt": "one", "b.txt": "needle" },
  );
  const first = await runPlan(plan(), setUp.options);
  return {
    ...setUp,
    first,
    again: (next = plan(), more = {}) => runPlan(next, { ...setUp.options, reuse: "last", ...more }),
  };
}

test("an unchanged plan costs nothing, whatever else changed in the project, and can be reused in turn", async () => {
  const { again, first, cwd, server } = await built();
  const before = server.requests.length;
  writeFiles(cwd, { "other.txt": "unread" });
  for (const result of [await again(), await again()]) {
    expect(why(result)).toEqual({ count: true, find: true, report: true });
    expect([result.result, artifact(result, "count/n.md"), result.usage.steps]).toEqual([first.result, "3", 0]);
  }
  expect(server.requests).toHaveLength(before);
});

test("a changed read runs its op again, and its dependants only if the bytes differ", async () => {
  const { again, cwd } = await built();
  writeFiles(cwd, { "a.txt": "two" });
  expect(why(await again())).toEqual({ count: "the result of read_file a.txt changed", find: true, report: true });
  writeFiles(cwd, { "new.txt": "needle" });
  expect(why(await again())).toEqual({
    count: true,
    find: "the result of search needle changed",
    report: "its inputs changed",
  });
});

test("each op says why it ran", async () => {
  const { again, cwd } = await built();
  expect(why(await again(plan({ instruction: "Count." }))).count).toBe("its instruction changed");
  expect(why(await again(plan({ instruction: "Count.", guidance: "Carefully." }))).count).toBe("its guidance changed");
  expect(why(await again(plan(), { model: "compat/other" })).find).toBe("its model changed");
  writeFiles(cwd, { ".covey/roles/generalist.md": "Be brief." });
  expect(why(await again()).find).toBe("its role, tools or access changed");
  expect(why(await again(plan(), { contextPaths: ["b.txt"] })).find).toBe("its inputs changed");
});

test("an agent's later op has the reused memory, and runs again if that memory changed", async () => {
  const { options, requestsOf } = await project(({ op }) => `said ${op}`);
  const two = (first: string, second: string) =>
    planOf({ one: { agent_id: "a", instruction: first }, two: { agent_id: "a", instruction: second } });
  await runPlan(two("A", "B"), options);
  expect(why(await runPlan(two("A", "C"), { ...options, reuse: "last" }))).toEqual({
    one: true,
    two: "its instruction changed",
  });
  expect(JSON.stringify(requestsOf("two")[1].body)).toContain("said one");
  expect(why(await runPlan(two("D", "C"), { ...options, reuse: "last" })).two).toBe(
    "its agent's earlier memory changed",
  );
});

test("after a command, any change to the project counts, and a reused command does not run again", async () => {
  const command = 'date +%N > "$COVEY_ARTIFACTS/t.txt"';
  const { options, cwd } = await project(({ turn }) => (turn === 0 ? call("shell", { command }) : "done"), {
    "a.txt": "one",
  });
  const run = (reuse?: string) => runPlan(planOf({ a: { outputs: ["t.txt"] } }), { ...options, access: "full", reuse });
  const [first, second] = [await run(), await run("last")];
  expect([why(second).a, second.result]).toEqual([true, first.result]);
  writeFiles(cwd, { "unrelated.txt": "x" });
  expect(why(await run("last")).a).toContain("the project changed");
});

test("a reused op makes its edits again, keeps its answer and reuses its workers", async () => {
  const replies = [
    call("ask_user", { question: "?" }),
    call("swarm_spawn", { goals: ["g"] }),
    call("edit_file", { path: "a.txt", old_text: "one", new_text: "two" }),
  ];
  const { options, cwd } = await project(({ op, turn }) => (op === "a" && replies[turn]) || "done", {
    "a.txt": "one",
    ".covey/roles/generalist.md": "---\ntools: edit_file, swarm_spawn\n---\nWork.",
  });
  await runPlan(planOf({ a: {} }), { ...options, access: "edit", user: { ask: async () => "yes" } });
  writeFiles(cwd, { "a.txt": "one" });
  const result = await runPlan(planOf({ a: {} }), { ...options, access: "edit", reuse: "last" });
  expect([why(result), result.usage.steps]).toEqual([{ a: true, "a.w1": true }, 0]);
  expect(readFileSync(join(cwd, "a.txt"), "utf8")).toBe("two");
});

test("a plan that gains its first list still reuses its other ops", async () => {
  const { options } = await project(() => "Done.");
  await runPlan(planOf({ a: {} }), options);
  const result = await runPlan(planOf({ a: {}, each: { for_each: [1] } }), { ...options, reuse: "last" });
  expect(why(result)).toMatchObject({ a: true, "each.1": "it is new" });
});

test("an item that has moved in its list gets no other item's result, nor that of its worker", async () => {
  const { options } = await project(
    ({ op, turn, text, results }) => {
      const parent = op.replace(/\.w1$/, "");
      const command = `cat "$COVEY_ARTIFACTS/../${parent}/item.md"`;
      if (parent !== op) return turn === 0 ? call("shell", { command }) : `Saw ${/pears|plums|figs/.exec(results[0])}.`;
      const item = /Your item.*: (\w+)/.exec(text)?.[1] ?? "";
      const replies = [write("item.md", item), call("swarm_spawn", { goals: ["Look at my item.md."] })];
      return replies[turn] ?? `${item}: ${/Saw \w+/.exec(results[0])}`;
    },
    { ".covey/roles/generalist.md": "---\ntools: shell, write_artifact, swarm_spawn\n---\nWork." },
  );
  const run = async (for_each: string[], reuse?: string) => {
    const plan = planOf({ each: { agent_id: "a", for_each } });
    const result = await runPlan(plan, { ...options, access: "full", reuse });
    expect(result.result.match(/\w+: Saw \w+/g)).toEqual(for_each.map((item) => `${item}: Saw ${item}`));
    return result.ops.flatMap(({ id, reused, parent }) => (reused && !parent ? id : []));
  };
  await run(["pears", "plums"]);
  expect(await run(["pears", "figs", "plums"], "last")).toEqual(["each.1"]);
});

test("a follow-up talks on with one agent, and leaves its run as it was", async () => {
  const { options, first, server } = await built();
  await expect(agent("Why?", { ...options, from: { run: "last", agent: "fnd" } })).rejects.toThrow(
    'Did you mean "find"?',
  );
  await agent("Why?", { ...options, from: { run: "last", agent: "find" } });
  const result = await agent("And then?", { ...options, from: { run: "last", agent: "find" } });
  expect(server.requests.at(-1)).toMatchObject({
    op: "follow-up-2",
    text: expect.stringMatching(/Do find.*needle.*Why\?.*And then\?/s),
  });
  expect(artifact(result, "count/n.md")).toBe("3");
  expect(await showRun(first.run_id, options)).toEqual(first);
});

test("after a command, a change to any artifact upstream counts", async () => {
  let version = "1";
  const { options } = await project(({ op, turn }) =>
    op === "a" ? version : op === "c" && turn === 0 ? call("shell", { command: "true" }) : "same",
  );
  const chain = () => planOf({ a: { instruction: version }, b: { depends_on: ["a"] }, c: { depends_on: ["b"] } });
  await runPlan(chain(), { ...options, access: "full" });
  version = "2";
  expect(why(await runPlan(chain(), { ...options, access: "full", reuse: "last" })).c).toContain(
    "an artifact upstream changed",
  );
});

test("a worker asks its parent again, whose answer may have changed", async () => {
  const { options, cwd } = await project(
    ({ op, turn, results }) => {
      if (op !== "a") return turn === 0 ? call("ask_user", { question: "Colour?" }) : `painted ${results[0]}`;
      const answer = call("swarm_answer", { child_id: "w1", answer: results[0] });
      return [call("swarm_spawn", { goals: ["g"] }), call("read_file", { path: "c.txt" }), answer][turn] ?? results[0];
    },
    { "c.txt": "red", ".covey/roles/generalist.md": "---\ntools: read_file, swarm_spawn\n---\nWork." },
  );
  const run = (reuse?: string) => runPlan(planOf({ a: {} }), { ...options, reuse });
  await run();
  expect((await run("last")).usage.steps).toBe(0);
  writeFiles(cwd, { "c.txt": "blue" });
  expect((await run("last")).result).toContain("painted blue");
});

test("a run goes on when the run that it reuses has been deleted", async () => {
  const { again, first, options } = await built();
  await again(plan({ instruction: "Count." }), { maxSteps: 1 });
  await removeRun(first.run_id, options);
  const result = await resume("last", { ...options, maxSteps: 20 });
  expect([result.status, why(result).report]).toEqual(["ok", `run ${first.run_id} cannot be read any more`]);
});
