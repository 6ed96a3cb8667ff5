import { existsSync } from "node:fs";
import { roleNamed } from "../agents/assign.js";
import { CoveyError } from "../common/errors.js";
import { allows } from "../common/levels.js";
import { didYouMean } from "../common/nearest.js";
import { listOf } from "../common/text.js";
import { namesAddress } from "../config/trust.js";
import type { Settings } from "../engine/settings.js";
import { isPlanned, type RunState } from "../engine/state.js";
import { WORKER_ROLE } from "../engine/swarm.js";
import { FlowOp } from "../plan/schema.js";
import { isOwn } from "../runtime/inherit.js";
import type { StartOptions } from "../runtime/options.js";
import type { Run } from "../runtime/progress.js";
import type { RunResult } from "../runtime/result.js";
import { type OutputOf, type OutputSchema, refine, storedOutput } from "../tools/output-schema.js";
import { goalsOf } from "./shared/account.js";
import { detached } from "./shared/detach.js";
import { stoppedRun } from "./shared/earlier.js";
import { agentsOf, followUp } from "./shared/follow-up.js";
import { type Described, filled, type Starting, startRun } from "./shared/start.js";

export interface AgentOptions<Schema extends OutputSchema = OutputSchema> extends StartOptions {
  /** A Zod or JSON schema. The agent must end with a value that fits it, which is the result's `value`. */
  output?: Schema;
  /** So many independent tries, or one on each of these models. `check` is then the check of each. */
  attempts?: number | string[];
  /** Which of them wins: the first to pass, which is the default with a `check`, or the best as a picker judges. */
  pick?: "first" | "best";
  /** By default, generalist. */
  role?: string;
  /** Talk on with an agent of an earlier run, named by its own id or one of its ops', on its model unless `model` is given. */
  from?: { run: string; agent: string };
}

/** Runs one agent, which may spawn swarms. */
export function agent<Schema extends OutputSchema>(
  prompt: string,
  options: AgentOptions<Schema> = {},
): Run<OutputOf<Schema>> {
  if (options.detach) return detached("agent", [prompt], options);
  const { output } = options;
  const run = startRun("agent", options, async (starting) => {
    const stored = output === undefined ? undefined : await storedOutput(output);
    const described = await describe(prompt, options, starting);
    return { ...described, job: { ...described.job, output: stored } };
  });
  const typed = run.then(async (result): Promise<RunResult> => {
    if (result.value === null) return result;
    const refined = await refine(output, result.value);
    if ("value" in refined) return { ...result, value: refined.value };
    // A Temporal worker has only the JSON Schema.
    const reason = `Its result does not fit the output schema: ${refined.fault}`;
    return { ...result, status: "failed", code: "bad-value", reason, value: null };
  });
  // As with any run, a caller may go through the events first.
  typed.catch(() => {});
  return Object.assign(typed, { events: run.events }) as Run<OutputOf<Schema>>;
}

function attemptsOf({ attempts, pick, from }: AgentOptions, { settings }: Starting): Partial<FlowOp> {
  if (attempts === undefined && pick !== undefined)
    throw new CoveyError("--pick chooses among attempts. Add --attempts.");
  if (attempts === undefined) return {};
  if (from) throw new CoveyError("Each attempt starts with no memory, so a follow-up has none. Leave out --attempts.");
  const parsed = FlowOp.pick({ attempts: true, pick: true }).safeParse({ attempts, pick });
  if (parsed.success) return { ...parsed.data, check: settings.check };
  const field = parsed.error.issues[0]?.path[0] === "pick" ? "pick" : "attempts";
  throw new CoveyError(
    `--${field} cannot be ${JSON.stringify({ attempts, pick }[field])}. ${FlowOp.shape[field].description}`,
  );
}

