/** The runs that are kept at journal version 1: how each was made, and what takes it to its end. */
import type { Handler, ServerReply } from "../../support/model-server.js";
import { call, planOf, write } from "../../support/project.js";
import type { Covey, Where } from "./observe.js";

/** In place of a reply: covey is killed while it waits for it. */
export const KILL = "(kill)";

export interface Scenario {
  files?: Record<string, string>;
  git?: true;
  temporal?: true;
  /** The user's own. */
  config?: (home: string) => object;
  /** Covey's arguments, or a call of its library. The last run is the fixture's subject. */
  commands: (string[] | ((covey: Covey, where: Where) => Promise<unknown>))[];
  /** Each op's replies in order, through the commands and then the resume. */
  replies: Record<string, (string | ServerReply)[]>;
  /** What the commands leave, and what the resume makes of it. */
  status: [string, string];
  resume?: object;
  /** Work that had reached no branch, for which the release showed no diff. */
  inProgress?: RegExp;
}

export const put = (path: string, content: string) => call("write_file", { path, content });
export const read = (path: string) => call("read_file", { path });
export const spawn = (...goals: string[]) => call("swarm_spawn", { goals });
export const ask = (question: string, options?: string[]) => call("ask_user", { question, options });
const verdict = (should_continue: boolean, reason: string) => call("submit_verdict", { should_continue, reason });
export const submit = (plan: object) => call("submit_plan", plan);
/** A plan that draws a warning is taken the second time. */
export const insist = (plan: object) => [submit(plan), submit(plan)];
export const op = (id: string, agent_id: string, more = {}) => ({ id, agent_id, instruction: `Do ${id}.`, ...more });
export const team = (roles: Record<string, string>) => Object.entries(roles).map(([id, role]) => ({ id, role }));
export const planFile = (plan: object) => ({ "plan.json": `${JSON.stringify(plan)}\n` });

export const BASKET = { "basket.txt": "apples\n" };
const LEAD = { ".covey/roles/lead.md": "---\ntools: swarm_spawn, write_artifact, ask_user\n---\nLead.\n" };
const judged = (role: string, more = {}) => ({
  agents: team({ maker: role, judge: "critic" }),
  operations: [op("draft", "maker", more), op("review", "judge", { depends_on: ["draft"], control: true })],
  synthesis: true,
});

