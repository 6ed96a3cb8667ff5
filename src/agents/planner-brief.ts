/** What the planner is told, for a first plan, a fan-out or a re-plan. */
import type { Access } from "../common/levels.js";
import { count, head } from "../common/text.js";
import { stepsLeft } from "../engine/budget.js";
import { currentPlan } from "../engine/rounds.js";
import { type Op, plannedOps, type RunState } from "../engine/state.js";
import { mostAgents } from "../tools/submit-plan.js";
import { section } from "./brief.js";
import { describeVerdict } from "./conclude.js";

const LISTING_BYTES = 2000;
const PLAN_BYTES = 12_000;

const ACCESS: Record<Access, string> = {
  read: "read. Agents read the project and write artifacts. An implementer needs edit, which the user must then grant",
  edit: "edit. Agents may change project files, but run no commands",
  full: "full. Agents may change project files and run commands",
};

export interface PlannerFacts {
  roster: string;
  models: string[];
  /** The project's files, a path a line. */
  listing: string;
}

/** Whether the planner owes a fan-out's goals, and not a plan. */
export function splitsGoal(state: RunState, planner: Op): boolean {
  return state.job.command === "fanout" && planner.round === 1;
}

export function plannerTask(state: RunState, planner: Op, { roster, models, listing }: PlannerFacts): string {
  const { access, maxOps, maxRounds, maxCost, maxTokens } = state.settings;
  const used = currentPlan(state);
  const fanout = splitsGoal(state, planner);
  const caps = [
    !fanout && count(Math.max(0, mostAgents(state) - used.agents.length), planner.round > 1 ? "new agent" : "agent"),
    !fanout && maxOps && count(maxOps - used.operations.length - (planner.askedBy ? 1 : 0), "op"),
    !fanout && `${count(maxRounds, "round")} of work for a critic`,
    `${count(stepsLeft(state, planner), "model call")}`,
    maxTokens && count(maxTokens, "token"),
    maxCost && `$${maxCost}`,
  ];
  const limits = [
    `Access: ${ACCESS[access]}.`,
    `Caps: at most ${caps.filter(Boolean).join(", ")}.`,
    `Usable models: ${models.join(", ")}. The first is the default.`,
  ];
  return [
    ...section("Project files", shortened(listing, LISTING_BYTES, "list_files has the rest")),
    ...section("Roles", roster),
    ...section("Limits", limits.join("\n")),
    ...(planner.round > 1 ? replanTask(state, planner) : section("Your task", firstTask(state))),
  ].join("\n\n");
}

function firstTask({ job }: RunState): string {
  if (job.command !== "fanout") return "Plan the work for the goal, and call submit_plan.";
  return (
    `Split the goal into at most ${count(job.parts ?? 1, "independent part")}, and call submit_goals. ` +
    "The parts run side by side and see nothing of each other, so make each a complete brief, and give each a role."
  );
}

function replanTask(state: RunState, { askedBy: critic, failure }: Op): string[] {
  const ops = plannedOps(state).map(({ id, agent, status, instruction, artifacts }) => {
    const wrote = artifacts.map(({ path }) => ` ../${path}`).join("");
    return `- op ${id}, agent ${agent.id} (${agent.role}), ${status}${wrote && `, wrote${wrote}`}: ${head(instruction, 300)}`;
  });
  const task =
    `${failure ? "The final check failed" : `The critic "${critic?.id}" asks for more work`}. ` +
    "Call submit_plan with only the new agents and ops that answer it. " +
    "Ops need new ids, and may use existing agents and depend on existing ops." +
    (critic ? ` Add no critic: "${critic.id}" runs again after them.` : "");
  return [
    ...section("The plan so far", shortened(ops.join("\n"), PLAN_BYTES, "there are more ops")),
    ...(failure
      ? section("The failed check", `$ ${failure.command}\n${failure.output}`)
      : section("The critic's verdict", critic?.verdict && describeVerdict(critic.verdict))),
    ...section("Your task", task),
  ];
}

function shortened(lines: string, bytes: number, rest: string): string {
  const start = head(lines, bytes);
  return start === lines ? lines.trim() : `${start.slice(0, start.lastIndexOf("\n"))}\n[Cut: ${rest}.]`;
}
