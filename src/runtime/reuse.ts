/** Treats a plan as a build: notes what each op rests on, and takes an op over from an earlier run if that is unchanged. */

import type { RunResources } from "../agents/assign.js";
import { messagesOf } from "../agents/conversation.js";
import type { Assignment, Executor, OpHost } from "../agents/executor.js";
import { variablesOf } from "../agents/filling.js";
import type { Memory } from "../agents/memory.js";
import { isOpaque, replay } from "../agents/replay.js";
import { inputOps, inputPaths, notesFor } from "../agents/sources.js";
import { CoveyError } from "../common/errors.js";
import { shownTo } from "../engine/attempts.js";
import type { Outcome } from "../engine/events.js";
import { whyToldAnew } from "../engine/messages.js";
import { predecessors, withContents, withOwners } from "../engine/nesting.js";
import { contestOf, type Op, parentOf, workersOf } from "../engine/state.js";
import { topologicalOrder } from "../plan/graph.js";
import { hashOf, readArtifact, saveArtifact } from "../store/artifacts.js";
import { Fingerprints } from "../store/fingerprint.js";
import { copyImages } from "../store/images.js";
import { findRunFolder, type RunFolder } from "../store/runs.js";
import type { Entry } from "../store/transcript.js";
import { git, tryGit } from "../workspace/git.js";
import { EarlierRun } from "./earlier.js";
import type { Assignee, OpenRun, OpLedger } from "./ledger.js";
import type { Checkout } from "./workspace.js";

type Facts = Record<string, string>;

interface AtWork {
  assignment: Assignment;
  memory: Memory;
  host: OpHost;
  checkout: Checkout;
}

/** What is compared, in this order, and what a difference means. */
const REASONS = {
  instruction: "its instruction changed",
  guidance: "its guidance changed",
  goal: "the goal changed",
  role: "its role, tools or access changed",
  rules: "the project's rules changed",
  model: "its model changed",
  inputs: "its inputs changed",
  memory: "its agent's earlier memory changed",
};

const short = (...parts: unknown[]) => hashOf(JSON.stringify(parts)).slice(0, 12);

/** Of an op that was escalated, the work that counts is its second try's. */
function lastTry(entries: Entry[]): Entry[] {
  const second = entries.findLastIndex((entry) => entry.type === "brief" && entry.startsOver);
  return entries.filter(({ type }, at) => at >= second || type === "basis");
}

export class Reuse {
  private readonly fingerprints = new Fingerprints();
  private readonly contextHashes = new WeakMap<readonly string[], string>();
  private readonly upstreamHashes = new Map<Op, string>();
  private readonly containerHashes = new Map<Op, string>();
  private opened?: EarlierRun;

  constructor(
    private readonly run: OpenRun,
    private readonly resources: RunResources,
  ) {}

  around({ spec, executor }: Assignee, op: Op, checkout: Checkout, ledger: OpLedger): Executor {
    // On disk before the op has its brief, or a resume would take it for one that was being replayed.
    const ranBecause = (why: string) => {
      ledger.record({ type: "op.changed", op: op.id, why });
      return ledger.synced();
    };
    const { job } = this.run.state;
    // What a redo does again is paid for, even if nothing has changed.
    const reuse = job.redo ? undefined : job.reuse;
    if (!this.run.state.mode.reusable) return executor;
    return {
      reader: executor.reader,
      run: async (assignment, memory, host) => {
        const opaque =
          executor.opaque || assignment.tools.some(({ effect, replayable }) => effect === "once" && !replayable);
        const facts = memory.isOn(op.id)
          ? undefined
          : await this.factsOf(op, spec, assignment, memory, opaque && checkout);
        if (facts) memory.record({ type: "basis", op: op.id, facts });
        const reusing = reuse !== undefined && op.whyRan === undefined && op.requests === 0;
        const stop = reusing
          ? (whyToldAnew(this.run.state, op) ??
            (await this.takeOver(op, facts, { assignment, memory, host, checkout })))
          : undefined;
        if (typeof stop === "object") return stop;
        if (stop) await ranBecause(stop);

        const outcome = await executor.run(assignment, memory, host);
        if (reuse !== undefined && !op.whyRan && op.requests > 0) await ranBecause("its earlier work no longer passes");
        if (outcome.kind !== "ok") return outcome;
        // A resume may have moved it to another model.
        if (!facts && !op.escalated) memory.record({ type: "basis", facts: { model: short(spec) } });
        if (opaque && !checkout.inWorktree) {
          memory.record({ type: "basis", facts: { projectAfter: await this.fingerprints.of(assignment.context) } });
        }
        return reuse !== undefined && op.whyRan === undefined ? { ...outcome, reused: true } : outcome;
      },
    };
  }

