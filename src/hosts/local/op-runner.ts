/** Runs ops in this process: gives each its assignment, its agent's memory and its time limit. */
import { setMaxListeners } from "node:events";
import { assign, rootOf, type Surroundings } from "../../agents/assign.js";
import { Memory } from "../../agents/memory.js";
import type { OpHost } from "../../agents/worker.js";
import { CoveyError, messageOf } from "../../common/errors.js";
import { redactKeys } from "../../common/secrets.js";
import { affordableInput } from "../../engine/budget.js";
import type { Outcome } from "../../engine/events.js";
import type { Op } from "../../engine/state.js";
import { noUsage } from "../../engine/usage.js";
import { listContext } from "../../store/artifacts.js";
import { isStorageFault } from "../../store/faults.js";
import { endProcesses } from "../../workspace/processes.js";
import type { Session } from "../session.js";
import type { Ledger } from "./ledger.js";
import { Reservations } from "./reservations.js";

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
  private context?: string[];
  private ranCommands = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly session: Session,
    private readonly pause: (reason: string) => void,
  ) {
    const { project, crew } = session;
    const artifactRoot = ledger.folder.artifacts;
    this.reservations = new Reservations(ledger.state, ledger.record);
    this.around = {
      projectDir: project.dir,
      artifactRoot,
      env: project.env,
      roles: project.roles,
      usableModels: () => crew.usableModels(),
      context: () => {
        this.context ??= listContext(artifactRoot);
        return this.context;
      },
    };
  }

  /** Records the op's start at once, and its return before resolving. `onFault` hears of storage that fails. */
  async run(op: Op, onFault: (error: unknown) => void): Promise<void> {
    const { state, record } = this.ledger;
    const { spec, worker } = this.session.crew.workerFor(rootOf(op).agent);
    const controls = { drain: new AbortController(), abort: new AbortController() };
    const { signal } = controls.abort;
    setMaxListeners(0, signal);
    this.live.add(controls);
    record({ type: "op.started", op: op.id, model: spec });
    const { opTimeout } = state.settings;
    const timer = opTimeout && setTimeout(() => this.halt(controls, true), opTimeout * 1000 - op.attemptMs);

    let outcome: Outcome;
    let memory: Memory | undefined;
    try {
      memory = this.memories.get(op.agent.id) ?? new Memory(this.ledger.folder.transcript(op.agent.id));
      outcome = await worker.run(await assign(state, op, this.around, signal), memory, this.hostFor(op, controls));
      await memory.sync();
    } catch (error) {
      if (isStorageFault(error)) onFault(error);
      const cause = error instanceof CoveyError ? error.message : `unexpected error: ${messageOf(error)}`;
      outcome = signal.aborted ? { kind: "halted" } : { kind: "failed", error: this.redact(cause) };
    }
    clearTimeout(timer);
    if (outcome.kind === "halted" && signal.aborted && !state.stopping) {
      outcome = { kind: "failed", error: `it timed out after ${opTimeout} s (--op-timeout)` };
    }
    if (op.check || (memory?.isOn(op.id) && memory.task.acted)) {
      this.ranCommands = true;
      if (outcome.kind !== "suspended") await endProcesses({ runId: state.id, opId: op.id });
    }

    this.live.delete(controls);
    if (op.kind === "plan") this.context = undefined;
    record({ type: "op.returned", op: op.id, outcome });
    memory?.close();
    if (memory && op.agent.line.length > 0) this.memories.set(op.agent.id, memory);
    else this.memories.delete(op.agent.id);
    this.reservations.retry();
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

  private hostFor(op: Op, { drain }: Controls): OpHost {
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
      affordableInput: (prices) => affordableInput(ledger.state, op, prices),
      pause: this.pause,
      throttled: (ms) => ledger.record({ type: "op.throttled", op: op.id, ms }),
      warn: (message) => progress.notice("warning", message),
      report: (activity) => progress.emit({ type: "activity", op_id: op.id, activity: this.redact(activity) }),
      redact: this.redact,
    };
  }
}
