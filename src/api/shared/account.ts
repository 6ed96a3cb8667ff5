/** What the planner of a follow-up is told of the earlier run. */
import { section } from "../../agents/brief.js";
import { head, listOf } from "../../common/text.js";
import { plannedOps } from "../../engine/state.js";
import type { FlowAgent } from "../../plan/schema.js";
import type { EarlierRun } from "../../runtime/earlier.js";
import { resultOf } from "../../runtime/read-result.js";

const GOAL_BYTES = 3000;
const RESULT_BYTES = 6000;
const OPS_BYTES = 4000;
const MOST_FILES = 60;

const shortened = (text: string, bytes: number) => (head(text, bytes) === text ? text : `${head(text, bytes)} [cut]`);

/** The goals of the run and of those that it followed up, oldest first. */
export function goalsOf({ state: { job, goal } }: EarlierRun): string[] {
  const own = goal ?? job.plan?.operations.flatMap(({ instruction }) => instruction ?? []).join("\n");
  return [...(job.follows?.goals ?? []), ...(own ? [shortened(own, GOAL_BYTES)] : [])];
}

/** What the user told the agents of the run, and of those that it came from, oldest first. */
export function wishesOf({ state: { job, messages } }: EarlierRun): string[] {
  const { told = [], note } = job.redo ?? {};
  const own = [...told, ...(note ? [{ text: note }] : []), ...messages.values()];
  return [...(job.follows?.told ?? []), ...own.map(({ text }) => shortened(text, GOAL_BYTES))];
}

export async function accountOf(earlier: EarlierRun, agents: FlowAgent[]): Promise<string> {
  const { state, folder } = earlier;
  const { status, reason, result, changes, check, verdicts } = await resultOf(state, folder, false);
  const [goal = "none was given", ...before] = goalsOf(earlier).toReversed();
  const verdict = verdicts.at(-1);
  const files = changes.map(({ path, status, added, removed }) => `${path} (${status}, +${added} -${removed})`);
  const told = wishesOf(earlier).toReversed();
  const facts = [
    `The goal follows up on an earlier run. Plan only what is still to do.\nIts goal: ${goal}`,
    before.length > 0 && `The goals before that, latest first:\n- ${shortened(before.join("\n- "), GOAL_BYTES)}`,
    told.length > 0 &&
      `Along the way the user told the agents, latest first:\n- ${shortened(told.join("\n- "), GOAL_BYTES)}`,
    `It ended ${status}.${reason ? ` ${shortened(reason, GOAL_BYTES)}` : ""}`,
    check && `Its check \`${check.command}\` ${check.passed ? "passed" : "failed"}.`,
    verdict && `Its last verdict: ${shortened(verdict.reason, GOAL_BYTES)}`,
    files.length > 0 &&
      `It changed ${listOf(files, MOST_FILES)}. Agents start with those changes, and any that the user has made since.`,
  ];
  const ops = plannedOps(state)
    .filter(({ contents }) => !contents)
    .map(({ id, agent, status, spec, artifacts }) => {
      const wrote = artifacts.map(({ path }) => ` ../${path}`).join("");
      return `- ${id}, agent ${agent.id}, ${status}${wrote && `, wrote${wrote}`}: ${head(spec.instruction, 200)}`;
    });
  const team =
    agents.length > 0 &&
    `${agents.map(({ id, role }) => `${id} (${role})`).join(", ")}. Each remembers its work, so prefer one of them ` +
      "for an op that builds on it: give its id as agent_id. Any agent can read the files that they wrote.";
  return [
    ...section("The earlier run", facts.filter(Boolean).join("\n")),
    ...section("Its ops, which are over", shortened(ops.join("\n"), OPS_BYTES)),
    ...section("Its agents", team || undefined),
    ...section("Its result", shortened(result, RESULT_BYTES)),
  ].join("\n\n");
}