  private async factsOf(
    op: Op,
    spec: string,
    assignment: Assignment,
    memory: Memory,
    checkout: Checkout | false,
  ): Promise<Facts> {
    const { state } = this.run;
    const { spec: fixed, swarm } = op;
    const { system, effort, access, tools, fresh, context } = assignment;
    const contest = contestOf(op);
    const given = new Set(inputPaths(state, op));
    const facts: Record<keyof typeof REASONS, string> = {
      instruction: short(
        fixed.kind,
        assignment.instruction,
        fixed.outputs ?? [],
        fixed.check,
        swarm?.context,
        fixed.failedCheck,
        ...(fixed.rules.returns || fixed.rules.env ? [fixed.rules.returns, variablesOf(state, op)] : []),
        ...(contest ? [contest.spec.rules.attempts, contest.spec.rules.pick] : []),
      ),
      guidance: short(fixed.guidance ?? op.agent.guidance),
      goal: short(state.goal),
      role: short(
        op.agent.id,
        system,
        effort,
        access,
        tools.map(({ name }) => name),
      ),
      rules: assignment.rules?.hash ?? "",
      model: short(spec),
      inputs: short(
        this.contextHash(),
        inputOps(state, op).map(({ artifacts }) => artifacts.filter(({ path }) => given.has(path))),
        ...notesFor(state, op),
        ...shownTo(state, op)
          .map(({ id, artifacts, attempted }) => short(id, artifacts, attempted?.tree))
          .sort(),
        fixed.inputs === "all" && state.check,
        // A check's output holds times, and the diff decides the rest of it.
        ...assignment.evidence.filter((path) => path.endsWith(".diff")),
        ...(fixed.returns === "verdict" && state.check ? [state.check.passed] : []),
      ),
      memory: short(fresh ? [] : messagesOf(memory.blocks)),
    };
    if (!checkout) return facts;
    const tree =
      checkout.inWorktree && (await tryGit(["rev-parse", "HEAD^{tree}"], { cwd: checkout.dir, env: context.env }));
    return { ...facts, upstream: this.upstreamHash(op), project: tree || (await this.fingerprints.of(context)) };
  }

  /** Of the artifacts of every op upstream, all of which an op may read. */
  private upstreamHash(op: Op): string {
    const known = this.upstreamHashes;
    const unhashed = new Set([op]);
    for (const each of unhashed) for (const from of predecessors(each)) if (!known.has(from)) unhashed.add(from);
    const nodes = [...unhashed].map((op) => ({
      op,
      id: op.id,
      depends_on: predecessors(op).flatMap((from) => (unhashed.has(from) ? from.id : [])),
    }));
    for (const { op: each } of topologicalOrder(nodes)) {
      known.set(each, short(predecessors(each).map((from) => [this.filesOf(from), known.get(from)])));
    }
    return known.get(op) ?? "";
  }

  /** A container's are hashed once, however many ops follow it. */
  private filesOf(op: Op): unknown {
    if (!op.contents) return op.artifacts;
    const hash = this.containerHashes.get(op) ?? short(withContents(op).map(({ artifacts }) => artifacts));
    this.containerHashes.set(op, hash);
    return hash;
  }

