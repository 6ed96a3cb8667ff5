/** What must hold before a plan's ops start: usable models, and the user's consent to what it needs. */

import { roleNamed } from "../agents/assign.js";
import { roleAllows, roleWrites } from "../agents/roles/role.js";
import { CoveyError } from "../common/errors.js";
import { withoutKeys } from "../common/secrets.js";
import { listOf } from "../common/text.js";
import type { EventOf } from "../engine/events.js";
import type { Granted } from "../engine/origin.js";
import { plannersChecks, proposalOf } from "../engine/rounds.js";
import type { Settings } from "../engine/settings.js";
import type { RunState } from "../engine/state.js";
import type { FlowPlan } from "../plan/schema.js";
import { allOps, needsModel } from "../plan/size.js";
import { failureOf, isStorageFault } from "../store/faults.js";
import type { Reviewed } from "./driver.js";
import { estimateOf, expectedTimes } from "./forecast.js";
import { type Member, membersOf } from "./members.js";
import { costCapped, ownMembers } from "./plans.js";
import { preview } from "./preview.js";
import type { Session } from "./session.js";

type Approval = Pick<
  EventOf<"plan.accepted">,
  "access" | "yoloRoles" | "checks" | "editingRoles" | "protect" | "expectedMs"
>;

interface Proposal {
  plan: FlowPlan;
  /** An agent that is only being talked to needs no access, whatever its role. */
  talk?: boolean;
  settings: Settings;
  granted?: Granted;
  /** The run that it joins, if that exists yet. */
  run?: RunState;
}

/** Shows the run's proposed plan to the user, then checks that it can run. A dry run's is only estimated. */
export async function reviewProposal(state: RunState, session: Session, signal: AbortSignal): Promise<Reviewed> {
  try {
    if (state.dryRun) {
      const estimate = await estimateOf(state, session);
      return { fact: { type: "plan.estimated", estimate } };
    }
    const change = await preview(state, session, signal);
    if (change) return { fact: change };
    signal.throwIfAborted();
    const { settings, mode } = state;
    const proposal = {
      plan: proposalOf(state).plan,
      talk: mode.talk,
      settings,
      run: state,
      granted: state.job.granted,
    };
    return { fact: { type: "plan.accepted", ...(await approve(proposal, session, signal)) } };
  } catch (error) {
    if (error instanceof CoveyError && !isStorageFault(error)) return { refused: failureOf(error) };
    throw error;
  }
}

