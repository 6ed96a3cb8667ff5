/** What holds for a resume on either host. */

import { isDeepStrictEqual } from "node:util";
import type { Warn } from "../common/codes.js";
import type { Env } from "../common/env.js";
import { CoveyError } from "../common/errors.js";
import { count, listOf } from "../common/text.js";
import { refuseAnswer } from "../engine/answers.js";
import type { Fact } from "../engine/events.js";
import { Settings } from "../engine/settings.js";
import { lookUp, openQuestions, type RunState } from "../engine/state.js";
import { isOnTemporal } from "../store/link.js";
import { lostArtifacts } from "../store/lost.js";
import type { RunFolder } from "../store/runs.js";
import type { Inherited } from "./inherit.js";
import type { ResumeOptions, RunOptions } from "./options.js";
import type { Progress } from "./progress.js";
import { settingsFrom } from "./project.js";
import { resultOf } from "./read-result.js";
import type { RunResult } from "./result.js";
import type { Call } from "./session.js";

export function checkAnswer(state: RunState, id: string, answer: string): void {
  if (!answer.trim()) throw new CoveyError("The answer is empty. Give its text.");
  const open = openQuestions(state).map((question) => question.id);
  const refusal = open.includes(id) && refuseAnswer(lookUp(state.questions, id), answer);
  if (refusal) throw new CoveyError(refusal);
  if (open.includes(id)) return;
  const fault = state.questions.get(id)?.answer === undefined ? "is not an open question of" : "has been answered in";
  throw new CoveyError(
    `"${id}" ${fault} run ${state.id}. ${open.length > 0 ? `Open: ${listOf(open)}.` : "None is open."}`,
    { code: "no-such-question" },
  );
}

export function checkCostCap(state: RunState, settings: Settings): void {
  const unpriced = state.spent.unpriced + state.reserved.unpriced;
  if (settings.maxCost !== undefined && unpriced > 0) {
    throw new CoveyError(
      `--max-cost cannot be kept, as this run has taken ${count(unpriced, "step")} at an unknown price. ` +
        "Cap it with --max-tokens or --max-steps.",
      { code: "unknown-price" },
    );
  }
}

/** Whether the run's own model was an object. */
export function hadModelObject({ job, settings }: RunState): boolean {
  return job.givenModel !== undefined && job.givenModel === settings.model;
}

/** A model object's name could mean another server here, so nothing stands in for it unasked. */
export function requireModel(state: RunState, { model }: RunOptions): void {
  if (!hadModelObject(state) || model !== undefined) return;
  throw new CoveyError(
    `Run ${state.id} began on a model object (${state.job.givenModel}). Pass it again, or name a model with --model.`,
    { code: "no-model" },
  );
}

/** All the objects that the run began with. */
export function requireGiven(state: RunState, options: RunOptions, progress: Progress): void {
  const { id, job } = state;
  requireModel(state, options);
  const lacking = [
    ...(job.givenRoleModels ?? []).flatMap((role) => (options.roleModels?.[role] ? [] : `roleModels.${role}`)),
    ...(job.givenAgentModels ?? []).flatMap((agent) => (options.agentModels?.[agent] ? [] : `agentModels.${agent}`)),
  ];
  if (lacking.length > 0)
    throw new CoveyError(`Run ${id} began on model objects. Pass them again, as ${listOf(lacking)}.`);
  const missing = job.givenTools?.filter((name) => !options.tools?.[name]) ?? [];
  if (missing.length > 0)
    progress.warn("tools-missing", `The run began with tools that it now lacks: ${listOf(missing)}.`);
}

/** The facts that a resume begins with. */
export function resumeFacts({ settings, own }: Inherited, { answers = {} }: ResumeOptions, lost?: string[]): Fact[] {
  const answered = Object.entries(answers).map(([id, answer]): Fact => ({ type: "question.answered", id, answer }));
  return [{ type: "run.resumed", settings, lost, foreign: !own || undefined }, ...answered];
}

/** Checks a resume's answers. Resolves to the run's result if it has nothing left to do. */
export async function finishedResult(
  state: RunState,
  folder: RunFolder,
  { options, project, progress }: Call<ResumeOptions>,
): Promise<RunResult | undefined> {
  for (const [id, answer] of Object.entries(options.answers ?? {})) checkAnswer(state, id, answer);
  if (state.ending?.status !== "ok" || state.dryRun) return undefined;
  // On Temporal these are only copies.
  if (!isOnTemporal(folder) && lostArtifacts(state.ops.values(), folder.artifacts).length > 0) return undefined;
  progress.info(`Run ${state.id} is already finished, so nothing was run again.`);
  warnOfChanges(state, options, project.env, progress.warn, "the run is finished");
  return resultOf(state, folder, false);
}

/** For a run whose settings cannot change: warns of each that `options` would have changed. */
export function warnOfChanges(
  { settings, job }: RunState,
  options: RunOptions,
  env: Env,
  warn: Warn,
  why: string,
): void {
  const wanted = settingsFrom(settings, options, env);
  const changed = Settings.keyof().options.filter(
    (key) => options[key] !== undefined && !isDeepStrictEqual(wanted[key], settings[key]),
  );
  for (const key of changed) {
    const flag = key === "roleModels" ? "role-model" : key.replace(/[A-Z]/g, "-$&").toLowerCase();
    warn("option-ignored", `--${flag} (${key}) is ignored, as ${why}.`);
  }
  if (Object.keys(options.tools ?? {}).some((name) => !job.givenTools?.includes(name)))
    warn("option-ignored", `tools is ignored, as ${why}.`);
}
