/** Runs ops in this process, for either host: gives each its place, its assignment and its time limit. */

import { setMaxListeners } from "node:events";
import { assign, type RunResources } from "../agents/assign.js";
import { withChecks } from "../agents/ending.js";
import type { During, OpHost } from "../agents/executor.js";
import { ProjectRules } from "../agents/rules/rules.js";
import type { Access } from "../common/levels.js";
import { redactKeys } from "../common/secrets.js";
import { hasRivalElsewhere } from "../engine/attempts.js";
import { affordableInput, fitsWhole } from "../engine/budget.js";
import type { Fact, Outcome } from "../engine/events.js";
import { timeLimitOf } from "../engine/limits.js";
import { withOwners } from "../engine/nesting.js";
import { outputOf } from "../engine/output.js";
import { contestOf, type Op } from "../engine/state.js";
import { addUsage, noUsage, type Usage } from "../engine/usage.js";
import { listContext } from "../store/artifacts.js";
import { failureOf, isStorageFault } from "../store/faults.js";
import { refining } from "../tools/output-schema.js";
import { stoppingGit } from "../workspace/git.js";
import { endProcesses } from "../workspace/processes.js";
import { runPlanCommand } from "./executors/command.js";
import type { DirectExecutor } from "./executors/direct.js";
import { askGate } from "./executors/gate.js";
import type { Assignee, OpenRun, OpLedger } from "./ledger.js";
import { KeptOps } from "./redo.js";
import { Reuse } from "./reuse.js";
import type { Session } from "./session.js";
import type { Tracer } from "./tracing.js";
import type { Checkout, Workspace } from "./workspace.js";

export class Controls {
  readonly drain = new AbortController();
  readonly abort = new AbortController();

  constructor() {
    setMaxListeners(0, this.abort.signal);
  }

  /** No new step starts. With `abort`, requests and commands in flight end too. */
  halt(abort: boolean): void {
    this.drain.abort();
    if (abort) this.abort.abort();
  }
}

type Returned = Extract<Fact, { type: "op.returned" }>;

const EXECUTORS: Record<string, DirectExecutor> = { command: runPlanCommand, gate: askGate };

function phasesOf({ id: op }: Op, ledger: OpLedger): During {
  return async (phase, work) => {
    ledger.record({ type: "op.phase", op, phase });
    try {
      return await work();
    } finally {
      ledger.record({ type: "op.phase", op, phase: "work" });
    }
  };
}

/** The end of an attempt's check, for a picker. */
const CHECK_CHARS = 2000;

/** Keeps the output of the last check that runs in `checkout`. */
function watchChecks(checkout: Checkout): { output: string } {
  const last = { output: "" };
  const { runCheck } = checkout;
  checkout.runCheck = async (command, options) => {
    const result = await runCheck(command, options);
    last.output = result.output;
    return result;
  };
  return last;
}

export class OpRunner {
  private readonly resources: RunResources;
  private readonly reuse: Reuse;
  private readonly kept: KeptOps;
  private context?: { paths: string[]; planned: number };
  private rules?: ProjectRules;
  private ranCommands = false;

  /** No op gets more than `mostAccess`, whatever the run grants. */
  constructor(
    private readonly at: OpenRun,
    private readonly session: Session,
    private readonly workspace: Workspace,
    private readonly tracer: Tracer,
    mostAccess?: Access,
  ) {
    const { project, models, tools } = session;
    const artifactRoot = at.folder.artifacts;
    this.resources = {
      tools,
      artifactRoot,
      mostAccess,
      env: project.env,
      sandbox: session.sandbox,
      roles: project.roles,
      usableModels: () => models.usableModels(),
      rules: () => {
        if (at.state.settings.projectRules === false) return undefined;
        this.rules ??= new ProjectRules({ projectDir: project.dir, artifactRoot });
        return this.rules;
      },
      context: () => {
        // Only a planner adds to it.
        const planned = at.state.plannerTurns;
        if (this.context?.planned !== planned) this.context = { paths: listContext(artifactRoot), planned };
        return this.context.paths;
      },
    };
    this.reuse = new Reuse(at, this.resources);
    this.kept = new KeptOps(at, workspace, this.reuse.earlier);
  }