  private contextHash(): string {
    const paths = this.resources.context();
    const hash =
      this.contextHashes.get(paths) ??
      short(paths.map((path) => [path, hashOf(readArtifact(this.run.folder.artifacts, path) ?? "")]));
    this.contextHashes.set(paths, hash);
    return hash;
  }

  /** Resolves to why the op must run, or to an outcome if it must wait. `facts` are absent when it has begun. */
  private async takeOver(op: Op, facts: Facts | undefined, at: AtWork): Promise<Outcome | string | undefined> {
    const found = this.find(op);
    if (typeof found === "string") return found;
    const { before, folder, entries } = found;
    const was: Facts = Object.assign({}, ...entries.map((entry) => (entry.type === "basis" ? entry.facts : {})));
    const changed = facts && Object.entries(REASONS).find(([fact]) => facts[fact] !== (was[fact] ?? ""));
    if (changed) return changed[1];
    if (at.checkout.conflicts.length > 0) return "the work before it conflicts";
    if (facts && isOpaque(entries)) {
      if (!was.project || facts.project !== was.project) return "the project changed, and what it read cannot be known";
      if (facts.upstream !== was.upstream) return "an artifact upstream changed, and what it read cannot be known";
      // A worker may have read its parents' files, which are not upstream of it.
      if (withOwners(op).some(({ whyRan }) => whyRan)) return "its parent ran again, and what it read cannot be known";
      if ((was.projectAfter ?? was.project) !== was.project) return "it changed the project in place";
      const fault = await this.restore(before, folder, at);
      if (fault) return fault;
      const images = entries.flatMap((entry) => (entry.type === "result" && entry.images) || []);
      copyImages(images, folder.artifacts, this.run.folder.artifacts);
    }
    return replay({ entries, userAnswered: !parentOf(op) }, at.assignment, at.memory, at.host);
  }

  /** The run whose ops are taken over, or why it cannot be had. */
  readonly earlier = (): EarlierRun | string => {
    const { folder, state } = this.run;
    return this.unlessUnreadable(() => {
      this.opened ??= new EarlierRun(findRunFolder(folder.projectDir, state.job.reuse ?? ""));
      return this.opened;
    });
  };

  /** The op as the earlier run has it, or why there is nothing to take over. */
  private find(op: Op): { before: Op; folder: RunFolder; entries: Entry[] } | string {
    const earlier = this.earlier();
    if (typeof earlier === "string") return earlier;
    const before = earlier.state.ops.get(op.id);
    if (!before || op.spec.merges) return "it is new";
    if (before.status !== "ok") return "it did not finish last time";
    return this.unlessUnreadable(() => ({
      before,
      folder: earlier.folder,
      entries: lastTry(earlier.entriesOf(before)),
    }));
  }

  private unlessUnreadable<T>(read: () => T): T | string {
    try {
      return read();
    } catch (error) {
      if (error instanceof CoveyError) return `run ${this.run.state.job.reuse} cannot be read any more`;
      throw error;
    }
  }

  /** Brings back what an op made by means that cannot be replayed. */
  private async restore(before: Op, from: RunFolder, { assignment, checkout }: AtWork) {
    const { commit } = before;
    const family = [before];
    for (const op of family) family.push(...workersOf(op));
    const files = family
      .flatMap(({ artifacts }) => artifacts)
      .map(({ path, hash }) => ({ path, hash, content: readArtifact(from.artifacts, path) }));
    if (files.some(({ hash, content }) => !content || hashOf(content) !== hash)) return "its files have changed since";
    if (commit) {
      const where = { cwd: checkout.dir, env: assignment.context.env };
      if (!checkout.inWorktree || (await tryGit(["cat-file", "-e", commit], where)) === undefined)
        return "its commit is gone";
      await git(["restore", "--source", commit, "--worktree", "--", ":/"], where);
    }
    for (const { path, content = "" } of files) saveArtifact(this.run.folder.artifacts, path, content);
    return undefined;
  }
}
