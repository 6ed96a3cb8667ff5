/** What a plan is likely to take, going by the project's past runs, or else by the plan's size. */

import { CoveyError, messageOf } from "../common/errors.js";
import type { Estimate } from "../engine/estimate.js";
import { SYNTHESIZER } from "../engine/presets.js";
import { proposalOf } from "../engine/rounds.js";
import { isFinished, isPlanned, type Op, parentOf, type RunState, runningMs, workersOf } from "../engine/state.js";
import { COST_PER_DOLLAR } from "../engine/usage.js";
import type { Rates } from "../models/model.js";
import { attemptCount } from "../plan/attempts.js";
import { topologicalOrder } from "../plan/graph.js";
import { DEFAULT_MAX_ITEMS, type FlowOp, type FlowPlan, inputValues } from "../plan/schema.js";
import { allOps, knownList } from "../plan/size.js";
import { History, historyPath, mean, type Taken, type Work } from "../store/history.js";
import type { Member } from "./members.js";
import type { Quote } from "./model-pool.js";
import type { Session } from "./session.js";

/** One way that a plan may go. */
interface Outlook {
  /** What a past figure is multiplied by. */
  factor: number;
  /** Of an agent's op, a list and a loop, where nothing like it has run. A loop has at most its `max_rounds`. */
  steps: number;
  items: number;
  rounds: number;
  /** Whether ops with a `when` run. */
  conditional: boolean;
}

const LOW: Outlook = { factor: 0.5, steps: 2, items: 1, rounds: 1, conditional: false };
const LIKELY: Outlook = { factor: 1, steps: 8, items: 5, rounds: 2, conditional: true };
const HIGH: Outlook = { factor: 2, steps: 20, items: 20, rounds: 5, conditional: true };

/** What is assumed of a step: its time, the tokens of the first request, and those that each adds and writes. */
const STEP = { ms: 8000, first: 4000, added: 2000, written: 500 };

/**
 * For each of the plan's top-level ops, and its synthesis. Undefined if nothing like any of them has run. The models of
 * the plan's agents have been prepared. `earlier` has the agents that a re-plan uses again.
 */
export function expectedTimes(plan: FlowPlan, concurrency: number, session: Session, earlier?: RunState) {
  const past = new Past(plan, session, (member) => session.models.executorFor(member).spec, earlier);
  const known = [...past.taken.values()];
  if (known.length === 0) return undefined;
  const [usual] = mean(known);
  const { loads, last } = loadsOf(plan, concurrency, past, { ...LIKELY, items: 1, rounds: 1 }, () => [usual, 0]);
  return [...loads.map(({ path }) => path), ...last.map(([ms]) => ms)].map((ms) => Math.max(1, Math.round(ms)));
}

/** Of the run's proposed plan. A model that cannot be used has no past and no price. */
export async function estimateOf(state: RunState, session: Session): Promise<Estimate> {
  const { plan } = proposalOf(state);
  const { concurrency } = state.settings;
  const members = [...allOps(plan).flatMap(membersIn(plan, state)), ...(plan.synthesis ? [SYNTHESIZER] : [])];
  const keyOf = ({ id, role, model, instead }: Member) => `${id} ${role} ${model} ${instead}`;
  const quotes = new Map<string, Quote>();
  for (const member of members) {
    try {
      if (!quotes.has(keyOf(member))) quotes.set(keyOf(member), await session.models.quote(member));
    } catch (error) {
      if (!(error instanceof CoveyError)) throw error;
      session.progress.info(`The estimate has no cost, as a model cannot be used. ${error.message}`);
      break;
    }
  }
  const past = new Past(plan, session, (member) => quotes.get(keyOf(member))?.spec, state);
  const under = (outlook: Outlook) => {
    const assume = (member: Member) => assumed(outlook.steps, quotes.get(keyOf(member))?.rates);
    const { loads, last, guessed } = loadsOf(plan, concurrency, past, outlook, assume);
    const { path, work, cost } = joined(plan.operations, loads);
    const [lastMs, lastCost] = last[0] ?? [0, 0];
    const usd = cost === null || lastCost === null ? null : Math.round(cost + lastCost) / COST_PER_DOLLAR;
    return { ms: Math.round(Math.max(1, path, work / concurrency) + lastMs), usd, guessed };
  };
  const [low, likely, high] = [under(LOW), under(LIKELY), under(HIGH)];
  return {
    duration_ms: likely.ms,
    cost_usd: likely.usd,
    duration_range_ms: [low.ms, high.ms],
    cost_range_usd: low.usd === null || high.usd === null ? null : [low.usd, high.usd],
    basis: past.taken.size === 0 ? "size" : likely.guessed ? "both" : "history",
  };
}

