import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { JOURNAL_VERSION } from "../../src/engine/events.js";
import * as covey from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { startModelServer } from "../support/model-server.js";
import { cleanEnv } from "../support/project.js";
import { bytesIn, ending, patchOf, userFiles, views } from "./released/observe.js";
import { changeEveryDefault, moveIn, restore, STORED } from "./released/restore.js";
import { modelOf } from "./released/scenarios.js";

/** vN/ is a run that covey stored at journal version N, stopped at a question. Never make one again. */
const FIXTURES = join(import.meta.dirname, "../fixtures/runs");

test.for(Array.from({ length: JOURNAL_VERSION }, (_, i) => `v${i + 1}`))(
  "a run stored as %s opens whole and goes on",
  async (version) => {
    const cwd = tempDir({
      "script.yaml": readFileSync(join(FIXTURES, "script.yaml")),
      ".covey/roles/lead.md": "---\ntools: swarm_spawn\n---\nLead.",
    });
    cpSync(join(FIXTURES, version), join(cwd, ".covey/runs"), { recursive: true });
    const options = { cwd, env: cleanEnv() };
    expect(await covey.showRun("last", options)).toMatchObject({
      run_id: readdirSync(join(FIXTURES, version))[0],
      status: "needs_user_input",
      questions: [{ id: "plums-q1", options: ["one", "six"] }],
      verdicts: [{ op_id: "review", approved: false }],
      usage: { steps: 9 },
    });
    expect(await covey.showOp("last", "lead.w2", options)).toContainEqual({ type: "reply", text: "Two pears." });
    expect(await covey.resume("last", { ...options, answers: { "plums-q1": "six" } })).toMatchObject({
      status: "ok",
      result: "Eleven pieces of fruit.",
      usage: { steps: 13 },
    });
  },
);

const RUNS = Object.entries(STORED).flatMap(([version, scenarios]) =>
  Object.entries(scenarios).map(([name, scenario]) => [version, name, scenario] as const),
);

describe.for(RUNS)("the %s run %s", ([version, name, scenario]) => {
  test("reads as its release read it, and reading changes no byte", async () => {
    const { cwd, env, ...released } = restore(name, { version });
    const where = { cwd, env };
    moveIn(env, scenario);
    const before = bytesIn(cwd);
    expect(await covey.showRun("last", where)).toMatchObject(released.show);
    expect(await patchOf(covey, where)).toEqual(
      scenario.inProgress ? expect.stringMatching(scenario.inProgress) : released.diff,
    );
    expect(await views(covey, where)).toMatchObject(released.views);
    expect(bytesIn(cwd)).toEqual(before);

    if (!released.diff) return;
    await covey.applyRun("last", where);
    expect(userFiles(cwd)).toEqual(released.applied);
  });

  // The Temporal suite resumes runs that need a cluster.
  if (scenario.temporal) return;
  test("resumes to the end that its release reached, by the same calls", async () => {
    const { cwd, env, ...released } = restore(name, { version });
    const server = await startModelServer(modelOf(scenario, released.asked));
    // The tests of the upgrade change the defaults for version 1.
    const where = { cwd, env: { ...env, COVEY_BASE_URL: server.url, ...(version !== "v1" && changeEveryDefault()) } };
    moveIn(where.env, scenario);
    const untouched = userFiles(cwd);
    const end = await ending(covey, where, scenario.resume, server);
    expect(end).toMatchObject(released.ending);
    expect(Object.keys(end.ops).sort()).toEqual(Object.keys(released.ending.ops).sort());
    expect(await covey.showRun("last", where)).toMatchObject({ status: end.status, result: end.result });
    expect(userFiles(cwd)).toEqual(untouched);
  });
});
