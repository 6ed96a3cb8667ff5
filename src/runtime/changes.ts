/** Follows what a run and each of its ops change in the project, in worktrees or in place. */

import type { OpChanges } from "../agents/proof.js";
import { CoveyError } from "../common/errors.js";
import { checkOf } from "../engine/attempts.js";
import type { ChangeSet } from "../engine/changes.js";
import type { Attempted, EventOf, Outcome } from "../engine/events.js";
import { basesOf } from "../engine/merges.js";
import { upstreamOf } from "../engine/nesting.js";
import { type Op, parentOf, type RunState } from "../engine/state.js";
import { attemptCount, mostTries } from "../plan/attempts.js";
import { Comparison } from "../workspace/compare.js";
import { doubtsAbout } from "../workspace/doubts.js";
import { InPlace } from "../workspace/in-place.js";
import type { OpPlace, RunPlace, Worktrees } from "../workspace/worktrees/open.js";
import { Repository } from "../workspace/worktrees/repository.js";

/** Of an op's files, in the journal. */
const MOST_EDITED = 50;

export interface Tracked extends OpChanges {
  /** Of an attempt that has passed, with `commit` as its work. */
  attempted?(attempt: Op, commit: string | undefined): Promise<Attempted>;
  /** What to record with the op's return. `commit` is what it handed on. */
  finish(outcome: Outcome, commit: string | undefined): Promise<Pick<EventOf<"op.returned">, "edited" | "changes">>;
}

export class RunChanges {
  private repo?: Repository;
  private files?: InPlace;

  constructor(
    private readonly state: RunState,
    private readonly run: RunPlace,
    private readonly warn: (code: string, message: string) => void,
  ) {}

  async ofCommit({ snapshot }: Worktrees, commit: string): Promise<ChangeSet> {
    return this.describe(await this.compare(snapshot, commit));
  }

  /** `start` is the commit that the op began from, unless the work before it conflicts. */
  inWorktree(worktrees: Worktrees, op: OpPlace, start: string | undefined, writes: boolean): Tracked {
    const { snapshot } = worktrees;
    const from = start ?? snapshot;
    const now = async () => (await worktrees.checkpoint(op))?.commit ?? snapshot;
    return {
      upstream: async () => (from === snapshot ? undefined : this.show(await this.compare(snapshot, from))),
      until: async (commit) => (await this.show(await this.compare(from, commit)))?.patch ?? "",
      ...(writes && {
        attempted: async (attempt: Op, commit = snapshot) => {
          // Not since `from`, for the reason below.
          const origin = await worktrees.join(basesOf(this.state, attempt.container ?? attempt));
          const comparison = await this.compare("commit" in origin ? origin.commit : snapshot, commit);
          const checks = checksOf(this.state, attempt);
          const doubts = checks.length > 0 ? await doubtsAbout(await comparison.files(), checks, comparison, "It") : [];
          return { tree: await this.repo?.treeOf(commit), doubts: doubts.map(({ message }) => message) };
        },
        own: async () => this.compare(from, await now()),
        // Not since `from`, which holds what an op did before it spawned its workers.
        guarded: async () => {
          const origin = await worktrees.join(this.state.job.base ? [this.state.job.base] : []);
          return this.compare("commit" in origin ? origin.commit : snapshot, await now());
        },
        dropped: () => worktrees.dropped(op),
      }),
      finish: async ({ kind }, commit) => {
        if (!writes) return { edited: [] };
        if (kind !== "ok" && !commit) return {};
        return { edited: (await (await this.compare(from, commit ?? snapshot)).paths()).slice(0, MOST_EDITED) };
      },
    };
  }

