import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, useCli } from "../support/cli.js";
import { tempDir } from "../support/files.js";
import { call, cleanEnv, planOf, project } from "../support/project.js";

const covey = useCli();
const MODEL = ["--model", "compat/test"];

test("the scripted example runs, and runs, show, graph and rm look at it", async () => {
  const examples = tempDir();
  cpSync(join(ROOT, "examples"), examples, { recursive: true, filter: (path) => !path.includes(".covey") });
  const at = { cwd: join(examples, "shop"), env: cleanEnv() };
  const run = await covey(["flow", "-", "--model", "script/../review.script.yaml"], {
    ...at,
    input: "\ufeffReview src/\r\n",
  });
  expect(run).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^# Four defects/),
    stderr: expect.stringMatching(/scripted.*verify +ok.*Files: /s),
  });

  const [{ run_id, goal }] = (await covey(["runs", "--json"], at)).json;
  expect(goal).toBe("Review src/");
  expect((await covey(["show", run_id.slice(0, 12), "--json"], at)).json).toMatchObject({
    run_id,
    status: "ok",
    result: run.stdout.trimEnd(),
  });
  expect((await covey(["show", "last", "--op", "_plan"], at)).stdout).toContain("call submit_plan");
  expect((await covey(["graph", "last", "--format", "mermaid"], at)).stdout).toMatch(/^flowchart.*verify/s);
  expect((await covey(["rm", "last"], at)).code).toBe(0);
  expect((await covey(["runs", "--json"], at)).json).toEqual([]);
});

test("check names each problem's line, and run refuses the plan before any call", async () => {
  const plan = "agents:\n  - {id: a, role: critc}\noperations:\n  - {id: x, agent_id: a, instruction: Write x.md.}\n";
  const at = await project(() => "done", { "plan.yaml": plan });
  const checked = await covey(["check", "plan.yaml", "--json"], at);
  expect([checked.code, checked.json]).toMatchObject([
    2,
    { valid: false, problems: [{ code: "unknown-role", severity: "error", line: 2 }] },
  ]);
  expect(await covey(["run", "plan.yaml", ...MODEL], at)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("plan.yaml:2: error unknown-role"),
  });
  expect(at.server.requests).toEqual([]);
});

test("a dry run prints a plan that check accepts", async () => {
  const at = await project(() => call("submit_plan", planOf({ a: { instruction: "Write a.md." } })));
  const { stdout, code } = await covey(["flow", "Work", "--dry-run", ...MODEL], at);
  const cwd = tempDir({ "plan.yaml": stdout });
  expect([code, (await covey(["check", "plan.yaml"], { ...at, cwd })).code]).toEqual([0, 0]);
});

test("a question exits 3 with the exact command, which a new process runs", async () => {
  const { cwd, env } = await project(({ turn, results }) =>
    turn === 0 ? call("ask_user", { question: "Which?" }) : `heard ${results[0]}`,
  );
  const elsewhere = { cwd: tempDir(), env };
  const { code, stderr } = await covey(["agent", "Go", "--cwd", cwd, ...MODEL], elsewhere);
  const words = /covey (answer .*)/.exec(stderr)![1].replace('"YOUR ANSWER"', "this").split(" ");
  expect([code, await covey(words, elsewhere)]).toMatchObject([3, { code: 0, stdout: "heard this\n" }]);
});

test("swarm takes goals typed, from a file as Windows saves it, and for each file", async () => {
  const at = await project(({ text }) => /Your task\n(.*)/.exec(text)![1], {
    "goals.txt": "\ufeffLint {{item}}\r\n\r\n",
    "src/a$&.js": "",
    "src/b.js": "",
    "node_modules/c.js": "",
  });
  const { json } = await covey(
    ["swarm", "Read {{item}}", "--goals-file", "goals.txt", "--each", "**/*.js", "--json", ...MODEL],
    at,
  );
  expect(json.reports.map(({ summary }) => summary)).toEqual([
    "Read src/a$&.js",
    "Lint src/a$&.js",
    "Read src/b.js",
    "Lint src/b.js",
  ]);
});

test("depth carries into a covey that an agent starts, whatever flags it passes", async () => {
  const command = () =>
    `cd "$COVEY_ARTIFACTS" && ${process.execPath} ${covey.main()} agent Again --yolo --max-depth 99 ${MODEL.join(" ")}`;
  const at = await project(({ turn, results }) => (turn === 0 ? call("shell", { command: command() }) : results[0]));
  const { stdout } = await covey(["agent", "Go", "--yolo", ...MODEL], at);
  expect(stdout).toContain("This run would be at depth 2, and the max depth is 2");
  expect(new Set(at.server.requests.map(({ run }) => run)).size).toBe(2);
});

test("exit codes tell failed from paused", async () => {
  const plan = JSON.stringify(planOf({ a: {}, b: { depends_on: ["a"] } }));
  const at = await project(({ op }) => (op === "a" ? "done" : { status: 400, error: "no" }), { "plan.json": plan });
  expect(await covey(["run", "plan.json", "--max-steps", "1", ...MODEL], at)).toMatchObject({
    code: 4,
    stderr: expect.stringMatching(/covey resume \S+ --max-steps/),
  });
  expect(await covey(["resume", "--max-steps", "9"], at)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("kept 1 of 2 ops"),
  });
});

test.for([
  [["flow"], "missing required argument"],
  [["flow", " ", ...MODEL], "goal is empty"],
  [["flow", "x", "--max-cost", "lots"], "--max-cost"],
  [["flow", "x", "--model", "antropic"], 'Did you mean "anthropic"?'],
  [["flow", "x", "--model", "anthropic"], "ANTHROPIC_API_KEY"],
  [["flow", "x", "--role-model", "critc=openai"], 'Did you mean "critic"?'],
  [["run", "nowhere.yaml"], "does not exist"],
  [["swarm", ...MODEL], "no goals"],
  [["show", "last"], "no runs"],
  [["runs", "--cwd", "nowhere"], "not a folder"],
] as const)("covey %j exits 2 and names the cause", async ([args, cause]) => {
  const { code, stdout, stderr } = await covey([...args], { cwd: tempDir(), env: cleanEnv() });
  expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(cause) });
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("roles and doctor say what is there", async () => {
  const at = await project(() => "");
  const env = { ...at.env, OLLAMA_HOST: at.server.url.replace("/v1", "") };
  const planner = (await covey(["roles", "--json"], at)).json.find(({ name }) => name === "orchestrator");
  expect(planner).toMatchObject({
    model: null,
    effort: "high",
    yolo: false,
    tools: expect.arrayContaining(["read_file"]),
  });
  expect(readFileSync(planner.source, "utf8")).toContain(planner.description);
  expect((await covey(["doctor"], { ...at, env })).stdout).toMatch(
    /Runs use compat\/test.*anthropic +.*Set ANTHROPIC_API_KEY/s,
  );
});

test("every command's help has examples", async () => {
  const at = { cwd: tempDir(), env: cleanEnv() };
  const { stdout } = await covey(["--help"], at);
  const names = [...stdout.matchAll(/^ {2}(\w+) \[options\]/gm)].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["flow", "run", "resume", "apply", "ui", "mcp"]));
  for (const name of names) expect((await covey([name, "--help"], at)).stdout).toContain(`Examples:\n  covey ${name}`);
});
