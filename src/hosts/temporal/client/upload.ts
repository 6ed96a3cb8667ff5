/** Puts into storage all that workers need to take a run up. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import type { Warn } from "../../../common/codes.js";
import { CoveyError } from "../../../common/errors.js";
import { count, decode, listOf } from "../../../common/text.js";
import { maxSteps } from "../../../engine/budget.js";
import type { EventOf, Job } from "../../../engine/events.js";
import type { Saved, StoredFiles } from "../../../engine/saved.js";
import { defaultsFor, type Settings } from "../../../engine/settings.js";
import { worstCaseOps } from "../../../plan/size.js";
import { namesOfGiven } from "../../../runtime/given-model.js";
import type { RunOptions } from "../../../runtime/options.js";
import { placeOf } from "../../../runtime/place.js";
import type { Project } from "../../../runtime/project.js";
import { CONTEXT_FOLDER, listContext } from "../../../store/artifacts.js";
import { History, historyPath } from "../../../store/history.js";
import { readJournal } from "../../../store/journal.js";
import { isOnTemporal } from "../../../store/link.js";
import { RunFolder } from "../../../store/runs.js";
import { ArtifactCopy, isSecretContext } from "../../../store/shared/artifact-copy.js";
import type { SharedRun } from "../../../store/shared/shared-run.js";
import { isBucket } from "../../../store/shared/storage.js";
import { type LeftOut, packProject } from "../../../workspace/worktrees/packs.js";
import type { Seed, Setup } from "../seed.js";

/** Temporal allows a workflow 2,000 activities at once. */
const MOST_AT_ONCE = 1000;
/** The workflow must rebuild a run's state within one task. */
const MOST_OPS = 20_000;
const MOST_STEPS = 500_000;

/** Throws a `CoveyError` for what only this machine has, and for more than a workflow can hold. */
export function refuseLocal(options: RunOptions, settings: Settings, job: Job): void {
  const ops = job.plan && worstCaseOps(job.plan);
  const split = "Split the work into several runs.";
  const faults: [unknown, string][] = [
    [settings.inPlace, "--in-place edits this machine's files. Leave it out, and use covey apply."],
    [settings.mcpConfig, "--mcp-config starts programs. Pass it to covey worker instead."],
    [options.sandbox, "each worker has its own sandbox. Set it in the workers' config."],
    [namesOfGiven(options).size, "a model object cannot travel to workers. Name the model by its spec."],
    [Object.keys(options.tools ?? {}).length, "tools cannot travel to workers. Serve them by MCP on the workers."],
    [settings.concurrency > MOST_AT_ONCE, `--concurrency is at most ${MOST_AT_ONCE}.`],
    [
      Math.min(ops ?? 0, settings.maxOps ?? Infinity) > MOST_OPS,
      `a plan has at most ${count(MOST_OPS, "op")}, counting all the copies that it may make. ${split}`,
    ],
    [
      maxSteps({ settings, defaults: defaultsFor(ops) }) > MOST_STEPS,
      `a run takes at most ${count(MOST_STEPS, "step")}, and this one may take more. Lower --max-steps. ${split}`,
    ],
  ];
  const [, fault] = faults.find(([holds]) => holds) ?? [];
  if (fault) throw new CoveyError(`On Temporal, ${fault}`);
}

/** Throws a `CoveyError` if the job needs the transcripts of a local run whose agents were shown a secret file. */
export function refuseSecretTranscripts({ reuse, follows }: Job, { dir }: Project): void {
  const id = reuse ?? (follows?.agents.length ? follows.run : undefined);
  const earlier = id === undefined ? undefined : new RunFolder(dir, id);
  const secrets = earlier && !isOnTemporal(earlier) ? secretContextOf(earlier) : [];
  if (secrets.length === 0) return;
  throw new CoveyError(
    `Run ${id} had secret files as context (${listOf(secrets, 20)}), so its transcripts cannot go to shared storage. ` +
      "Run this with --local, or start afresh on Temporal.",
  );
}

function secretContextOf({ artifacts }: RunFolder): string[] {
  return existsSync(join(artifacts, CONTEXT_FOLDER)) ? listContext(artifacts).filter(isSecretContext) : [];
}