  /** One that `writes` has the project to itself. */
  async inPlace(op: Op, writes: boolean): Promise<Tracked> {
    const upstream = async () => {
      if (!this.state.changes?.files.length || !followsEdits(op)) return undefined;
      const files = await this.open();
      const [origin, latest] = [files.noted("origin"), files.noted("latest")];
      return origin && latest ? this.show(files.compare(origin, latest)) : undefined;
    };
    const tracked = writes ? await this.unlessUnknown(() => this.track(op)) : { finish: async () => ({ edited: [] }) };
    return { finish: async () => ({}), ...tracked, upstream: () => this.unlessUnknown(upstream) };
  }

  private async track(op: Op): Promise<Omit<Tracked, "upstream">> {
    const { protect } = this.state.settings;
    const files = await this.open();
    const name = `op-${op.id}`;
    const start = files.noted(name) ?? (await files.record(protect));
    const origin = files.noted("origin") ?? start;
    files.note("origin", origin);
    files.note(name, start);
    const own = async () => files.compare(start, await files.record(protect));
    const finish = async () => {
      const latest = await files.record(protect);
      const changed = files.compare(start, latest);
      files.note("latest", latest);
      files.noteStep(start, latest);
      // What the user edits before it goes on is not its doing. A protected file stays its to put back.
      if (!protect?.length || (await changed.paths(protect)).length === 0) files.note(name, undefined);
      const edited = (await changed.paths()).slice(0, MOST_EDITED);
      return { edited, changes: edited.length > 0 ? await this.describe(files.compare(origin, latest)) : undefined };
    };
    return { own, guarded: own, finish: async () => (await this.unlessUnknown(finish)) ?? {} };
  }

  /** Work in place needs no git, unless there are files to protect. */
  private async unlessUnknown<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof CoveyError)) throw error;
      if (this.state.settings.protect?.length) {
        throw new CoveyError(`--protect cannot be kept. ${error.message}`, { cause: error, code: error.code });
      }
      this.warn("changes-unknown", `The run's changes cannot be listed, or shown to its critics. ${error.message}`);
      return undefined;
    }
  }

  private async open(): Promise<InPlace> {
    this.files ??= await InPlace.open(this.run);
    return this.files;
  }

  private async compare(from: string, to: string): Promise<Comparison> {
    this.repo ??= await Repository.find(this.run);
    if (!this.repo) throw new CoveyError("The run's work was in git, and is no longer there.");
    return new Comparison(this.repo.options, this.repo.prefix, from, to);
  }

  private async describe(comparison: Comparison): Promise<ChangeSet> {
    const { settings, ops } = this.state;
    const checks = [settings.check ?? [], ...Array.from(ops.values(), (op) => checkOf(this.state, op) ?? [])].flat();
    const files = await comparison.files();
    return { files, doubts: await doubtsAbout(files, checks, comparison) };
  }

  private async show(comparison: Comparison) {
    const [changes, patch] = await Promise.all([
      this.describe(comparison),
      comparison.patch().catch((error: unknown) => {
        if (error instanceof CoveyError) return `[There is no diff to show: ${error.message}]`;
        throw error;
      }),
    ]);
    return changes.files.length > 0 ? { ...changes, patch } : undefined;
  }
}

/** Those that an attempt must not change unseen: its own, and the run's where its op has a picker to tell. */
function checksOf(state: RunState, attempt: Op): string[] {
  const rules = attempt.container?.spec.rules ?? {};
  const picks = mostTries({ ...rules, escalate_to: undefined }) > attemptCount(rules.attempts);
  return [checkOf(state, attempt) ?? [], (picks && state.settings.check) || []].flat();
}

/** Whether the run's changes so far are its business. What an op beside it has done by now is a matter of timing. */
function followsEdits(op: Op): boolean {
  if (op.spec.inputs !== "dependencies" || op.spec.round > 1) return true;
  const parent = parentOf(op);
  const before = [op.agent.lastDone ?? [], parent ?? [], [...upstreamOf(op)]].flat();
  return before.some(({ edited }) => edited.length > 0) || (parent !== undefined && followsEdits(parent));
}
