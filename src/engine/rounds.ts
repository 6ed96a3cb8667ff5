/** How plans join a run: the first one, and each re-plan that a critic asks for. */
import * as z from "zod";
import type { FlowOp, FlowPlan } from "../plan/schema.js";
import type { CheckResult, EventOf } from "./events.js";
import { addOp, ensureAgent, isPlanned, link, lookUp, type Op, PLANNER, plannedOps, type RunState } from "./state.js";
import { newSwarm } from "./swarm.js";

export function addPlanner(state: RunState, askedBy?: Op): Op {
  const agent = ensureAgent(state, { id: PLANNER, role: "orchestrator" });
  const id = state.rounds > 1 ? `${PLANNER}-${state.rounds}` : PLANNER;
  return addOp(state, { id, kind: "plan", agent, askedBy, base: askedBy?.commit });
}

/** Starts another round, if the caps allow one. It ends with `critic`, whose dependants wait for that. */
function startRound(state: RunState, critic: Op | undefined): Op | undefined {
  const { maxRounds, maxOps } = state.settings;
  if (state.rounds >= maxRounds) return undefined;
  // A round takes at least one new op, and the critic's own.
  if (maxOps !== undefined && plannedOps(state).length + (critic ? 2 : 1) > maxOps) return undefined;
  state.rounds++;
  const planner = addPlanner(state, critic);
  if (critic) critic.replan = planner;
  for (const dependant of critic?.dependants ?? []) if (isHeld(dependant)) link(planner, dependant);
  return planner;
}

/** Starts a re-plan if the critic's verdict asks for one, and says whether it did. */
export function replanForVerdict(state: RunState, critic: Op): boolean {
  return Boolean(critic.verdict?.should_continue && !critic.replan && startRound(state, critic));
}

/** What mends a failed check builds on all the work, and is judged by the critic that spoke last. */
export function replanForCheck(state: RunState, failure: CheckResult): void {
  const planner = startRound(state, state.judged.at(-1));
  if (planner) Object.assign(planner, { failure, base: state.joined?.commit });
}

function isHeld(dependant: Op): boolean {
  return dependant.status === "pending" && !dependant.begun;
}

export function proposalOf({ proposal }: RunState): NonNullable<RunState["proposal"]> {
  if (!proposal) throw new Error("no plan was proposed");
  return proposal;
}

/** The commands in the proposed plan that a planner wrote. They need consent, where the user's own do not. */
export function plannersChecks(state: RunState): string[] {
  const { plan, planner, submitted = plan } = proposalOf(state);
  const written = new Set(planner && submitted.operations.map(({ check }) => check));
  return [...new Set(plan.operations.flatMap(({ check }) => (check && written.has(check) ? check : [])))];
}

export function acceptProposal(state: RunState, { checks, expectedMs = [] }: EventOf<"plan.accepted">): void {
  const { plan, planner } = proposalOf(state);
  const refused = new Set<string | undefined>(checks ? [] : plannersChecks(state));
  state.proposal = undefined;
  state.wantsSynthesis ||= plan.synthesis ?? false;
  for (const agent of plan.agents) ensureAgent(state, agent);

  const { command, context } = state.job;
  const flat = (command === "swarm" || command === "fanout") && state.rounds === 1;
  const swarm = flat ? newSwarm(undefined, context) : undefined;
  const add = (spec: FlowOp, goalIndex: number, askedBy?: Op) =>
    addOp(state, {
      id: spec.id,
      instruction: spec.instruction,
      guidance: spec.guidance,
      outputs: spec.outputs,
      kind: spec.control ? "control" : "work",
      agent: lookUp(state.agents, spec.agent_id),
      check: refused.has(spec.check) && !askedBy ? undefined : spec.check,
      round: planner?.round,
      base: planner?.base,
      member: swarm && { swarm, goalIndex, childId: spec.id },
      askedBy,
    });
  const specs = [...plan.operations];
  for (const [index, spec] of specs.entries()) add(spec, index).expectedMs = expectedMs[index];
  state.synthesisMs = expectedMs[specs.length] ?? state.synthesisMs;

  const critic = planner?.askedBy;
  if (critic) {
    const spec = nextRound(state, critic, specs);
    critic.nextRound = add(spec, specs.push(spec), critic);
    critic.nextRound.expectedMs = critic.expectedMs;
    for (const dependant of planner.dependants) link(critic.nextRound, dependant);
  }
  for (const { id, depends_on } of specs) {
    for (const from of new Set(depends_on)) link(lookUp(state.ops, from), lookUp(state.ops, id));
  }
}