/** A folder's name is taken from the project's folder. */
export function storageAt(named: string, { dir }: Project): string {
  if (!named.trim()) throw new CoveyError("--storage is empty. Name a folder, or s3://BUCKET/PREFIX.");
  if (isBucket(named)) return named;
  if (named.includes("://")) throw new CoveyError(`--storage takes a folder or s3://BUCKET/PREFIX, but got ${named}.`);
  return resolve(dir, named);
}

export function storeSetup(resumes: number, { dir, roles, config }: Project, shared: SharedRun): Promise<void> {
  const { models, aliases, fallback } = config;
  // It only guides estimates, so a run does without one that cannot be read.
  const usable = existsSync(historyPath(dir)) && !new History(dir).damaged;
  const history = usable ? decode(readFileSync(historyPath(dir))) : undefined;
  const setup: Setup = { roles: [...roles.values()], models, aliases, fallback, history };
  return shared.put(`setup/${resumes}`, JSON.stringify(setup));
}

/** `folder` holds what the run starts with. */
export async function storeRun(
  created: EventOf<"run.created">,
  folder: RunFolder,
  from: Project,
  shared: SharedRun,
  warn: Warn,
) {
  const { base, reuse, redo } = created.job;
  const earlier = reuse === undefined ? undefined : new RunFolder(folder.projectDir, reuse);
  const commits = earlier ? commitsOf(earlier) : [];
  const { project, pack, leftOut } = await packProject(placeOf(folder, from), {
    base,
    [redo ? "built" : "apart"]: commits,
  });
  warnOf({ ...leftOut, secrets: [...leftOut.secrets, ...secretContextOf(folder)] }, warn);
  await shared.put("snapshot", pack);
  const copy = new ArtifactCopy(folder.artifacts, shared);
  const artifacts: StoredFiles = {};
  for (const name of readdirSync(folder.artifacts)) Object.assign(artifacts, await copy.send(name));
  const seed: Seed = {
    project,
    artifacts,
    memories: await storeMemories(created, folder, shared),
    earlier: earlier && (await storeEarlier(earlier, shared)),
  };
  await shared.put("seed", JSON.stringify(seed));
  await storeSetup(0, from, shared);
  await shared.put("journal/0", JSON.stringify([created]));
}

function warnOf({ secrets, formerSecrets, included, history }: LeftOut, warn: Warn): void {
  const advice = "If a check needs one, make it with --setup.";
  const say = (code: string, names: string[], what: string, then = "") =>
    names.length > 0 && warn(code, `${what}: ${listOf(names, 20)}. ${then}`.trim());
  say("secrets-withheld", secrets, "Secret files never go to shared storage, so workers lack these", advice);
  say("secrets-withheld", formerSecrets, "The history that workers get lacks what these secret files held");
  say("files-withheld", included, "What .worktreeinclude lists may be secret, so workers lack these", advice);
  if (history) warn("history-withheld", `Workers get no git history, as ${history}.`);
}

/** Agents that are followed up have one. No op has a ticket below 1. */
async function storeMemories({ job }: EventOf<"run.created">, folder: RunFolder, shared: SharedRun): Promise<Saved[]> {
  const agents = new Set([...(job.follows?.agents ?? []), ...(job.plan?.agents ?? [])].map(({ id }) => id));
  const memories: Saved[] = [];
  for (const agent of agents) {
    if (!existsSync(folder.transcript(agent))) continue;
    const transcript = readFileSync(folder.transcript(agent));
    const ticket = 0 - memories.length;
    await shared.put(`ops/${ticket}/0`, transcript);
    memories.push({ op: "", agent, ticket, transcript: { from: 0, to: transcript.length, pieces: 1 }, artifacts: {} });
  }
  return memories;
}

/** All that its ops handed on, to dependants or to workers. */
function commitsOf(earlier: RunFolder): string[] {
  const commits = new Set<string>();
  readJournal(earlier.journal, {
    onEvent(event) {
      if (event.type === "op.returned" && event.commit) commits.add(event.commit);
    },
  });
  return [...commits];
}

/** Enough of its folder for a worker to take ops over from it, as a local run does. */
async function storeEarlier({ dir, journal }: RunFolder, shared: SharedRun): Promise<StoredFiles> {
  const copy = new ArtifactCopy(dir, shared);
  const stored = { [basename(journal)]: { hash: await shared.putBlob(readFileSync(journal)), mtime: 0 } };
  return { ...stored, ...(await copy.send("transcripts")), ...(await copy.send("artifacts")) };
}
