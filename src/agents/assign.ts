/** Turns an op of the run's state into an assignment: its role, tools, brief and limits. */

import { posix } from "node:path";
import type { Env } from "../common/env.js";
import { CoveyError } from "../common/errors.js";
import { type Access, allows } from "../common/levels.js";
import { didYouMean } from "../common/nearest.js";
import { checkOf } from "../engine/attempts.js";
import { stepsLeft } from "../engine/budget.js";
import { swarmConcurrency } from "../engine/queue.js";
import { type Op, parentOf, type RunState } from "../engine/state.js";
import { maxGoals, maySpawn } from "../engine/swarm.js";
import { folderOf, replyPath } from "../store/artifacts.js";
import { describeLost, lostArtifacts } from "../store/lost.js";
import type { AgentTool } from "../tools/agent-tool.js";
import { askUserTool } from "../tools/ask-user.js";
import { giveUpTool } from "../tools/give-up.js";
import { deleteFileTool, moveFileTool } from "../tools/move-file.js";
import { runCheckTool } from "../tools/run-check.js";
import { STANDARD_TOOLS } from "../tools/standard.js";
import { swarmAnswerTool } from "../tools/swarm-answer.js";
import { swarmSpawnTool } from "../tools/swarm-spawn.js";
import type { ToolContext } from "../tools/tool.js";
import { newsFor, resultOfWait } from "./awaited.js";
import { briefFor } from "./brief.js";
import { evidenceFor } from "./evidence.js";
import type { Assignment } from "./executor.js";
import { environmentOf, instructionOf, variablesOf } from "./filling.js";
import { folderNamed, isHiddenFrom } from "./folders.js";
import { messagesTo } from "./messages.js";
import { type OpChanges, proofFor } from "./proof.js";
import { type Role, roleAllows, roleDenies, roleRemoves, roleSpawns, roleWrites } from "./roles/role.js";
import { inputOps } from "./sources.js";
import { TASKS } from "./tasks.js";
import { whereabouts } from "./whereabouts.js";

const REMOVERS: AgentTool[] = [deleteFileTool, moveFileTool];

/** What a run's ops have in common. */
export interface RunResources {
  artifactRoot: string;
  env: Env;
  sandbox?: ToolContext["sandbox"];
  /** What this machine allows at most, whatever the run grants. */
  mostAccess?: Access;
  roles: ReadonlyMap<string, Role>;
  /** The user's own tools, and those of MCP servers. */
  tools: readonly AgentTool[];
  rules(): Assignment["rules"];
  /** The paths of what `_context/` holds. */
  context(): readonly string[];
  /** The models that a planner may choose from, the default first. */
  usableModels(): string[];
}

export function roleNamed(roles: ReadonlyMap<string, Role>, name: string): Role {
  const role = roles.get(name);
  if (role) return role;
  throw new CoveyError(`There is no role "${name}".${didYouMean(name, roles.keys())} List them with: covey roles`, {
    code: "no-such-role",
  });
}

/** The op whose model, access and tools `op` has: itself, unless a model spawned it. */
export function rootOf(op: Op): Op {
  const parent = parentOf(op);
  return parent ? rootOf(parent) : op;
}

/** What the run grants an op. */
export function accessOf(state: RunState, op: Op, role: Role): Access {
  if (role.yolo && state.yoloRoles.has(role.name)) return "full";
  const { leastAccess = "read" } = op.spec;
  return allows(state.settings.access, leastAccess) ? state.settings.access : leastAccess;
}

/** What an op can do to the project. */
export function reachOf(state: RunState, op: Op, roles: RunResources["roles"]): { edits: boolean; runs: boolean } {
  const role = roleNamed(roles, rootOf(op).agent.role);
  const access = accessOf(state, op, role);
  const removes = REMOVERS.some(({ name }) => roleRemoves(role, name));
  return {
    edits: allows(access, "edit") && (roleWrites(role) || removes),
    runs: allows(access, "full") && roleAllows(role, "shell"),
  };
}

/** The project as one op sees it. */
export interface WorkingFolder
  extends Pick<ToolContext, "whyNotSaved" | "withheld" | "rivals">,
    Pick<Assignment, "runCheck"> {
  dir: string;
  inWorktree: boolean;
  /** Files that hold the conflicts of a merge, which the op must resolve. */
  conflicts: string[];
  unresolved?(): Promise<string[]>;
  changes: OpChanges;
}

