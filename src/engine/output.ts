import { writtenId } from "../common/copy-names.js";
import type { Job } from "./events.js";
import type { RunState } from "./state.js";

/** The schema that the caller gave for the run's value, if this is the op that must submit it, or an attempt at it. */
export function outputOf({ job }: RunState, opId: string): Job["output"] {
  return job.output && job.plan?.operations[0]?.id === writtenId(opId) ? job.output : undefined;
}
