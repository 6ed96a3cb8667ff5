/** What an op's changes to the project must stand up to before it may end. */

import type { Code } from "../common/codes.js";
import { listOf } from "../common/text.js";
import { checkOf } from "../engine/attempts.js";
import type { ChangeSet } from "../engine/changes.js";
import { canEscalate } from "../engine/escalation.js";
import { editors, hasFinalWork, isEditor } from "../engine/final-check.js";
import { type Op, plannedOps, type RunState } from "../engine/state.js";
import type { Comparison } from "../workspace/compare.js";

/** The project's changes, as one op sees them. One that cannot write has only those before it. */
export interface OpChanges {
  upstream(): Promise<(ChangeSet & { patch: string }) | undefined>;
  /** The diff from where it starts to a commit. */
  until?(commit: string): Promise<string>;
  /** What it has changed, and what it answers for if that is protected. */
  own?(): Promise<Comparison>;
  guarded?(): Promise<Comparison>;
  /** The files that it wrote where they will not reach the result. */
  dropped?(): Promise<string[]>;
}

/** The agent is told once. If the fault is still there, the op fails with `code` or, without one, the user is warned. */
export interface Fault {
  id: string;
  code?: Code;
  message: string;
  advice: string;
}

export interface Check {
  command: string;
  /** The op's own check fails the op. The run's is judged again on the joined work. */
  of: "op" | "run";
  /** The run's fails the op too, as a better model is there to try it. */
  escalates?: boolean;
  /** It passes only if the op's task is done, so it can stand in for the agent's word. */
  vouches: boolean;
}

export interface Proof {
  /** Some files may not change. */
  protects: boolean;
  faults(): Promise<Fault[]>;
  checks(): Promise<Check[]>;
  /** It may change the project, and is known not to have. */
  changedNothing(): Promise<boolean>;
}

interface Place {
  changes?: OpChanges;
  unresolved?(): Promise<string[]>;
}

/** `runsCheck` is the run's check, if this machine may run it. */
export function proofFor(
  state: RunState,
  op: Op,
  { changes, unresolved }: Place,
  runsCheck: string | undefined,
): Proof {
  const { protect = [] } = state.settings;
  const check = checkOf(state, op);
  const last = runsCheck && runsCheck !== check && isEditor(state, op) && hasFinalWork(state, op) && runsCheck;
  /** A failure is for whoever made the change. */
  const answers = async () =>
    op.spec.failedCheck !== undefined ||
    op.edited.length > 0 ||
    (!state.job.follows?.checksEdits && editors(state).every(({ edited }) => edited.length === 0)) ||
    (await (await changes?.own?.())?.paths())?.length !== 0;
  return {
    protects: protect.length > 0,
    async checks() {
      const checks: Check[] = check ? [{ command: check, of: "op", vouches: true }] : [];
      if (!last || !(await answers())) return checks;
      const vouches = op.spec.repairs || plannedOps(state).length === 1;
      return [...checks, { command: last, of: "run", vouches, escalates: canEscalate(state, op) }];
    },
    async changedNothing() {
      if (op.edited.length > 0 || (await (await changes?.own?.())?.paths())?.length !== 0) return false;
      return !(await changes?.dropped?.())?.length;
    },
    async faults() {
      const conflicts = (await unresolved?.()) ?? [];
      const guarded = protect.length > 0 ? await changes?.guarded?.() : undefined;
      const touched = (await guarded?.paths(protect)) ?? [];
      const dropped = (await changes?.dropped?.()) ?? [];
      const faults: (Fault | false)[] = [
        conflicts.length > 0 && {
          id: "conflicts",
          code: "conflict",
          message: `merge conflicts are unresolved in ${listOf(conflicts, 50)}`,
          advice: "Put that right, then finish.",
        },
        touched.length > 0 && {
          id: "protected",
          code: "protected",
          message: `protected files were changed: ${listOf(touched, 50)}`,
          advice: `Put each back exactly as it was, then finish, or you fail. To undo:\n${await guarded?.patch(protect)}`,
        },
        dropped.length > 0 && {
          id: "dropped",
          message: `changes that are ignored by git, or in a submodule, will not reach the result: ${listOf(dropped, 20)}`,
          advice:
            "If the work needs one, move it or stop ignoring it, or say in your reply what it needs. Then finish.",
        },
      ];
      return faults.filter((fault) => fault !== false);
    },
  };
}