export async function assign(
  state: RunState,
  op: Op,
  resources: RunResources,
  place: WorkingFolder,
  signal: AbortSignal,
): Promise<Assignment> {
  const { artifactRoot, roles, mostAccess = "full" } = resources;
  const { settings } = state;
  const { spec } = op;
  const role = roleNamed(roles, rootOf(op).agent.role);
  const granted = accessOf(state, op, role);
  const access = allows(mostAccess, granted) ? granted : mostAccess;
  const env = environmentOf(state, op, resources.env);
  const instruction = instructionOf(state, op);
  const variables = variablesOf(state, op);
  const runCheck: Assignment["runCheck"] = (command, options) =>
    place.runCheck(command, command === spec.check ? { ...options, variables } : options);
  const context = {
    runId: state.id,
    opId: op.id,
    projectDir: place.dir,
    artifactRoot,
    folder: folderOf(op),
    env,
    signal,
    sandbox: resources.sandbox,
    withheld: place.withheld,
    agentNamed: (name: string, file?: string) => folderNamed(state, op, artifactRoot, name, file),
    hides: (folder: string) => isHiddenFrom(state, op, folder),
    rivals: op.agent.attempt && place.rivals,
    whyNotSaved: place.whyNotSaved,
  };
  const task = (await TASKS[spec.kind]?.({
    state,
    op,
    instruction,
    context,
    changes: place.changes,
    roles,
    usableModels: resources.usableModels,
  })) ?? {
    text: instruction,
  };
  const lost = lostArtifacts(op.requests === 0 ? inputOps(state, op) : [], artifactRoot);
  if (lost.length > 0) throw new CoveyError(describeLost(lost), { code: "missing-output" });
  const evidence = await evidenceFor(state, op, place.changes, resources.rules(), context);
  const runsCheck = mostAccess === "full" ? settings.check : undefined;
  const check = spec.changes === "none" ? undefined : (checkOf(state, op) ?? runsCheck);
  const checking = check && mayCheck(role, access) ? [runCheckTool(check, runCheck)] : [];
  const tools = toolsFor(state, op, role, access, task.tools ?? [], resources.tools).filter(
    ({ name }) => name !== task.closingTool?.name,
  );
  // The caller's own tool of the same name wins.
  const added = [...checking, giveUpTool].filter(({ name }) => !resources.tools.some((tool) => tool.name === name));
  return {
    opId: op.id,
    attempt: op.attempt,
    lastFailure: op.failure,
    startsOverAt: op.escalated?.attempt,
    varies: (op.agent.attempt?.spec.copy?.number ?? 1) > 1,
    fresh: spec.runsLast === true || spec.rules.fresh === true,
    runsLast: spec.runsLast === true,
    instruction,
    role: op.agent.role,
    system: roleNamed(roles, op.agent.role).prompt,
    rules: resources.rules(),
    effort: role.effort ?? settings.effort,
    access,
    allows: (tool) => roleAllows(role, tool),
    brief: briefFor(state, op, {
      root: artifactRoot,
      context: resources.context(),
      evidence: [...evidence.paths, ...(task.inputs ?? [])],
      task: [...evidence.text, task.text].join("\n\n"),
      background: task.background,
      passages: [instruction, spec.guidance ?? op.agent.guidance ?? "", ...(task.passages ?? [])],
      quoted: task.quoted,
      where: whereabouts(state, op, place.inWorktree),
    }),
    planning: task.planning,
    takenIds: task.takenIds,
    tools: tools.concat(tools.length > 0 ? added : [], task.closingTool ?? []),
    closingTool: task.closingTool?.name,
    describeValue: task.describeValue,
    outputs: (spec.outputs ?? []).map((name) => posix.normalize(name.trim())),
    proof: proofFor(state, op, place, runsCheck),
    evidence: evidence.paths,
    runCheck,
    replyPath: spec.returns === "plan" ? undefined : replyPath(op),
    awaited: new Map(op.waits.map((wait) => [wait.key, resultOfWait(state, wait, artifactRoot)])),
    news: newsFor(state, op, place, artifactRoot),
    messages: () => messagesTo(state, op),
    maxSteps: stepLimitOf(state, op),
    idleMs: settings.idleTimeout * 1000,
    context,
  };
}

/** Its own `max_steps` replaces the default, and stays inside `--op-steps`. */
function stepLimitOf({ settings: { opSteps }, defaults }: RunState, { spec }: Op): Assignment["maxSteps"] {
  const own = spec.rules.max_steps;
  if (own !== undefined && own <= (opSteps ?? own)) return { model: own, coding: own, own: true };
  return { model: opSteps ?? defaults.opSteps, coding: opSteps ?? defaults.codingOpSteps };
}

/** A check runs code that agents wrote, so a role that goes without the shell has it only by asking for it. */
function mayCheck(role: Role, access: Access): boolean {
  const asks = roleAllows(role, "shell") || (role.tools?.includes("run_check") === true && !roleDenies(role, "shell"));
  return allows(access, "edit") && asks && !roleDenies(role, "run_check");
}

/** A built-in role cannot list the user's own tools, so it gets those that change nothing. */
function hasTool(role: Role, tool: AgentTool, extra: readonly AgentTool[]): boolean {
  if (REMOVERS.includes(tool)) return roleRemoves(role, tool.name);
  const usersOwn = extra.includes(tool) && tool.fullName === undefined;
  return (
    roleAllows(role, tool.fullName ?? tool.name) || (usersOwn && role.origin === "built-in" && tool.effect === "read")
  );
}

function toolsFor(
  state: RunState,
  op: Op,
  role: Role,
  access: Access,
  own: readonly AgentTool[],
  extra: readonly AgentTool[],
): AgentTool[] {
  const { runsLast } = op.spec;
  // On the last of the budget it has one step, and must spend it on the deliverable.
  if (runsLast && op.waits.length === 0 && (state.capReached || stepsLeft(state, op) <= 1)) return [];
  const offered: AgentTool[] = [...STANDARD_TOOLS, ...own, askUserTool, ...extra];
  const givesWay = (tool: AgentTool) => extra.some((other) => other !== tool && other.name === tool.name);
  const tools = offered.filter((tool) => allows(access, tool.access) && hasTool(role, tool, extra) && !givesWay(tool));
  const swarming = roleSpawns(role) || (state.mode.spawns && !roleDenies(role, "swarm_spawn"));
  if (!swarming || runsLast || op.spec.among || !maySpawn(state, op)) return tools;
  const caps = {
    maxGoals: maxGoals(state),
    concurrency: swarmConcurrency(state, true),
    maxDepth: state.settings.maxDepth,
    parentSteps: state.defaults.parentSteps,
  };
  // The workers are ops of this run, so a spawn is a request to the engine, which the caller waits for.
  const spawn = swarmSpawnTool(caps, async (spawn) => ({ suspend: { kind: "spawn" as const, ...spawn } }));
  return [...tools, spawn, swarmAnswerTool];
}