/** Each step sends the conversation again, and all but its new part is read from the cache. */
function assumed(steps: number, rates: Rates | undefined): Taken {
  if (!rates) return [steps * STEP.ms, null];
  const fresh = STEP.first + (steps - 1) * STEP.added;
  const sent = (steps * (STEP.first + fresh)) / 2;
  const perMillion = fresh * rates.input + (sent - fresh) * rates.cacheRead + steps * STEP.written * rates.output;
  return [steps * STEP.ms, (perMillion / 1e6) * COST_PER_DOLLAR];
}

/** Who does an op: its agent, on each model that its attempts name. Nobody, if it is not an agent's. */
function membersIn(plan: FlowPlan, earlier?: RunState): (op: FlowOp) => Member[] {
  const agents = new Map(plan.agents.map((agent) => [agent.id, agent]));
  return ({ agent_id = "", attempts }) => {
    const agent = agents.get(agent_id) ?? earlier?.agents.get(agent_id);
    if (!agent) return [];
    return Array.isArray(attempts) ? attempts.map((instead) => ({ role: agent.role, instead })) : [agent];
  };
}

/** What the project's history says of a plan. */
class Past {
  readonly taken = new Map<FlowOp | "synthesis", Taken>();
  private readonly members = new Map<FlowOp | "synthesis", Member[]>();
  private readonly history: History;

  constructor(
    plan: FlowPlan,
    { project, progress }: Session,
    specOf: (member: Member) => string | undefined,
    earlier?: RunState,
  ) {
    this.history = new History(project.dir);
    if (this.history.damaged) {
      progress.warn("history", "The record of past runs' times cannot be read, so it starts afresh.");
    }
    const recall = (key: FlowOp | "synthesis", members: Member[], op?: Work["op"]) => {
      const works = members.map((member): Work => ({ role: member.role, model: specOf(member), op }));
      const all = (works.length > 0 ? works : [{ role: "command", op }]).map((work) => this.history.expect(work));
      this.members.set(key, members);
      if (all.every((taken) => taken !== undefined)) this.taken.set(key, mean(all));
    };
    const membersFor = membersIn(plan, earlier);
    for (const op of allOps(plan)) {
      const instruction = op.instruction ?? op.run;
      if (instruction) recall(op, membersFor(op), { id: op.id, instruction });
    }
    if (plan.synthesis) recall("synthesis", [SYNTHESIZER]);
  }

  membersOf(op: FlowOp | "synthesis"): Member[] {
    return this.members.get(op) ?? [];
  }

  copies(op: FlowOp): number | undefined {
    return this.history.expect(repeats(op))?.[0];
  }
}

/** A gate or a new command takes no time. `guessed` is whether `assume`, or the outlook's counts, were needed. */
function loadsOf(plan: FlowPlan, slots: number, past: Past, outlook: Outlook, assume: (member: Member) => Taken) {
  const inputs = inputValues(plan);
  let guessed = false;
  function takenBy(op: FlowOp | "synthesis"): Taken {
    const taken = past.taken.get(op);
    if (taken) return [taken[0] * outlook.factor, taken[1] === null ? null : taken[1] * outlook.factor];
    const members = past.membersOf(op);
    guessed ||= members.length > 0;
    return members.length > 0 ? mean(members.map(assume)) : [0, 0];
  }
  function copiesOf(op: FlowOp): number {
    const { when, for_each, until, max_items = DEFAULT_MAX_ITEMS, max_rounds = 1 } = op;
    if (when !== undefined && !outlook.conditional) return 0;
    if (for_each === undefined && until === undefined) return attemptCount(op.attempts);
    const known = (for_each === undefined ? undefined : knownList(for_each, inputs)?.length) ?? past.copies(op);
    guessed ||= known === undefined;
    return known ?? (until ? Math.min(outlook.rounds, max_rounds) : Math.min(outlook.items, max_items));
  }
  function loadOf(op: FlowOp): Load {
    const [[ms, cost], times] = [takenBy(op), copiesOf(op)];
    const one = op.operations ? joined(op.operations, op.operations.map(loadOf)) : { path: ms, work: ms, cost };
    const work = one.work * times;
    const path = Math.max(one.path * (op.until ? times : Math.min(times, 1)), work / (op.concurrency ?? slots));
    return { path, work, cost: one.cost === null ? null : one.cost * times };
  }
  const [loads, last] = [plan.operations.map(loadOf), plan.synthesis ? [takenBy("synthesis")] : []];
  return { loads, last, guessed };
}