/** Throws a `CoveyError` if the plan cannot run. */
export async function approve(proposal: Proposal, session: Session, signal: AbortSignal): Promise<Approval> {
  const { settings } = proposal;
  const plan = needsModel(proposal.plan) ? proposal.plan : { ...proposal.plan, agents: [] };
  const { project, models, progress, user } = session;
  const agrees = async (message: string) => (await user.confirm?.(message, signal)) ?? false;
  const roles = [...new Set(plan.agents.map(({ role }) => role))].map((name) => roleNamed(project.roles, name));
  let { access } = settings;

  const yoloRoles = new Set([...(proposal.run?.yoloRoles ?? []), ...(proposal.granted?.yoloRoles ?? [])]);
  for (const { name, yolo, origin, source } of roles) {
    if (!yolo || access === "full" || yoloRoles.has(name)) continue;
    const asks = `The role "${name}" (${source}) asks for full access, to change files and run commands.`;
    if (!settings.fixedAccess && (origin === "user" || (await agrees(`${asks} Grant it?`)))) yoloRoles.add(name);
    else progress.warn("access-withheld", `${asks} It runs with ${access} access. Grant it with --access full.`);
  }

  const editing = new Set(roles.filter((role) => role.needsEdit && !yoloRoles.has(role.name)).map(({ name }) => name));
  if (access === "read" && editing.size > 0 && !proposal.talk) {
    const editors = plan.agents.filter(({ role }) => editing.has(role)).map(({ id }) => id);
    const needs = `The plan has an implementer (${listOf(editors)}), which needs edit access to change the project.`;
    if (!(await agrees(`${needs} Grant it?`)))
      throw new CoveyError(`${needs} Grant it with --access edit.`, { code: "needs-access" });
    access = "edit";
  }

  const written = (field: "check" | "run") =>
    (proposal.run ? plannersChecks(proposal.run, field) : []).map((command) => `\n  ${command}`).join("");
  const runs = written("run");
  if (runs && access !== "full" && !(await agrees(`The planner wrote these commands:${runs}\nRun them?`))) {
    const message = `The plan needs full access for the commands that its planner wrote. Grant it with --access full:${runs}`;
    throw new CoveyError(message, { code: "needs-access" });
  }
  const commands = written("check");
  const trusted = access === "full" || !commands;
  const checks = trusted || (await agrees(`The planner wrote these checks:${commands}\nRun them?`));
  if (!checks) progress.warn("checks-not-run", `The planner's checks will not run without --access full:${commands}`);

  if (access !== "read" || yoloRoles.size > 0) {
    const changers = roles.filter((role) => {
      const full = access === "full" || yoloRoles.has(role.name);
      return (roleWrites(role) && (full || access === "edit")) || (full && roleAllows(role, "shell"));
    });
    const ids = new Set(plan.agents.flatMap(({ id, role }) => (changers.some(({ name }) => name === role) ? id : [])));
    const ops = allOps(plan).filter(({ agent_id = "" }) => ids.has(agent_id));
    const escalates = ops.some((op) => op.escalate_to ?? settings.escalateTo);
    await checkWorktrees(settings, session, ops.some((op) => op.attempts) ? "attempts" : escalates && "escalation");
  }
  const members = membersOf(plan, settings);
  await models.prepare([...members, ...ownMembers(plan, settings)]);
  await models.requirePrices(costCapped(plan, settings));
  await warnUnlessSandboxed(
    members.filter(({ role }) => access === "full" || yoloRoles.has(role)),
    session,
  );
  const expectedMs = expectedTimes(plan, settings.concurrency, session, proposal.run);
  const editingRoles = roles.flatMap((role) => {
    const granted = access !== "read" || yoloRoles.has(role.name);
    return granted && roleWrites(role) ? role.name : [];
  });
  return { access, yoloRoles: [...yoloRoles], checks, editingRoles, protect: plan.protect, expectedMs };
}

const NEEDS_WORKTREES = {
  attempts: "Attempts that can edit each need a git worktree",
  escalation: "An escalation starts again from the op's starting files, which needs a git worktree",
};

/**
 * Throws a `CoveyError` if agents are to edit in worktrees, and the project's repository cannot give them any, or if they
 * are to edit in place, which `need` cannot.
 */
export async function checkWorktrees(
  { inPlace }: Settings,
  session: Session,
  need?: keyof typeof NEEDS_WORKTREES | false,
): Promise<void> {
  if (inPlace && need)
    throw new CoveyError(`${NEEDS_WORKTREES[need]}, and this run is in place. Leave out --in-place.`);
  // Before a planner is enough: the snapshot makes the same checks again.
  if (inPlace || session.hasWorktrees) return;
  const { checkRepository } = await import("../workspace/worktrees/open.js");
  const { dir, env } = session.project;
  session.hasWorktrees = await checkRepository({ projectDir: dir, env: withoutKeys(env) });
  if (session.hasWorktrees || !need) return;
  throw new CoveyError(
    `${NEEDS_WORKTREES[need]}, and git does not track this folder, so agents would edit in place. Run git init first.`,
  );
}

async function warnUnlessSandboxed(
  agents: Member[],
  { models, project, progress, sandbox: setting }: Session,
): Promise<void> {
  const coding = agents.filter((agent) => models.executorFor(agent).executor.opaque);
  if (coding.length > 0)
    progress.warn("no-sandbox", "Coding agents with full access run their commands with no sandbox.");
  if (coding.length === agents.length) return;
  const sandbox = await (await import("../workspace/sandbox.js")).sandboxStatus(project.env, setting);
  if (!sandbox.on) progress.warn("no-sandbox", `Agents' commands run with no sandbox. ${sandbox.detail}`);
}
