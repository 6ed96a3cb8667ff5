import type { Env } from "../../common/env.js";

export interface RunPlace {
  projectDir: string;
  runDir: string;
  runId: string;
  env: Env;
}

export interface Worktrees {
  readonly snapshot: string;
  enter(op: { agentId: string; opId: string; bases: readonly string[] }): Promise<{ dir: string; conflicts: string[] }>;
  unresolved(op: { agentId: string; opId: string }): Promise<string[]>;
  commit(op: { agentId: string; opId: string }): Promise<string>;
  join(commits: readonly string[]): Promise<{ commit: string } | { conflicts: string[] }>;
  publish(commit: string): Promise<string | undefined>;
  release(agentId: string): Promise<void>;
  releaseAll(): Promise<string[]>;
}

export async function openWorktrees(_run: RunPlace): Promise<Worktrees | undefined> {
  return undefined;
}