  /** Resolves to the op's `op.returned`, for the host to record. It never rejects. `assignee` is for an op that `needsAgent`. */
  run(op: Op, assignee: Assignee | undefined, controls: Controls, ledger: OpLedger): Promise<Returned> {
    return stoppingGit(this.at.state.id, controls.abort.signal, () => this.attempt(op, assignee, controls, ledger));
  }

  private async attempt(
    op: Op,
    assignee: Assignee | undefined,
    controls: Controls,
    ledger: OpLedger,
  ): Promise<Returned> {
    let checkout: Checkout | undefined;
    let outcome: Outcome = { kind: "conflicted" };
    let commit: string | undefined;
    let changed = {};
    try {
      // A transcript must never be ahead of the events that let its op start.
      const early = await this.onlyBriefs(op, assignee, ledger);
      if (!early) await ledger.synced();
      const taken = await this.kept.take(op, ledger);
      if (taken) return taken;
      const here = await this.workspace.checkOut(op, controls.abort.signal, phasesOf(op, ledger));
      checkout = here;
      const checked = here && contestOf(op) && watchChecks(here);
      if (here) {
        outcome = await this.workspace.keepingStash(op, assignee?.executor, () =>
          assignee
            ? this.carryOut(op, assignee, here, controls, ledger, early)
            : this.runDirectly(op, here, controls, ledger),
        );
      } else await this.workspace.prepareMerge();
      commit = await checkout?.keep(outcome);
      changed = (await checkout?.changes.finish(outcome, commit)) ?? {};
      if (checked && outcome.kind === "ok") {
        const output = this.redact(checked.output).trim().slice(-CHECK_CHARS);
        changed = { ...changed, attempted: { ...(await here.changes.attempted?.(op, commit)), output } };
      }
    } catch (error) {
      if (isStorageFault(error)) ledger.fault(error);
      const { code, message } = failureOf(error, "unexpected error: ");
      // A stop ends git too, whose failure is then no fault of the op.
      outcome = controls.drain.signal.aborted
        ? { kind: "halted" }
        : { kind: "failed", code, error: this.redact(message) };
    }
    checkout?.release();
    return { type: "op.returned", op: op.id, outcome, commit, ...changed };
  }

  /** Whether all that the op does before its first reservation is to make its brief. One sync then serves for both. */
  private async onlyBriefs(op: Op, assignee: Assignee | undefined, ledger: OpLedger): Promise<boolean> {
    const { redo, reuse } = this.at.state.job;
    if (!assignee || assignee.executor.opaque || redo || reuse !== undefined) return false;
    if (!(await this.workspace.onlyReads(op))) return false;
    const memory = ledger.memory();
    return !memory.keep && !memory.isOn(op.id);
  }

  private async runDirectly(op: Op, checkout: Checkout, controls: Controls, ledger: OpLedger): Promise<Outcome> {
    const { state, folder } = this.at;
    const { signal } = controls.abort;
    const execute = EXECUTORS[op.spec.executor ?? ""];
    // A merge with no agent gets this far only if nothing conflicts.
    if (!execute) return { kind: "ok", artifacts: [] };
    // It may have waited long for its turn to write.
    if (controls.drain.signal.aborted) return { kind: "halted" };
    const memory = ledger.memory();
    this.ranCommands ||= op.spec.executor === "command";
    try {
      return await execute({
        state,
        op,
        session: this.session,
        artifactRoot: folder.artifacts,
        checkout,
        memory,
        signal,
      });
    } catch (error) {
      if (!signal.aborted || isStorageFault(error)) throw error;
      return { kind: "halted" };
    } finally {
      memory.close();
    }
  }

