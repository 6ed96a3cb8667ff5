/** What a follow-up starts with: the earlier run's agents, its artifacts, and the changes that the user lacks. */
import { existsSync } from "node:fs";
import { betweenOps } from "../../agents/coding/conversation-sync.js";
import { namesAddress } from "../../config/trust.js";
import type { Job } from "../../engine/events.js";
import type { Settings } from "../../engine/settings.js";
import { isSetAside, type RunState } from "../../engine/state.js";
import type { FlowAgent } from "../../plan/schema.js";
import type { EarlierRun } from "../../runtime/earlier.js";
import { placeOf } from "../../runtime/place.js";
import type { Project } from "../../runtime/project.js";
import { carryArtifacts, carryMemory } from "../../store/carry.js";
import { readJournal } from "../../store/journal.js";
import { listRunFolders, type RunFolder } from "../../store/runs.js";
import type { FollowUpStart } from "../../workspace/worktrees/starts.js";
import { wishesOf } from "./account.js";
import type { Starting } from "./start.js";

/** The agents of the run's plans that have a memory, with those of the runs that it followed up. */
export function agentsOf({ state, folder }: EarlierRun, own: boolean, { roles }: Project): FlowAgent[] {
  const all = [...(state.job.follows?.agents ?? []), ...state.declared.agents.values()];
  return [...new Map(all.map((agent) => [agent.id, agent])).values()]
    .filter(({ id, role }) => roles.has(role) && existsSync(memoryOf(id, state, folder)))
    .map((agent) => (own || !namesAddress(agent.model ?? "") ? agent : { ...agent, model: undefined }));
}

/** An agent that has only made attempts remembers the last that won. */
function memoryOf(id: string, { agents }: RunState, folder: RunFolder): string {
  const own = folder.transcript(id);
  return existsSync(own) ? own : folder.transcript(agents.get(id)?.standIns?.at(-1) ?? id);
}

/** The part of the new run's job that comes from `earlier`, and what fills its folder. */
export async function followUp(
  earlier: EarlierRun,
  follows: Omit<NonNullable<Job["follows"]>, "run">,
  { inPlace }: Settings,
  { project, warn }: Starting,
) {
  const { state, folder } = earlier;
  const start = await startAfter(state, folder, project);
  if (start?.base && inPlace)
    warn("not-applied", `Run ${folder.id} is not applied, so in place agents do not see its changes.`);
  const spawned = [...state.agents.values()].reduce((most, { workers }) => Math.max(most, workers.size), 0);
  return {
    job: {
      follows: { ...follows, run: state.id, told: wishesOf(earlier) },
      base: start?.base,
      spawned: (state.job.spawned ?? 0) + spawned,
    },
    async fill(to: RunFolder) {
      start?.fill(to.dir);
      carryArtifacts(folder, to);
      for (const { id } of follows.agents) {
        // The new run may use the same ids for its own ops.
        await carryMemory(memoryOf(id, state, folder), to.transcript(id), (entry) => [
          { ...betweenOps(entry), op: state.ops.has(entry.op) ? `${state.id}/${entry.op}` : entry.op },
        ]);
      }
    },
  };
}

/** A follow-up that changed nothing, or stopped before any op ended, still stands for the changes that it began with. */
async function startAfter(state: RunState, folder: RunFolder, project: Project): Promise<FollowUpStart | undefined> {
  if (state.hasCommits) {
    const { startOfFollowUp } = await import("../../workspace/worktrees/starts.js");
    return startOfFollowUp(placeOf(folder, project), state.joined?.commit, [...state.ops.values()].filter(isSetAside));
  }
  const before = listRunFolders(folder.projectDir).find(({ id }) => id === state.job.follows?.run && id < folder.id);
  return before && startAfter(readJournal(before.journal).state, before, project);
}
