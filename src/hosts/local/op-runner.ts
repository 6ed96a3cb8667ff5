/** Runs ops in this process: gives each its assignment, its agent's memory and its time limit. */
import { setMaxListeners } from "node:events";
import { assign, rootOf, type Surroundings } from "../../agents/assign.js";
import { Memory } from "../../agents/memory.js";
import type { OpHost, Worker } from "../../agents/worker.js";
import { CoveyError, messageOf } from "../../common/errors.js";
import { redactKeys } from "../../common/secrets.js";
import { affordableInput } from "../../engine/budget.js";
import type { Outcome } from "../../engine/events.js";
import { MERGE_ROLE } from "../../engine/merges.js";
import type { Op } from "../../engine/state.js";
import { noUsage } from "../../engine/usage.js";
import { listContext } from "../../store/artifacts.js";
import { isStorageFault } from "../../store/faults.js";
import { endProcesses } from "../../workspace/processes.js";
import type { Session } from "../session.js";
import type { Tracer } from "../tracing.js";
import type { Ledger } from "./ledger.js";
import { Reservations } from "./reservations.js";
import { Reuse } from "./reuse.js";
import type { Visit, Workspace } from "./workspace.js";

interface Controls {
  drain: AbortController;
  abort: AbortController;
}

export class OpRunner {
  private readonly live = new Set<Controls>();
  /** Kept while an agent has more to do, so that a long chain of its ops reads its transcript once. */
  private readonly memories = new Map<string, Memory>();
  private readonly reservations: Reservations;
  private readonly around: Surroundings;
  private readonly reuse: Reuse;
  private context?: string[];
  private ranCommands = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly session: Session,
    private readonly workspace: Workspace,
    private readonly tracer: Tracer,
    private readonly pause: (reason: string) => void,
  ) {
    const { project, crew, tools } = session;
    const artifactRoot = ledger.folder.artifacts;
    this.reservations = new Reservations(ledger.state, ledger.record);
    this.around = {
      tools,
      artifactRoot,
      env: project.env,
      roles: project.roles,
      usableModels: () => crew.usableModels(),
      context: () => {
        this.context ??= listContext(artifactRoot);
        return this.context;
      },
    };
    this.reuse = new Reuse(ledger, this.around);
  }

  /** Records the op's start at once, and its return before resolving. `onFault` hears of storage that fails. */
  async run(op: Op, onFault: (error: unknown) => void): Promise<void> {
    const { record } = this.ledger;
    const { spec, worker } = this.session.crew.workerFor(rootOf(op).agent);
    const controls = { drain: new AbortController(), abort: new AbortController() };
    setMaxListeners(0, controls.abort.signal);
    this.live.add(controls);
    record({ type: "op.started", op: op.id, model: spec });

    let visit: Visit | undefined;
    let outcome: Outcome = { kind: "conflicted" };
    let commit: string | undefined;
    try {
      // A transcript must never be ahead of the events that let its op start.
      await this.ledger.synced();
      visit = await this.workspace.visit(op);
      if (visit) outcome = await this.carryOut(op, worker, visit, controls);
      else await this.session.crew.prepare([{ role: MERGE_ROLE }]);
      commit = await visit?.keep(outcome);
    } catch (error) {
      if (isStorageFault(error)) onFault(error);
      const cause = error instanceof CoveyError ? error.message : `unexpected error: ${messageOf(error)}`;
      // Ctrl-C reaches git too, whose failure is then no fault of the op.
      outcome = this.ledger.state.stopping ? { kind: "halted" } : { kind: "failed", error: this.redact(cause) };
    }
    visit?.leave();
    this.live.delete(controls);
    if (op.kind === "plan") this.context = undefined;
    record({ type: "op.returned", op: op.id, outcome, commit });
    if (op.agent.line.length === 0) this.memories.delete(op.agent.id);
    this.reservations.retry();
  }

  private async carryOut(op: Op, worker: Worker, visit: Visit, controls: Controls): Promise<Outcome> {
    const { state, folder } = this.ledger;
    const { opTimeout } = state.settings;
    const { signal } = controls.abort;
    const memory = this.memories.get(op.agent.id) ?? new Memory(folder.transcript(op.agent.id));
    this.memories.set(op.agent.id, memory);
    // Time spent waiting for a worktree, or for its turn to write, is not the op's own.
    const timer = opTimeout && setTimeout(() => this.halt(controls, true), opTimeout * 1000 - op.attemptMs);
    let outcome: Outcome = { kind: "halted" };
    try {
      const assignment = await assign(state, op, this.around, visit, signal);
      const reusing = this.reuse.around(worker, op, visit);
      outcome = await this.tracer.op(op, op.model ?? "", (trace) =>
        reusing.run(assignment, memory, this.hostFor(op, controls, trace)),
      );
      await memory.sync();
    } catch (error) {
      if (!signal.aborted || isStorageFault(error)) throw error;
    } finally {
      clearTimeout(timer);
      memory.close();
      const ranCommands = op.check !== undefined || (memory.isOn(op.id) && memory.task.acted === true);
      this.ranCommands ||= ranCommands;
      if (ranCommands && outcome.kind !== "suspended") await endProcesses({ runId: state.id, opId: op.id });
    }
    const timedOut = outcome.kind === "halted" && signal.aborted && !state.stopping;
    return timedOut ? { kind: "failed", error: `it timed out after ${opTimeout} s (--op-timeout)` } : outcome;
  }

  /** No new step starts. With `abort`, requests and commands in flight end too. */
  stop(abort: boolean): void {
    for (const controls of this.live) this.halt(controls, abort);
  }

  /** Ends what suspended ops left running. */
  async close(): Promise<void> {
    if (this.ranCommands) await endProcesses({ runId: this.ledger.state.id });
  }

  private halt(controls: Controls, abort: boolean): void {
    controls.drain.abort();
    if (abort) controls.abort.abort();
    this.reservations.retry();
  }

  private readonly redact = (text: string): string => redactKeys(text, this.session.project.env);

  private hostFor(op: Op, { drain }: Controls, trace: OpHost["trace"]): OpHost {
    const { ledger, reservations } = this;
    const { progress } = this.session;
    const settle: OpHost["settle"] = (usage) => {
      ledger.record({ type: "step.settled", op: op.id, usage });
      reservations.retry();
    };
    return {
      draining: drain.signal,
      async reserve(request) {
        const answer = await reservations.request(op, request, drain.signal);
        if (answer.kind !== "reserved") return answer;
        const [synced] = await Promise.allSettled([ledger.synced()]);
        if (synced.status === "fulfilled" && !drain.signal.aborted) return answer;
        settle(noUsage());
        return { kind: "halted" };
      },
      settle,
      trace,
      affordableInput: (prices) => affordableInput(ledger.state, op, prices),
      pause: this.pause,
      throttled: (ms) => ledger.record({ type: "op.throttled", op: op.id, ms }),
      warn: (message) => progress.notice("warning", message),
      report: (activity) => progress.emit({ type: "activity", op_id: op.id, activity: this.redact(activity) }),
      redact: this.redact,
    };
  }
}
