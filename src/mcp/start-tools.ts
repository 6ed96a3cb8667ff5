/** The tools that start a run, or check a plan for one. */

import type { McpServer } from "@modelcontextprotocol/server";
import { load } from "js-yaml";
import * as z from "zod";
import { listOf, messageOf, pasteFault } from "../front-end/helpers.js";
import { CoveyError } from "../index.js";
import { Call } from "./call.js";
import type { Limits } from "./limits.js";
import { LOOKS, reply, run_id, WAITS, wait_seconds } from "./tool.js";

const MOST_PROBLEMS = 50;
const MOST_ROLES = 40;

const request_id = z
  .string()
  .min(1)
  .optional()
  .describe(
    "A unique id of your choosing. The same call with it again joins the first run. Other work needs a new id.",
  );

const protect = z.array(z.string()).optional().describe("Globs of files that its agents must not change.");

export function addStartTools(server: McpServer, limits: Limits, roles: string[]): void {
  const { access, maxGoals, swarmConcurrency } = limits.settings;
  const annotations = { destructiveHint: access !== "read" };
  const plan = z
    .union([z.looseObject({}), z.string()])
    .describe(
      "An object, or its YAML: {goal?, agents: [{id, role, model?, guidance?}], operations: [{id, agent_id, " +
        "instruction, depends_on?: [op ids], outputs?: [file names], control?: true for a critic}], synthesis?: true}. " +
        "An op may have returns: {field: type}, and when or for_each: CEL over ops.ID.value, with {{item}} in its instruction. " +
        `An op reads what it depends on as ../AGENT/FILE. Roles: ${listOf(roles, MOST_ROLES)}. ` +
        `Models: ${listOf(["the default", ...limits.models])}.`,
    );

  server.registerTool(
    "swarm_spawn",
    {
      description:
        "Run one worker for each goal, side by side, and get their reports in goal order. Use it for two or more " +
        "independent subtasks. A worker sees only its goal, `context` and the project, so make each goal a complete " +
        `brief. At most ${maxGoals} goals a call, ${swarmConcurrency} at once. ${WAITS}`,
      inputSchema: z.strictObject({
        goals: z.array(z.string()),
        context: z.string().optional().describe("Text that every worker gets."),
        protect,
        request_id,
        wait_seconds,
      }),
      annotations,
    },
    ({ goals, context, protect, request_id, wait_seconds }, { mcpReq }) =>
      reply(() =>
        new Call(limits, mcpReq.signal, wait_seconds).start({ kind: "swarm", goals, context, protect }, request_id),
      ),
  );

  server.registerTool(
    "flow_start",
    {
      description: `Run a graph of agents to one deliverable. Give a goal for covey to plan, or else your own plan. ${WAITS}`,
      inputSchema: z.strictObject({
        goal: z.string().optional(),
        plan: plan.optional(),
        run_id: run_id
          .optional()
          .describe("With a goal: an earlier run to follow up, with its agents, artifacts and changes."),
        dry_run: z.boolean().optional().describe("Run no op, and return the plan with its worst-case number of ops."),
        protect,
        request_id,
        wait_seconds,
      }),
      annotations,
    },
    ({ goal, plan, run_id: run, dry_run: dryRun, protect, request_id, wait_seconds }, { mcpReq }) =>
      reply(async () => {
        const call = new Call(limits, mcpReq.signal, wait_seconds);
        if (!goal === !plan) throw new CoveyError("Give either a goal or a plan. A plan holds its own goal.");
        if (run !== undefined && !goal) throw new CoveyError("A follow-up takes a goal, and no plan.");
        if (run !== undefined && goal) return call.startFrom({ kind: "flow", goal, run, protect, dryRun }, request_id);
        if (!plan) return call.start({ kind: "flow", goal: goal ?? "", protect, dryRun }, request_id);
        const checked = await limits.checkPlan(readPlan(plan));
        if (checked.plan) return call.start({ kind: "plan", plan: checked.plan, protect, dryRun }, request_id);
        const lines = checked.problems
          .slice(0, MOST_PROBLEMS)
          .map(({ path, code, message }) => `${path} (${code}): ${message}`);
        throw new CoveyError(`The plan is not valid, so nothing was run.\n${lines.join("\n")}`, {
          code: "invalid-plan",
        });
      }),
  );

  server.registerTool(
    "run_redo",
    {
      description: `Start a new run that does one op of a stopped run again, with its dependants, and takes the rest for free. ${WAITS}`,
      inputSchema: z.strictObject({
        run_id,
        op: z.string().describe("The op's id."),
        model: z.string().optional().describe("For that op alone."),
        note: z.string().optional().describe("What to tell that op, besides its instruction."),
        request_id,
        wait_seconds,
      }),
      annotations,
    },
    ({ run_id: run, op, model, note, request_id, wait_seconds }, { mcpReq }) =>
      reply(() =>
        new Call(limits, mcpReq.signal, wait_seconds).startFrom({ kind: "redo", run, op, model, note }, request_id),
      ),
  );

  server.registerTool(
    "plan_check",
    {
      description: "Find every problem of a plan, at no cost.",
      inputSchema: z.strictObject({ plan }),
      annotations: LOOKS,
    },
    ({ plan }) =>
      reply(async () => {
        const { valid, problems } = await limits.checkPlan(readPlan(plan));
        const left = problems.length - MOST_PROBLEMS;
        return { valid, problems: problems.slice(0, MOST_PROBLEMS), problems_left_out: left > 0 ? left : undefined };
      }),
  );
}

/** Text is the plan itself and never a file's path, which would let a client read outside the project. */
function readPlan(plan: object | string): object {
  if (typeof plan !== "string") return plan;
  const read = parsePlan(plan);
  if (typeof read !== "string") return read;
  const pasted = pasteFault(plan, (text) => typeof parsePlan(text));
  throw new CoveyError(pasted ? `Line ${pasted.line}: ${pasted.message}` : read);
}

/** The plan, or why the text is none. */
function parsePlan(text: string): object | string {
  try {
    const value = load(text, { maxAliases: 0 });
    if (typeof value === "object" && value !== null) return value;
  } catch (error) {
    return `The plan is not valid YAML or JSON: ${messageOf(error)}`;
  }
  return "Give the plan itself, with its agents and operations, and not a file's name.";
}
