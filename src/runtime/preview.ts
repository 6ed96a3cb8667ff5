/** Shows the user a flow's plan, and turns their choice into what the journal records. */

import { roleNamed } from "../agents/assign.js";
import { CoveyError } from "../common/errors.js";
import type { Fact } from "../engine/events.js";
import { SYNTHESIZER } from "../engine/presets.js";
import { proposalOf } from "../engine/rounds.js";
import type { RunState } from "../engine/state.js";
import { published } from "../plan/published.js";
import { allOps, worstCaseOps } from "../plan/size.js";
import { planToYaml } from "../plan/source.js";
import { estimateOf } from "./forecast.js";
import { membersOf } from "./members.js";
import type { PlanPreview } from "./options.js";
import { acceptPlan, ownMembers } from "./plans.js";
import type { Session } from "./session.js";
import { capsOf } from "./summaries.js";

/** Resolves to nothing if the plan may go on to run. */
export async function preview(state: RunState, session: Session, signal: AbortSignal): Promise<Fact | undefined> {
  const { user, models, project, progress } = session;
  if (!user.preview || !state.mode.preview || state.rounds > 1 || proposalOf(state).planner?.reused) return undefined;
  const shown = await describe(state, session);
  for (;;) {
    const choice = await user.preview(shown, signal);
    if (choice.action === "run") return undefined;
    if (choice.action === "revise") return { type: "plan.declined", feedback: choice.feedback };
    if (choice.action === "quit") {
      return {
        type: "run.stopping",
        status: "cancelled",
        code: "cancelled",
        reason: "The plan was not run. It is saved in the run's plan.yaml.",
      };
    }
    try {
      const plan = acceptPlan(choice.plan, project, state.settings, progress.warn);
      if (plan.diff) progress.warn("option-ignored", "The plan's diff is ignored, as the run has begun. Use --diff.");
      await models.prepare(membersOf(plan, {}));
      return { type: "plan.edited", plan };
    } catch (error) {
      if (!(error instanceof CoveyError)) throw error;
      // It answers this one edit, so it is said each time.
      progress.emit({ type: "notice", level: "warning", code: error.code, message: error.message });
    }
  }
}

async function describe(state: RunState, session: Session): Promise<PlanPreview> {
  const { models, project } = session;
  const { plan } = proposalOf(state);
  await models.prepare([...membersOf(plan, state.settings), ...ownMembers(plan, state.settings)]);
  const roles = plan.agents.map(({ role }) => roleNamed(project.roles, role));
  const needed = roles.some(({ yolo }) => yolo) ? "full" : roles.some(({ needsEdit }) => needsEdit) ? "edit" : "read";
  return {
    plan: {
      ...published(plan),
      agents: plan.agents.map((agent) => ({ ...agent, model: models.executorFor(agent).spec })),
    },
    yaml: planToYaml(plan),
    access: { granted: state.settings.access, needed },
    caps: capsOf(state),
    worst_case_ops: worstCaseOps(plan),
    estimate: await estimateOf(state, session),
    checks: [...new Set(allOps(plan).flatMap(({ run, check }) => run ?? check ?? []))],
    check: state.settings.check,
    synthesizer: plan.synthesis ? models.executorFor(SYNTHESIZER).spec : undefined,
  };
}