/** What some ops take: milliseconds on their critical path, milliseconds of slots, and cost. */
interface Load {
  path: number;
  work: number;
  cost: Taken[1];
}

/** Under this the history keeps how many items or rounds an op has had, where others have their time. */
const repeats = ({ id, for_each, until }: FlowOp): Work => ({
  role: "copies",
  op: { id, instruction: typeof for_each === "string" ? for_each : (until ?? "") },
});

function joined(siblings: FlowOp[], loads: Load[]): Load {
  const ends = new Map<string, number>();
  const agentEnds = new Map<string | undefined, number>();
  const all: Load = { path: 0, work: 0, cost: 0 };
  for (const { load = all, ...op } of topologicalOrder(siblings.map((op, at) => ({ ...op, load: loads[at] })))) {
    // Each item of a list has an agent of its own.
    const agent = op.for_each === undefined ? op.agent_id : undefined;
    const start = (op.depends_on ?? []).reduce(
      (last, id) => Math.max(last, ends.get(id) ?? 0),
      agentEnds.get(agent) ?? 0,
    );
    ends.set(op.id, start + load.path);
    if (agent) agentEnds.set(agent, start + load.path);
    all.path = Math.max(all.path, start + load.path);
    all.work += load.work;
    all.cost = all.cost === null || load.cost === null ? null : all.cost + load.cost;
  }
  return all;
}

/** The same for what is left of a run, if its ops have been forecast. */
export function remainingMs(state: RunState): number | undefined {
  let [path, work] = [0, 0];
  for (const op of state.ops.values()) {
    if (isFinished(op) || !isPlanned(op) || op.container) continue;
    const { expectedMs } = op.spec;
    if (expectedMs === undefined) return undefined;
    const done = Math.min(expectedMs, op.activeMs + runningMs(state, op));
    path = Math.max(path, op.rank - done);
    work += expectedMs - done;
  }
  return work > 0 ? Math.round(Math.max(path, work / state.settings.concurrency) + state.synthesisMs) : undefined;
}

/** An op's own time and cost, with those of its workers, who run side by side. */
function takenBy(op: Op): Taken {
  const workers = workersOf(op).map(takenBy);
  const unpriced = op.usage.unpriced > 0 || workers.some(([, cost]) => cost === null);
  return [
    op.activeMs + workers.reduce((longest, [ms]) => Math.max(longest, ms), 0),
    unpriced ? null : workers.reduce((sum, [, cost]) => sum + (cost ?? 0), op.usage.cost),
  ];
}

/** Learns from the ops that were finished, and not reused, since `since`. Gives a warning if that cannot be saved. */
export function learnFrom(state: RunState, projectDir: string, since: number): string | undefined {
  const done = [...state.ops.values()].flatMap((op): (Work & { taken: Taken }) | [] => {
    if (op.status !== "ok" || parentOf(op) || op.reused || (op.startedAt ?? 0) < since) return [];
    // Copies are all known by the op that the plan declares.
    const { name: id = op.id, instruction, executor } = op.spec;
    const declared = op.spec.repeats && !op.won && state.declared.ops.get(id);
    if (declared) return { ...repeats(declared), taken: [op.contents?.ops.length ?? 0, 0] };
    if (executor === "command") return { role: executor, op: { id, instruction }, taken: takenBy(op) };
    if (!op.model || executor) return [];
    const known = isPlanned(op) ? { id, instruction } : undefined;
    return { role: op.agent.role, model: op.model, op: known, taken: takenBy(op) };
  });
  try {
    if (done.length > 0) new History(projectDir).learn(done);
    return undefined;
  } catch (error) {
    const cause = `This run's times could not be kept for later estimates (${messageOf(error)}).`;
    return `${cause} If that happens again, delete ${historyPath(projectDir)}.`;
  }
}
