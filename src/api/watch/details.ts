/** What a watcher is told beyond a run's result. These shapes are public: fields may be added, and never changed. */
import { loadRoles } from "../../agents/roles/load.js";
import type { Env } from "../../common/env.js";
import type { Verdict } from "../../engine/events.js";
import { plannersChecks } from "../../engine/rounds.js";
import { type Op, type RunState, verdictOf } from "../../engine/state.js";
import { COST_PER_DOLLAR } from "../../engine/usage.js";
import { type FlowPlan, published } from "../../plan/published.js";
import type { FlowPlan as Plan } from "../../plan/schema.js";
import { needsModel } from "../../plan/size.js";
import type { OpSummary } from "../../runtime/result.js";
import { summariseOp } from "../../runtime/summaries.js";
import type { Span } from "./timeline.js";

export interface WatchedOp extends OpSummary {
  instruction: string;
  verdict?: Verdict;
  spans: Span[];
  /** What its plan says of whether and how often it runs. */
  when?: string;
  for_each?: string | readonly unknown[];
  until?: string;
  max_rounds?: number;
  /** Of a list's copy: its item. */
  item?: unknown;
  /** The questions that it has asked and had answered. */
  answered?: { id: string; question: string; answer: string }[];
  /** Where `usage.cost_usd` is null: what those of its steps cost that have a price. */
  known_cost_usd?: number;
  /** It has changed files of the project. */
  edited?: boolean;
}

/** A plan that waits for leave to run. */
export interface ProposedPlan {
  plan: FlowPlan;
  /** Its planner's checks that the run's access leaves out. The rest of the plan runs without them. */
  withheld_checks: string[];
  /** Its planner's commands that the run's access does not allow. With any, none of the plan runs. */
  withheld_commands: string[];
  /** Its agents that need edit access, which the run lacks. With any, none of the plan runs. */
  withheld_editors: string[];
  /** Its roles that ask for full access, and have not been granted it. They run with the run's access. */
  withheld_roles: string[];
}

export function watchedOp(state: RunState, op: Op, live: boolean, spans: Span[]): WatchedOp {
  const { instruction, rules, copy } = op.spec;
  const { when, for_each, until, max_rounds } = rules;
  const answered = Array.from({ length: op.questionsAsked }, (_, n) =>
    state.questions.get(`${op.id}-q${n + 1}`),
  ).flatMap((asked) =>
    asked?.answer === undefined ? [] : { id: asked.id, question: asked.question, answer: asked.answer },
  );
  return {
    ...summariseOp(state, op, live),
    ...{ instruction, verdict: verdictOf(op), spans, when, for_each, until, max_rounds, item: copy?.item },
    answered: answered.length > 0 ? answered : undefined,
    known_cost_usd: op.usage.unpriced > 0 ? op.usage.cost / COST_PER_DOLLAR : undefined,
    edited: op.edited.length > 0 || undefined,
  };
}

export async function proposedPlan(state: RunState, projectDir: string, env: Env): Promise<ProposedPlan | undefined> {
  if (!state.proposal) return undefined;
  const withheld = (field: "check" | "run") => (state.settings.access === "full" ? [] : plannersChecks(state, field));
  return {
    plan: published(state.proposal.plan),
    withheld_checks: withheld("check"),
    withheld_commands: withheld("run"),
    ...(await accessWithheld(state, state.proposal.plan, projectDir, env)),
  };
}

/** As the plan's review will find them, if nobody is there to grant more. */
async function accessWithheld(state: RunState, plan: Plan, projectDir: string, env: Env) {
  const { settings, mode, yoloRoles, job } = state;
  if (settings.access === "full" || !needsModel(plan)) return { withheld_editors: [], withheld_roles: [] };
  const { roles } = await loadRoles(projectDir, env);
  const limited = plan.agents.flatMap(({ id, role: name }) => {
    const role = roles.get(name);
    const usersOwn = role?.yolo && role.origin === "user" && !settings.fixedAccess;
    const granted = usersOwn || yoloRoles.has(name) || job.granted?.yoloRoles.includes(name);
    return role && !granted ? { id, role } : [];
  });
  const editors = settings.access === "read" && !mode.talk ? limited.filter(({ role }) => role.needsEdit) : [];
  return {
    withheld_editors: editors.map(({ id }) => id),
    withheld_roles: [...new Set(limited.flatMap(({ role }) => (role.yolo ? role.name : [])))],
  };
}
