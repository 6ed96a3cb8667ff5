/** The runs that are kept at journal version 2. Between them they hold one of everything that it can store. */
import { join } from "node:path";
import { call, planOf, verdict, write } from "../../support/project.js";
import { ask, BASKET, insist, op, planFile, put, read, type Scenario, spawn, team } from "./scenarios.js";

const EDIT = ["--access", "edit", "--yes"];
const result = (value: object) => call("submit_result", value);
const giveUp = call("give_up", { reason: "Too hard." });
const tooLong = { status: 400, error: { message: "Too long.", code: "context_length_exceeded" } };
const lines = (word: string, count: number) => `${word} in the basket\n`.repeat(count);

export const SCENARIOS_2: Record<string, Scenario> = {
  // It stops at its second gate, in the middle of a list, with one message read and one not.
  "control-flow": {
    git: true,
    files: {
      "fruit.txt": "pears\nplums\n",
      ...planFile({
        inputs: { figs: false },
        agents: team({ maker: "implementer", clerk: "generalist" }),
        operations: [
          { id: "list", run: "cat fruit.txt" },
          { id: "go", ask: "Go on?", depends_on: ["list"] },
          op("figs", "clerk", { when: "inputs.figs" }),
          { id: "spare", run: "false", optional: true },
          {
            id: "each",
            depends_on: ["list", "go"],
            for_each: "ops.list.value.lines",
            operations: [
              op("add", "maker", { instruction: "Add {{item}}.", returns: { count: "integer" } }),
              { id: "many", ask: "So many {{item}}?", depends_on: ["add"], when: "ops.add.value.count > 5" },
            ],
          },
          op("polish", "clerk", { depends_on: ["go"], outputs: ["notes.md"], until: "round == 2", max_rounds: 3 }),
          op("report", "clerk", { depends_on: ["each", "polish"], check: "test -f plums.txt" }),
        ],
      }),
    },
    commands: [
      ["run", "plan.json", ...EDIT, "--setup", "true", "--protect", "fruit.txt"],
      (covey, where) => covey.tellRun("last", "Count in words.", where),
      (covey, where) => covey.resume("last", { ...where, answers: { "go-q1": "approve" } }),
      (covey, where) => covey.tellRun("last", "Be brief.", { ...where, op: "report" }),
    ],
    replies: {
      "each.1.add": [put("pears.txt", "two\n"), result({ count: 2 })],
      "each.2.add": [put("plums.txt", "six\n"), result({ count: 6 })],
      "polish.1": [call("write_artifact", { name: "notes.md", content: "Rough.", done: true })],
      "polish.2": [call("write_artifact", { name: "notes.md", content: "Smooth.", done: true })],
      report: ["Eight."],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "each.2.many-q1": "approve" } },
  },

  // One op is won by a picker's choice and one by the first to pass. The third waits in the middle of its escalation.
  attempts: {
    git: true,
    files: {
      ...BASKET,
      ...planFile(
        planOf({
          best: { attempts: 2 },
          first: { depends_on: ["best"], attempts: 2, concurrency: 1, check: "test -f plums.txt" },
          hard: { depends_on: ["first"], retries: 1, escalate_to: "compat/strong" },
        }),
      ),
    },
    commands: [["run", "plan.json", ...EDIT]],
    replies: {
      "best.1": [put("pears.txt", "one\n"), "Added a pear."],
      "best.2": [put("pears.txt", "two\n"), "Added pears."],
      "best.pick": [result({ attempt: 2, reason: "It has more." })],
      "first.1": ["Nothing to do.", put("plums.txt", "six\n"), "Added plums."],
      hard: [giveUp, giveUp, ask("How many figs?"), put("figs.txt", "one\n"), "Added a fig."],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "hard-q1": "One." } },
  },

  // A plan is sent back and then edited. Its run is redone, and the redo is followed up by a dry run.
  "redo-and-follow-up": {
    commands: [
      (covey, where) => {
        const edited = planOf({ count: {}, review: { depends_on: ["count"], control: true } }, { synthesis: true });
        const choices: any[] = [
          { action: "revise", feedback: "Count them." },
          { action: "edit", plan: edited },
        ];
        const preview = async () => choices.shift() ?? { action: "run" };
        return covey.flow("Count the fruit.", { ...where, model: "compat/test", user: { preview } });
      },
      ["redo", "last", "--op", "review", "--note", "Look again."],
      ["flow", "Now weigh it.", "--run", "last", "--dry-run"],
    ],
    replies: {
      _plan: ["look", "count", "weigh"].flatMap((id) => insist(planOf({ [id]: {} }))),
      count: ["Three apples."],
      review: [verdict(true), verdict(false)],
      "_plan-2": insist({ operations: [op("more", "count")] }),
      more: ["Two pears."],
      "review-2": [verdict(true)],
      _synthesis: ["Three apples.", "Five pieces of fruit."],
      weigh: ["One kilogram."],
    },
    status: ["ok", "ok"],
  },

  // The second run reuses one op and not the other, and its list is held back by a cap.
  reuse: {
    files: {
      ...planFile(planOf({ same: {}, other: {} })),
      "longer.json": JSON.stringify(
        planOf({ same: {}, other: { instruction: "Count again." }, each: { depends_on: ["other"], for_each: [1, 2] } }),
      ),
    },
    commands: [
      ["run", "plan.json"],
      ["run", "longer.json", "--reuse", "last", "--max-ops", "3"],
    ],
    replies: { same: ["Three apples."], other: ["A pear.", "Two pears."], "each.1": ["One."], "each.2": ["Two."] },
    status: ["paused", "ok"],
    resume: { maxOps: 4 },
  },

  // Two ops conflict, and the check fails on their merge. Its repair is dropped once a resume names another check.
  repair: {
    git: true,
    files: {
      ...BASKET,
      ...planFile({
        agents: team({ x: "implementer", y: "implementer" }),
        operations: [op("pears", "x"), op("figs", "y")],
      }),
    },
    commands: [
      ["run", "plan.json", "--access", "full", "--yes", "--check", "test -f plums.txt"],
      (covey, where) => covey.resume("last", { ...where, check: "test -f basket.txt" }),
    ],
    replies: {
      pears: [put("basket.txt", "pears\n"), "Added pears."],
      figs: [call("shell", { command: "echo figs > basket.txt" }), "Added figs."],
      _merge: [read("basket.txt"), put("basket.txt", "pears\nfigs\n"), "Merged."],
      repair: [{ status: 402, error: "Out of credit." }],
    },
    status: ["ok", "ok"],
  },

  // A critic asks for a round that the cap refuses, after a spawn that was refused and one that was not.
  refused: {
    files: {
      ".covey/roles/generalist.md": "---\ntools: swarm_spawn, write_artifact\n---\nLead.\n",
      ...planFile(planOf({ count: {}, review: { depends_on: ["count"], control: true } })),
    },
    commands: [
      ["fanout", "Count the fruit.", "--yes"],
      ["run", "plan.json", "--max-rounds", "1"],
    ],
    replies: {
      _plan: [call("submit_goals", { goals: ["Count apples.", "Count pears."] })],
      w1: ["Three apples."],
      w2: ["Two pears."],
      _synthesis: ["Five pieces of fruit."],
      count: [spawn(...Array.from("123456789", (n) => `Count basket ${n}.`)), spawn("Count basket 1."), "One basket."],
      "count.w1": ["It is full."],
      review: [verdict(false)],
      "_plan-2": insist({ operations: [op("rest", "count")] }),
      rest: ["Nine baskets."],
      "review-2": [verdict(true)],
    },
    status: ["rejected", "ok"],
    resume: { maxRounds: 2 },
  },

  // One op waits out a rate limit. The other makes room in each of the four ways, and then asks.
  "long-conversation": {
    files: {
      "apples.txt": lines("apples", 120),
      ...planFile(planOf({ notes: { outputs: ["notes.md"] }, count: { depends_on: ["notes"] } })),
    },
    commands: [["run", "plan.json"]],
    replies: {
      notes: [
        { status: 429, error: "Slow down.", headers: { "retry-after": "1" } },
        write("notes.md", lines("pears", 90)),
        "Written.",
      ],
      count: [
        tooLong,
        { ...read("apples.txt"), text: lines("I see apples", 40) },
        tooLong,
        { ...read("plan.json"), text: lines("I see a plan", 2) },
        { ...call("list_files", {}), text: lines("I see files", 2) },
        tooLong,
        tooLong,
        "There are many apples.",
        ask("Count the pears too?"),
        "Many apples, and many pears.",
      ],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "count-q1": "Yes." } },
  },

  "coding-agent": {
    files: planFile({
      agents: [{ id: "coder", role: "generalist", model: "acp/scripted" }, ...team({ clerk: "generalist" })],
      operations: [op("look", "coder"), op("report", "clerk", { depends_on: ["look"] })],
    }),
    config: (home) => ({
      acp: {
        scripted: {
          command: process.execPath,
          args: [join(import.meta.dirname, "../../coding/acp-agent.mjs")],
          env: {
            LOG: join(home, "log"),
            MOVES: JSON.stringify([[{ kind: "read", paths: ["plan.json"] }, { say: "Three apples." }]]),
          },
        },
      },
    }),
    commands: [["run", "plan.json"]],
    replies: { report: [ask("Is that all?"), "Three apples in all."] },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "report-q1": "Yes." } },
  },

  // The worker tells the user that one agent's replies are scripted.
  temporal: {
    temporal: true,
    files: {
      "replies.yaml": '"*": Two pears.\n',
      ...planFile({
        agents: [{ id: "stub", role: "generalist", model: "script/replies.yaml" }, ...team({ clerk: "generalist" })],
        operations: [op("pears", "stub"), op("report", "clerk", { depends_on: ["pears"] })],
      }),
    },
    commands: [["run", "plan.json"]],
    replies: { report: [ask("Is that all?"), "Two pears in all."] },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "report-q1": "Yes." } },
  },
};