function describe(prompt: string, options: AgentOptions, starting: Starting): Described | Promise<Described> {
  const instruction = filled(prompt, "prompt");
  if (options.from && options.role !== undefined) {
    throw new CoveyError("An agent that is followed up keeps its role. Leave out --role.");
  }
  const attempts = attemptsOf(options, starting);
  if (options.from) return talkOn(options.from, instruction, options, starting);
  const operations = [{ id: "main", agent_id: "main", instruction, ...attempts }];
  const plan = {
    agents: [{ id: "main", role: roleNamed(starting.project.roles, options.role ?? WORKER_ROLE).name }],
    operations,
  };
  return { job: { command: "agent", plan, depth: starting.depth } };
}

/** Talks on with one agent of an earlier run, in a new run that starts with its memory and that run's artifacts. */
async function talkOn(
  from: { run: string; agent: string },
  instruction: string,
  options: AgentOptions,
  starting: Starting,
): Promise<Described> {
  const { project, progress, depth, warn } = starting;
  const earlier = await stoppedRun(from.run, project);
  const { state, folder } = earlier;
  const own = await isOwn(state, folder, { options, project, progress });
  const known = agentsOf(earlier, own, project);
  const spoken = [...state.ops.values()].filter(
    (op) => isPlanned(op) && op.model && existsSync(folder.transcript(op.agent.id)),
  );
  const named = known.find(({ id }) => id === from.agent);
  const lastOf = (agentId?: string) => spoken.findLast(({ agent }) => agent.id === agentId);
  const last =
    lastOf(from.agent) ??
    lastOf(state.agents.get(from.agent)?.standIns?.at(-1)) ??
    spoken.find(({ id }) => !named && id === from.agent);
  const found = named ?? last?.agent;
  if (!found) {
    const ids = [...new Set([...spoken.map(({ agent }) => agent.id), ...known.map(({ id }) => id)])];
    const hint = didYouMean(from.agent, [...ids, ...spoken.map(({ id }) => id)]);
    throw new CoveyError(
      `"${from.agent}" is not one of the planned agents that worked in run ${folder.id}, nor an op of one.${hint} Those are: ${listOf(ids) || "none"}.`,
    );
  }
  const { id: agent_id, role, guidance } = found;
  const had = last?.model ?? found.model ?? state.settings.model;
  const model = options.model === undefined && (own || !namesAddress(had ?? "")) ? had : undefined;
  const id = `follow-up-${Number(/^follow-up-(\d+)$/.exec(last?.id ?? "")?.[1] ?? 0) + 1}`;
  const plan = { agents: [{ id: agent_id, role, guidance, model }], operations: [{ id, agent_id, instruction }] };

  const { access } = starting.settings;
  const before = state.yoloRoles.has(role) ? "full" : state.settings.access;
  if (options.access === undefined && !allows(access, before)) {
    const advice = `To give it the same, pass --access ${before}.`;
    warn("less-access", `Run ${folder.id} had ${before} access, and this follow-up has ${access}. ${advice}`);
  }
  const edits = access !== "read" || state.yoloRoles.has(role);
  const settings = edits ? forEdits(starting.settings, state, own, options) : starting.settings;
  if (edits && state.settings.check && !settings.check)
    warn("not-inherited", `Run ${folder.id} is not known to be yours, so its check is not run. Give one with --check.`);
  const agents = known.some((each) => each.id === agent_id) ? known : [...known, { id: agent_id, role, guidance }];
  const checksEdits = (settings.check !== undefined && starting.settings.check === undefined) || undefined;
  const next = await followUp(earlier, { agents, goals: goalsOf(earlier), checksEdits }, settings, starting);
  return { settings, job: { command: "agent", plan, depth, ...next.job }, fill: next.fill };
}

/** Edits are held to what the earlier run's were, unless `options` say otherwise. */
function forEdits(settings: Settings, { settings: earlier }: RunState, own: boolean, options: AgentOptions): Settings {
  const protect = earlier.protect ? [...new Set([...earlier.protect, ...(settings.protect ?? [])])] : settings.protect;
  const kept = (key: "check" | "setup") => options[key] ?? (own ? earlier[key] : undefined) ?? settings[key];
  return { ...settings, protect, check: kept("check"), setup: kept("setup") };
}