export const SCENARIOS: Record<string, Scenario> = {
  finished: {
    git: true,
    files: BASKET,
    commands: [["flow", "Fill the basket.", "--access", "edit", "--yes"]],
    replies: {
      _plan: [read("basket.txt"), ...insist(judged("implementer"))],
      draft: [put("basket.txt", "apples\npears\n"), "Added pears."],
      review: [verdict(true, "The plums are missing.")],
      "_plan-2": insist({ operations: [op("plums", "maker")] }),
      plums: [put("plums.txt", "six\n"), "Added plums."],
      "review-2": [read("plums.txt"), verdict(false, "The basket is full.")],
      _synthesis: ["Apples, pears and plums."],
    },
    status: ["ok", "ok"],
  },

  paused: {
    files: {
      ...BASKET,
      ...LEAD,
      ...planFile({
        agents: team({ lead: "lead", clerk: "generalist" }),
        operations: [op("count", "lead"), op("report", "clerk", { depends_on: ["count"] })],
        synthesis: true,
      }),
    },
    commands: [["run", "plan.json", "--max-steps", "9", "--concurrency", "1"]],
    replies: {
      count: [spawn("Count apples.", "Count pears.", "Count plums."), "Only the apples are counted.", "All counted."],
      "lead.w1": ["Three apples."],
      "lead.w2": [read("basket.txt"), read("plan.json"), call("list_files", { path: "." }), "Two pears."],
      "lead.w3": [read("basket.txt"), read("plan.json"), "Six plums."],
      report: ["Eleven."],
      _synthesis: ["Three apples so far.", "Eleven pieces of fruit."],
    },
    status: ["paused", "ok"],
    resume: { maxSteps: 40 },
  },

  killed: {
    git: true,
    files: { ...BASKET, ...planFile(planOf({ pears: {}, plums: { depends_on: ["pears"] } })) },
    commands: [["run", "plan.json", "--access", "edit", "--yes"]],
    replies: {
      pears: [put("pears.txt", "two\n"), "Added pears."],
      plums: [put("plums.txt", "six\n"), KILL, put("basket.txt", "apples\npears\nplums\n"), "Added plums."],
    },
    status: ["interrupted", "ok"],
    inProgress: /\+two\n.*\+six\n$/s,
  },

  // A spawned worker asks its parent, which asks the user.
  waiting: {
    files: LEAD,
    commands: [["flow", "Count the fruit.", "--yes"]],
    replies: {
      _plan: [submit(judged("lead", { outputs: ["notes.md"] }))],
      draft: [write("notes.md", "Three apples."), "Written."],
      review: [verdict(true, "The rest is missing.")],
      "_plan-2": [submit({ operations: [op("rest", "maker", { outputs: ["notes.md"] })] })],
      rest: [
        spawn("Count pears.", "Count plums."),
        ask("Do green plums count?", ["yes", "no"]),
        call("swarm_answer", { child_id: "w2", answer: "yes" }),
        write("notes.md", "Three apples, two pears and six plums."),
        "Added.",
      ],
      "maker.w1": ["Two pears."],
      "maker.w2": [ask("Green ones too?"), "Six plums."],
      "review-2": [verdict(false, "All is counted.")],
      _synthesis: ["Eleven pieces of fruit."],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "rest-q1": "yes" } },
  },

  "dry-run": {
    git: true,
    files: BASKET,
    commands: [["flow", "Fill the basket.", "--dry-run", "--access", "edit", "--context", "basket.txt"]],
    replies: {
      _plan: insist(judged("implementer")),
      draft: [put("basket.txt", "apples\npears\n"), "Added pears."],
      review: [verdict(false, "The basket is full.")],
      _synthesis: ["Apples and pears."],
    },
    status: ["ok", "ok"],
  },

  "follow-up": {
    git: true,
    files: BASKET,
    commands: [
      ["agent", "Add pears.", "--access", "edit", "--yes"],
      ["agent", "Now add plums.", "--run", "last", "--as", "main", "--access", "edit", "--yes"],
    ],
    replies: {
      main: [spawn("Count pears."), put("pears.txt", "two\n"), "Added pears."],
      "main.w1": ["Two pears."],
      "follow-up-1": [put("plums.txt", "six\n"), ask("More?"), spawn("Count figs."), "Added plums."],
      "main.w2": ["No figs."],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "follow-up-1-q1": "Figs." } },
    inProgress: /\+two\n.*\+six\n$/s,
  },

  temporal: {
    git: true,
    temporal: true,
    files: { ...BASKET, ...planFile(planOf({ pears: {}, plums: { depends_on: ["pears"] } }, { synthesis: true })) },
    commands: [["run", "plan.json", "--access", "edit", "--yes"]],
    replies: {
      pears: [put("pears.txt", "two\n"), write("notes.md", "Two pears."), "Added pears."],
      plums: [put("figs.txt", "one\n"), ask("How many plums?"), put("plums.txt", "six\n"), "Added plums."],
      _synthesis: ["Pears, figs and plums."],
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "plums-q1": "Six." } },
  },

  // Two ops conflict, a merge resolves that, and the run's check then overrules the critic.
  "failed-check": {
    git: true,
    files: {
      ...BASKET,
      ...planFile({
        agents: team({ x: "implementer", y: "implementer", judge: "critic" }),
        operations: [
          op("pears", "x"),
          op("figs", "y", { check: "grep -q figs basket.txt" }),
          op("review", "judge", { depends_on: ["pears", "figs"], control: true }),
        ],
      }),
    },
    commands: [["run", "plan.json", "--access", "edit", "--yes", "--check", "test -f plums.txt", "--max-rounds", "1"]],
    replies: {
      pears: [put("basket.txt", "pears\n"), "Added pears."],
      figs: ["Nothing to do.", put("basket.txt", "figs\n"), "Added figs."],
      _merge: [read("basket.txt"), put("basket.txt", "pears\nfigs\n"), "Merged."],
      review: [verdict(false, "Good.")],
      "_plan-2": [
        submit({ operations: [op("plums", "x", { depends_on: ["review"], instruction: "Write plums.txt." })] }),
      ],
      plums: [put("plums.txt", "six\n"), "Added plums."],
      "review-2": [verdict(false, "Better.")],
    },
    status: ["failed", "ok"],
    resume: { maxRounds: 2 },
  },

  // Nine goals are refused and eight are taken, by a default that the journal does not hold.
  "refused-spawn": {
    commands: [["agent", "Count the baskets."]],
    replies: {
      main: [
        spawn(...Array.from("123456789", (n) => `Count basket ${n}.`)),
        spawn(...Array.from("12345678", (n) => `Count basket ${n}.`)),
        ask("And the ninth?"),
        spawn("Count basket 9."),
        "Nine baskets.",
      ],
      ...Object.fromEntries(Array.from("123456789", (n) => [`main.w${n}`, [`Basket ${n} is full.`]])),
    },
    status: ["needs_user_input", "ok"],
    resume: { answers: { "main-q1": "Count it too." } },
  },

  // The critic stops in the middle of an op that holds a failed call and two verdicts that were not taken.
  "rejected-call": {
    files: { ...BASKET, ...planFile(judged("generalist", { outputs: ["notes.md"] })) },
    commands: [["run", "plan.json"]],
    replies: {
      draft: [read("missing.txt"), "Done.", write("notes.md", "Three apples."), "Written."],
      review: [
        call("submit_verdict", { reason: "No decision." }),
        { calls: [...read("missing.txt").calls, ...verdict(true, "Too soon.").calls] },
        { status: 400, error: "Not today." },
        verdict(false, "All is counted."),
      ],
      _synthesis: ["The notes were not reviewed.", "Three apples."],
    },
    status: ["failed", "ok"],
  },
};

/** Replies as the scenario says. `asked` counts each op's earlier requests, and goes on counting. */
export function modelOf({ replies }: Scenario, asked: Record<string, number>, kill?: () => Promise<never>): Handler {
  return ({ op }) => {
    asked[op] = (asked[op] ?? 0) + 1;
    const reply = replies[op]?.[asked[op] - 1] ?? { status: 400, error: `${op} has no reply ${asked[op]}.` };
    return reply === KILL && kill ? kill() : reply;
  };
}
