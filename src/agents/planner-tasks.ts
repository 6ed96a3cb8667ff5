/** What the planner is told, for a first plan, a fan-out or a re-plan. */

import type { Access } from "../common/levels.js";
import { count, head } from "../common/text.js";
import { stepsLeft } from "../engine/budget.js";
import { askerOf, currentPlan } from "../engine/rounds.js";
import { type Op, plannedOps, type RunState, verdictOf } from "../engine/state.js";
import { addContextTool } from "../tools/add-context.js";
import { submitGoalsTool } from "../tools/submit-goals.js";
import { mostAgents, submitPlanTool } from "../tools/submit-plan.js";
import { section } from "./brief.js";
import { projectMap } from "./project-map.js";
import { editorsIn, writersIn } from "./roles/role.js";
import { rosterFor } from "./roles/roster.js";
import type { Task, TaskSource } from "./task.js";
import { describeVerdict } from "./verdict.js";

const PLAN_BYTES = 12_000;

const ACCESS: Record<Access, string> = {
  read: "read. Agents read the project and write artifacts. An implementer needs edit, which the user must then grant",
  edit: "edit. Agents may change project files, and run a check, but no other command",
  full: "full. Agents may change project files and run commands",
};

export async function planTask(source: TaskSource): Promise<Task> {
  const { state, op } = source;
  const { maxOps, maxRounds } = state.settings;
  const used = currentPlan(state);
  const first = op.spec.round === 1;
  const caps = [
    count(Math.max(0, mostAgents(state) - used.agents.length), first ? "agent" : "new agent"),
    maxOps && count(maxOps - used.operations.length - (op.spec.askedBy ? 1 : 0), "op"),
    `${count(maxRounds, "round")} of work for a critic`,
  ];
  const start = [
    state.job.follows?.account ?? [],
    section("Your task", "Plan the work for the goal, and call submit_plan."),
  ];
  const ask = first ? start.flat() : replan(state, op);
  const { choices, ...task } = await planning(source, caps, ask);
  const verdict = verdictOf(askerOf(state, op));
  return {
    ...task,
    passages: [...task.passages, ...plannedOps(state).map(gistOf)],
    takenIds: plannedOps(state).map(({ id }) => id),
    quoted: verdict?.should_continue ? [describeVerdict(verdict)] : [],
    closingTool: submitPlanTool(state, op, choices),
  };
}

export async function splitTask(source: TaskSource): Promise<Task> {
  const { parts = 1, synthesis = false } = source.state.job;
  const ask =
    `Split the goal into at most ${count(parts, "independent part")}, and call submit_goals. ` +
    "The parts run side by side and see nothing of each other, so make each a complete brief, and give each a role.";
  const { choices, ...task } = await planning(source, [], section("Your task", ask));
  return { ...task, closingTool: submitGoalsTool({ ...choices, most: parts, synthesis }) };
}

/** What every planner is told before `ask`, and what it may choose from. */
async function planning({ state, op, context, roles, usableModels }: TaskSource, ownCaps: unknown[], ask: string[]) {
  const { access, maxCost, maxTokens } = state.settings;
  const goal = state.goal ?? "";
  const roster = rosterFor(roles.values(), goal);
  const models = usableModels();
  // One that has planned before remembers its map.
  const map = op.agent.lastDone ? undefined : await projectMap(context);
  const budget = [
    count(stepsLeft(state, op), "model call"),
    maxTokens && count(maxTokens, "token"),
    maxCost && `$${maxCost}`,
  ];
  const limits = [
    `Access: ${ACCESS[access]}.`,
    `Caps: at most ${[...ownCaps, ...budget].filter(Boolean).join(", ")}.`,
    `Usable models: ${models.join(", ")}. The first is the default.`,
  ];
  const text = [...section("Roles", roster.text), ...section("Limits", limits.join("\n")), ...ask].join("\n\n");
  const names = [...roles.keys()];
  const offered = names.filter((name) => roster.listed.some((role) => role.name === name));
  return {
    text,
    passages: [roster.text],
    background: map && ((room: number) => section("Project files", map(room)).join("")),
    tools: [addContextTool],
    planning: op.spec.round === 1 ? { goal, roles: roster.listed } : undefined,
    choices: { roles: names, offered, editors: editorsIn(roles), writers: writersIn(roles, access), models },
  };
}

const gistOf = ({ spec }: Op) => head(spec.instruction, 300);

function replan(state: RunState, planner: Op): string[] {
  const critic = askerOf(state, planner);
  const verdict = verdictOf(critic);
  const failure = planner.spec.failedCheck;
  const ops = plannedOps(state).map((op) => {
    const { id, agent, status, artifacts } = op;
    const wrote = artifacts.map(({ path }) => ` ../${path}`).join("");
    return `- op ${id}, agent ${agent.id} (${agent.role}), ${status}${wrote && `, wrote${wrote}`}: ${gistOf(op)}`;
  });
  const task =
    `${failure ? "The final check failed" : `The critic "${critic?.id}" asks for more work`}. ` +
    "Call submit_plan with only the new agents and ops that answer it. " +
    "Ops need new ids, and may use existing agents and depend on existing ops." +
    (critic ? ` Add no critic: "${critic.id}" runs again after them.` : "");
  return [
    ...section("The plan so far", shortened(ops.join("\n"), PLAN_BYTES, "there are more ops")),
    ...section("The failed check", failure && `$ ${failure.command}\n${failure.output}`),
    ...section("The critic's verdict", verdict?.should_continue ? describeVerdict(verdict) : undefined),
    ...section("Your task", task),
  ];
}

function shortened(lines: string, bytes: number, rest: string): string {
  const start = head(lines, bytes);
  return start === lines ? lines.trim() : `${start.slice(0, start.lastIndexOf("\n"))}\n[Cut: ${rest}.]`;
}