  private async carryOut(
    op: Op,
    assignee: Assignee,
    checkout: Checkout,
    controls: Controls,
    ledger: OpLedger,
    early: boolean,
  ): Promise<Outcome> {
    const { state } = this.at;
    const limit = timeLimitOf(state, op);
    if (limit && limit.ms <= 0) return { kind: "failed", code: "op-timeout", error: limit.error };
    const { signal } = controls.abort;
    const memory = ledger.memory();
    if (early) memory.holdBack(ledger.synced);
    let late = false;
    const expire = () => {
      late = true;
      controls.halt(true);
    };
    // Time spent waiting for a worktree, or for its turn to write, is not the op's own.
    const timer = limit && setTimeout(expire, limit.ms);
    let outcome: Outcome = { kind: "halted" };
    try {
      const assignment = await assign(state, op, this.resources, checkout, signal);
      const output = outputOf(state, op.id);
      if (output) assignment.tools = assignment.tools.map((tool) => refining(tool, output, this.session.output));
      assignment.context.reader = assignee.executor.reader();
      this.session.models.warnOfImages(this.resources.artifactRoot, this.resources.context());
      const reusing = this.reuse.around({ ...assignee, executor: withChecks(assignee.executor) }, op, checkout, ledger);
      const used = noUsage();
      outcome = await this.tracer.op(op, assignee.spec, used, (trace) =>
        reusing.run(assignment, memory, this.hostFor(op, controls, ledger, trace, used)),
      );
      await memory.sync();
    } catch (error) {
      if (!signal.aborted || isStorageFault(error)) throw error;
    } finally {
      clearTimeout(timer);
      await memory.flush().catch(ledger.fault);
      memory.close();
      const ranCommands =
        (op.spec.check ?? state.settings.check) !== undefined || (memory.isOn(op.id) && memory.task.acted === true);
      this.ranCommands ||= ranCommands;
      if (ranCommands && outcome.kind !== "suspended" && !(await ledger.isTaken?.())) {
        await endProcesses({ runId: state.id, opId: op.id });
      }
    }
    const timedOut = limit && late && outcome.kind === "halted" && !state.stopping;
    return timedOut ? { kind: "failed", code: "op-timeout", error: limit.error } : outcome;
  }

  /** Ends what suspended ops and plans' commands left running. */
  async close(): Promise<void> {
    if (this.ranCommands) await endProcesses({ runId: this.at.state.id });
  }

  private readonly redact = (text: string): string => redactKeys(text, this.session.project.env);

  private hostFor(op: Op, { drain }: Controls, ledger: OpLedger, trace: OpHost["trace"], used: Usage): OpHost {
    const { progress } = this.session;
    // On a worker, the state learns late of what this records.
    const reported = new Set<string>();
    return {
      received: (read) => {
        const ids = read.filter(
          (id) => !reported.has(id) && this.at.state.messages.get(id)?.receivedBy.has(op) === false,
        );
        for (const id of ids) reported.add(id);
        if (ids.length > 0) ledger.record({ type: "message.received", op: op.id, ids });
      },
      draining: drain.signal,
      capsCost: this.at.state.settings.maxCost !== undefined || withOwners(op).some(({ spec }) => spec.rules.max_cost),
      reserve: (request) => ledger.reserve(request),
      settle(usage) {
        addUsage(used, usage);
        ledger.record({ type: "step.settled", op: op.id, usage });
      },
      trace,
      fitsWhole: (request) => fitsWhole(this.at.state, op, request),
      affordableInput: (prices) => affordableInput(this.at.state, op, prices),
      outage(why) {
        if (hasRivalElsewhere(op)) return { kind: "failed", code: "provider", error: why.message };
        ledger.pause(why);
        return { kind: "halted" };
      },
      throttled: (ms) => ledger.record({ type: "op.throttled", op: op.id, ms }),
      during: phasesOf(op, ledger),
      warn: progress.warn,
      report: (activity) => progress.emit({ type: "activity", op_id: op.id, activity: this.redact(activity) }),
      redact: this.redact,
    };
  }
}