function toFlowOp(op: Op): FlowOp {
  const dependsOn = op.dependsOn.filter(isPlanned).map(({ id }) => id);
  return {
    id: op.id,
    agent_id: op.agent.id,
    depends_on: dependsOn.length > 0 ? dependsOn : undefined,
    instruction: op.instruction,
    guidance: op.guidance,
    outputs: op.outputs.length > 0 ? [...op.outputs] : undefined,
    check: op.check,
    control: op.kind === "control" || undefined,
  };
}

/** The critic's op again, after all the new ops. */
function nextRound(state: RunState, critic: Op, added: readonly { id: string }[]): FlowOp {
  let first = critic;
  let number = 2;
  for (; first.askedBy; first = first.askedBy) number++;
  const newIds = added.map(({ id }) => id);
  const taken = new Set([...state.ops.keys(), ...newIds].map((id) => id.toLowerCase()));
  const name = () => `${first.id.slice(0, 56)}-${number}`;
  while (taken.has(name().toLowerCase())) number++;
  return { ...toFlowOp(critic), id: name(), depends_on: [critic.id, ...newIds] };
}

/** Every plan that has joined the run, as one. */
export function currentPlan(state: RunState): FlowPlan {
  const spawned = (id: string) => id.startsWith("_") || id.includes(".");
  const agents = [...state.agents.values()].filter(({ id }) => !spawned(id));
  return {
    goal: state.goal,
    agents: agents.map(({ id, role, model, guidance }) => ({ id, role, model, guidance })),
    operations: plannedOps(state).map(toFlowOp),
    synthesis: state.wantsSynthesis || undefined,
  };
}

/** Just enough of a re-plan's shape to join it. Validating the joined plan finds the rest. */
export const Addition = z.looseObject({
  agents: z
    .array(z.looseObject({ id: z.string() }))
    .nullish()
    .transform((agents) => agents ?? []),
  operations: z.array(z.looseObject({ id: z.string(), depends_on: z.array(z.string()).nullish() })).min(1),
});

/**
 * The plan as it would be with `addition`, to validate. The new agents and ops come first, and `earlier` is the rest.
 * A new op that depends on a critic gets that critic's last round. An agent that is only declared again is not new.
 */
export function joinPlans(state: RunState, planner: Op, addition: z.output<typeof Addition>) {
  const lastRound = (id: string) => {
    let op = state.ops.get(id);
    while (op?.nextRound?.verdict) op = op.nextRound;
    return op?.id ?? id;
  };
  const agents = addition.agents.filter(({ id, role, model, guidance }) => {
    const known = state.agents.get(id);
    return (
      !known ||
      known.role !== role ||
      (model ?? known.model) !== known.model ||
      (guidance ?? known.guidance) !== known.guidance
    );
  });
  const operations = addition.operations.map((op) => ({ ...op, depends_on: op.depends_on?.map(lastRound) }));

  const earlier = currentPlan(state);
  if (planner.askedBy) {
    const round = nextRound(state, planner.askedBy, operations);
    const held = new Set(planner.dependants.map(({ id }) => id));
    for (const op of earlier.operations) if (held.has(op.id)) op.depends_on?.push(round.id);
    earlier.operations.push(round);
  }
  const joined = {
    ...addition,
    agents: [...agents, ...earlier.agents],
    operations: [...operations, ...earlier.operations],
  };
  return { joined, earlier };
}
