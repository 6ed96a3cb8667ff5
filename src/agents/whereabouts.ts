/** Tells an agent where it is. Some of this differs from run to run, so it follows what providers cache. */
import { checkOf } from "../engine/attempts.js";
import type { Op, RunState } from "../engine/state.js";

const PLATFORMS: Partial<Record<NodeJS.Platform, string>> = { linux: "Linux", darwin: "macOS" };

export function whereabouts(state: RunState, op: Op, inWorktree: boolean): string {
  const { job, settings } = state;
  const branch = job.userBranch && `branch ${job.userBranch}`;
  const worktree = `You are in a git worktree of your own${branch ? `, made from ${branch}` : ""}. covey commits for you.`;
  const { check } = settings;
  return [
    `Platform: ${PLATFORMS[process.platform] ?? process.platform}.`,
    inWorktree ? worktree : branch && `The project is on ${branch}.`,
    check && check !== checkOf(state, op) && `The run's finished work must pass \`${check}\`.`,
  ]
    .filter(Boolean)
    .join(" ");
}
