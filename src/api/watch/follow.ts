/** Follows runs that any process may own, by reading only what their journals gain. */

import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Warning } from "../../common/codes.js";
import { CoveyError, hasCode } from "../../common/errors.js";
import type { Access } from "../../common/levels.js";
import type { Event } from "../../engine/events.js";
import { type Op, openQuestions, type RunState } from "../../engine/state.js";
import type { ProjectOptions } from "../../runtime/options.js";
import { projectDir } from "../../runtime/project.js";
import type { OpenQuestion, RunSummary, UsageSummary } from "../../runtime/result.js";
import { summariseQuestion, summariseRun } from "../../runtime/summaries.js";
import type { Following, JournalReading } from "../../store/journal.js";
import { listRunFolders, type RunFolder } from "../../store/runs.js";
import { warnOfUnknown } from "../shared/options.js";
import { faultOf, findRun, hostOf, isLive, readRun } from "../shared/runs.js";
import { type ProposedPlan, proposedPlan, type WatchedOp, watchedOp } from "./details.js";
import { Spending } from "./spending.js";
import { type Span, Timeline } from "./timeline.js";

/** Polled, as file watchers miss changes on network disks and cannot see an owner die. */
const LIST_POLL_MS = 1000;

export interface WatchOptions extends ProjectOptions {
  /** Ends the iteration. Nothing else does, as a stopped run may be resumed. */
  signal?: AbortSignal;
}

export interface RunUpdate {
  run: RunSummary;
  /** Those added or changed since the last update. The first update has them all. */
  ops: WatchedOp[];
  /** The open ones. */
  questions: OpenQuestion[];
  /** All that the run has given. */
  warnings: Warning[];
  /** What each model has used. An op that was resumed on another model counts towards both. */
  models: { model: string; usage: UsageSummary }[];
  /** The YAML of a plan that has not been approved. A resume runs it. */
  proposal?: string;
  /** That plan as data, and what of it would not run. */
  proposed?: ProposedPlan;
  /** The most that any of its agents has. */
  access: Access;
  /** The time that is no op's: merges of all finished work, and the run's check. */
  spans: Span[];
  /** How often it has been resumed. */
  resumes: number;
  /** Its limits that are not among `run.caps`. */
  limits: { max_rounds: number; max_ops?: number; op_steps?: number; op_timeout_s?: number };
  /** While an op or the run's check is at work: the time up to which `run.duration_ms` has counted. */
  counted_to?: number;
}

export interface RunList {
  /** Newest first. */
  runs: (RunSummary & { open_questions: number })[];
  /** One for each run that cannot be read. */
  warnings: string[];
}

/** Yields a run as it stands, then each change. A slow reader gets fewer, larger updates, and misses nothing. */
export async function* watchRun(run: string, options: WatchOptions = {}): AsyncGenerator<RunUpdate> {
  const folder = findRun(run, options);
  const { pollMs } = await hostOf(folder);
  const timeline = new Timeline();
  const spending = new Spending();
  const changed = new Set<Op>();
  const onEvent = (event: Event, state: RunState) => {
    const ops = touchedBy(event, state);
    state.changed.clear();
    timeline.record(event, state, ops);
    spending.record(ops);
    for (const op of ops) changed.add(op);
  };

  let last: Look | undefined;
  do {
    const now = await look(folder, options, { since: last, onEvent });
    const { state, summary } = now;
    const turned = summary.status !== last?.summary.status;
    if (turned || now.end.bytes !== last?.end.bytes) {
      const live = summary.status === "running";
      const ops = [...(turned ? state.ops.values() : changed)].map((op) =>
        watchedOp(state, op, live, timeline.spansOf(op, live)),
      );
      changed.clear();
      const { maxRounds, maxOps, opSteps, opTimeout } = state.settings;
      yield {
        run: summary,
        ops,
        questions: openQuestions(state).map(summariseQuestion),
        warnings: [...state.warnings.values()],
        models: spending.byModel(),
        proposal: state.proposal && (await import("../../plan/source.js")).planToYaml(state.proposal.plan),
        proposed: await proposedPlan(state, folder.projectDir, options.env ?? process.env),
        access: state.yoloRoles.size > 0 ? "full" : state.settings.access,
        spans: timeline.spansOf(undefined, live),
        resumes: state.resumes,
        limits: { max_rounds: maxRounds, max_ops: maxOps, op_steps: opSteps, op_timeout_s: opTimeout },
        counted_to: live && state.running > 0 ? state.lastAt : undefined,
      };
    }
    last = now;
  } while (await pause(pollMs, options.signal));
}

/** The ops that an event changed, and those that it may have queued for a slot. */
function touchedBy(event: Event, state: RunState): Op[] {
  return [...("op" in event || event.type === "question.answered" ? state.changed : state.ops.values())];
}

/** Yields a project's runs, and again whenever they change. */
export async function* watchRuns(options: WatchOptions = {}): AsyncGenerator<RunList> {
  const dir = projectDir(warnOfUnknown(options));
  let known = new Map<string, Listed>();
  let told = "";
  do {
    const folders = listRunFolders(dir).reverse();
    const before = known;
    known = new Map();
    for (const folder of folders) known.set(folder.id, await relist(folder, options, before.get(folder.id)));
    const listed = [...known.values()];
    const list = { runs: listed.flatMap(({ run }) => run ?? []), warnings: listed.flatMap(({ fault }) => fault ?? []) };
    const text = JSON.stringify(list);
    if (text !== told) yield list;
    told = text;
  } while (await pause(LIST_POLL_MS, options.signal));
}

interface Listed {
  size?: number;
  run?: RunList["runs"][number];
  fault?: string;
  /** Kept only while the run is live, so that memory does not grow with the project's history. */
  reading?: JournalReading;
}

async function relist(folder: RunFolder, options: ProjectOptions, before: Listed | undefined): Promise<Listed> {
  let size: number | undefined;
  try {
    // A run that had stopped is read again only if it has been resumed.
    if (!before?.reading && !(await isLive(folder, options))) {
      size = statSync(folder.journal, { throwIfNoEntry: false })?.size;
      if (size !== undefined && before?.size === size) return before;
    }
    const now = await look(folder, options, { since: before?.reading });
    const run = { ...now.summary, open_questions: openQuestions(now.state).length };
    return { size, run, reading: run.status === "running" ? now : undefined };
  } catch (error) {
    if (!(error instanceof CoveyError)) throw error;
    return { size, fault: faultOf(folder, error) };
  }
}

interface Look extends JournalReading {
  summary: RunSummary;
}

async function look(folder: RunFolder, options: ProjectOptions, following: Following): Promise<Look> {
  try {
    const { live, ...reading } = await readRun(folder, options, following);
    return { ...reading, summary: summariseRun(reading.state, folder, live) };
  } catch (error) {
    throw hasCode(error, "ENOENT")
      ? new CoveyError(`Run ${folder.id} has been deleted.`, { code: "no-such-run" })
      : error;
  }
}

/** Resolves to whether to go on. */
function pause(ms: number, signal: AbortSignal | undefined): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false);
}
