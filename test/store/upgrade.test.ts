import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { apply, createState } from "../../src/engine/apply.js";
import { StoredEvent } from "../../src/engine/events.js";
import * as covey from "../../src/index.js";
import { readJournal, upgradeJournal } from "../../src/store/journal.js";
import { findRunFolder } from "../../src/store/runs.js";
import { stepper, verdict } from "../engine/stepper.js";
import { startModelServer } from "../support/model-server.js";
import { call, cleanEnv, planOf, project } from "../support/project.js";
import { ending } from "./released/observe.js";
import { changeEveryDefault, restore } from "./released/restore.js";
import { modelOf, SCENARIOS } from "./released/scenarios.js";

const journalIn = (cwd: string) => findRunFolder(cwd, "last").journal;
const linesOf = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe.for(Object.entries(SCENARIOS).filter(([, { temporal }]) => !temporal))("the run %s", ([name, scenario]) => {
  test("comes out the same with every default changed, before and after its upgrade", async () => {
    const { cwd, ...released } = restore(name);
    const server = await startModelServer(modelOf(scenario, released.asked));
    const where = { cwd, env: cleanEnv({ COVEY_BASE_URL: server.url, ...changeEveryDefault() }) };
    const old = await covey.showRun("last", where);
    expect(old).toMatchObject(released.show);

    await upgradeJournal(journalIn(cwd), readJournal(journalIn(cwd)));
    expect(linesOf(journalIn(cwd))[0].version).toBe(2);
    expect(await covey.showRun("last", where)).toEqual(old);
    expect(await ending(covey, where, scenario.resume, server)).toMatchObject(released.ending);
  });
});

test("a run keeps the defaults that it began with for what it does after a resume", async () => {
  const goals = Array.from({ length: 8 }, (_, n) => `Goal ${n}.`);
  const { options } = await project(({ op, turn }) =>
    op === "main" ? ([call("ask_user", { question: "Go?" }), call("swarm_spawn", { goals })][turn] ?? "Done.") : "Ok.",
  );
  await covey.agent("Work.", options);
  const env = { ...options.env, ...changeEveryDefault() };
  const result = await covey.resume("last", { ...options, env, answers: { "main-q1": "Yes." } });
  expect(result).toMatchObject({ status: "ok", caps: { max_steps: 2000 }, usage: { steps: 11 } });
});

test("an upgrade that was killed half way loses nothing, and a watcher reads on across it", async () => {
  const { cwd, ...released } = restore("paused");
  const server = await startModelServer(modelOf(SCENARIOS.paused, released.asked));
  const where = { cwd, env: cleanEnv({ COVEY_BASE_URL: server.url }) };
  const journal = journalIn(cwd);
  writeFileSync(`${journal}.new`, readFileSync(journal).subarray(0, 700));
  const since = readJournal(journal);

  expect(await ending(covey, where, SCENARIOS.paused.resume, server)).toMatchObject(released.ending);

  const types = linesOf(journal).flatMap(({ decided = [] }) => decided.map(({ type }) => type));
  expect(types).toContain("ops.added");
  const [followed, fresh] = [readJournal(journal, { since }), readJournal(journal)];
  expect([followed.state.spent, followed.state.ending, followed.end]).toEqual([
    fresh.state.spent,
    fresh.state.ending,
    fresh.end,
  ]);
});

test.for([
  ["paused", "max-steps"],
  ["waiting", "needs-answer"],
  ["failed-check", "check-failed"],
  ["killed", "interrupted"],
])("the version 1 run %s has the code %s", async ([name, code]) => {
  expect((await covey.showRun("last", { cwd: restore(name).cwd, env: cleanEnv() })).code).toBe(code);
});

test.for([
  ["max-rounds", { maxRounds: 1 }],
  ["max-ops", { maxOps: 2 }],
] as const)("a version 1 run that %s stopped has that code, which its sentence does not give", ([code, caps]) => {
  const run = stepper({ plan: planOf({ a: {}, judge: { depends_on: ["a"], control: true } }) }, caps);
  run.accept();
  run.ok("a");
  run.ok("judge", verdict(false));
  run.end();
  const [created, ...rest] = run.events.map(({ decided: _, code: __, ...event }) =>
    StoredEvent.parse({ ...event, version: 1 }),
  );
  const state = createState(created as any);
  for (const event of rest) apply(state, event);
  expect(state.ending?.code).toBe(code);
});
