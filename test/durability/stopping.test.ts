import { expect, onTestFinished, test, vi } from "vitest";
import { cancelRun, resume, runPlan, showRun } from "../../src/index.js";
import { useCli } from "../support/cli.js";
import { call, planOf, project, statuses } from "../support/project.js";
import { never, runStubborn, STUBBORN_FILES, stubbornPids, stubbornStarted, until } from "./support.js";

const covey = useCli();
const plan = planOf({ command: {}, request: {}, later: { depends_on: ["command"] } });
// Outside git, agents that may write take turns.
plan.agents[1].role = "explorer";
const RUN = ["run", "plan.json", "--model", "compat/test", "--access", "full", "--json"];

/** A project whose run hangs in a command and in a request, until it is resumed. */
async function hanging() {
  let hangs = true;
  const files = { "plan.json": JSON.stringify(plan), ...STUBBORN_FILES };
  const made = await project(({ op }) => (!hangs ? "Done." : op === "command" ? runStubborn : never()), files);
  return {
    ...made,
    async hung() {
      await stubbornStarted(made.cwd);
      await until(() => made.requestsOf("request").length > 0);
    },
    async expectStoppedAndResumable(more = {}) {
      expect(stubbornPids(made.cwd)).toEqual([]);
      await made.requestsOf("request")[0].closed;
      expect(made.server.requests).toHaveLength(2);
      hangs = false;
      expect((await resume("last", { ...made.options, ...more })).status).toBe("ok");
      expect(made.requestsOf("command")[1].results[0]).toContain("outcome is unknown");
    },
  };
}

/** Lets a test jump the clocks that covey's timeouts use. They also keep moving by themselves. */
function clock(): (minutes: number) => void {
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  return (minutes) => vi.advanceTimersByTime(minutes * 60_000);
}

test.for(["SIGINT", "SIGTERM", "SIGHUP"] as const)("%s ends every request and process", async (signal) => {
  const made = await hanging();
  const run = covey(RUN, made);
  await made.hung();
  run.child.kill(signal);
  const ended = await run;
  expect(ended.code).toBe(130);
  expect(ended.json.status).toBe("cancelled");
  expect(ended.stderr).toContain(`covey resume ${ended.json.run_id}`);
  await made.expectStoppedAndResumable();
});

test("covey cancel returns once every request and process has ended", async () => {
  const made = await hanging();
  const run = covey(RUN, made);
  await made.hung();
  const cancel = await covey(["cancel", "last"], made);
  expect(stubbornPids(made.cwd)).toEqual([]);
  expect(cancel).toMatchObject({ code: 0, stderr: expect.stringContaining("covey resume") });
  expect((await run).code).toBe(130);
  await made.expectStoppedAndResumable();
});

test("cancelling a dead run ends what it left running", async () => {
  const made = await hanging();
  const run = covey(RUN, made);
  await made.hung();
  run.child.kill("SIGKILL");
  await run;
  await cancelRun("last", made.options);
  expect((await showRun("last", made.options)).status).toBe("cancelled");
  await made.expectStoppedAndResumable();
});

test("--timeout pauses the run and ends every request and process", async () => {
  const pass = clock();
  const made = await hanging();
  const run = runPlan(plan, { ...made.options, access: "full", timeout: 180 });
  await made.hung();
  pass(3);
  expect(await run).toMatchObject({ status: "paused", reason: expect.stringContaining("--timeout") });
  await made.expectStoppedAndResumable({ timeout: 600 });
});

test("--op-timeout fails each op that is over it, and ends its requests and processes", async () => {
  const pass = clock();
  const made = await hanging();
  const run = runPlan(plan, { ...made.options, access: "full", opTimeout: 180 });
  await made.hung();
  pass(3);
  const result = await run;
  expect(statuses(result)).toEqual({ command: "failed", request: "failed", later: "skipped" });
  expect(result.reason).toContain("--op-timeout");
  await made.expectStoppedAndResumable();
});

test("--timeout counts across resumes, but not while the run is stopped", async () => {
  const pass = clock();
  const { options, server } = await project(({ turn }) => {
    pass(4);
    return turn < 3 ? call("ask_user", { question: `Question ${turn}?` }) : "Done.";
  });
  const answer = (n: number, more = {}) => resume("last", { ...options, answers: { [`a-q${n}`]: "Yes" }, ...more });
  await runPlan(planOf({ a: {} }), { ...options, timeout: 600, idleTimeout: 3600 });
  pass(600);
  expect((await answer(1)).status).toBe("needs_user_input");
  pass(600);
  const paused = await answer(2);
  expect(paused).toMatchObject({ status: "paused", reason: expect.stringContaining("--timeout of 600 s") });
  expect(paused.duration_ms).toBeLessThan(15 * 60_000);

  expect((await resume("last", options)).status).toBe("paused");
  expect(server.requests).toHaveLength(3);
  expect((await resume("last", { ...options, timeout: 3600, user: { ask: async () => "Yes" } })).status).toBe("ok");
});
