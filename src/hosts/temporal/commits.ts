/** A run's commits, on their way between storage and one machine's repository. */
import type { Event } from "../../engine/events.js";
import type { SharedRun } from "../../store/shared/shared-run.js";
import { packCommit, unpackCommit } from "../../workspace/worktrees/packs.js";
import type { Repository } from "../../workspace/worktrees/repository.js";

/** The commit that an event names. */
export function commitIn(event: Event): string | undefined {
  if (event.type === "op.saved") return event.work?.commit;
  return event.type === "op.returned" || event.type === "work.joined" ? event.commit : undefined;
}

export class Commits {
  /** Both here and in storage. */
  private readonly held: Set<string>;

  /** `given` came with the project. */
  constructor(
    private readonly repo: Repository,
    private readonly shared: SharedRun,
    private readonly given: string[],
  ) {
    this.held = new Set(given);
  }

  /** A pack leaves out what the journal named before it, so commits are taken in the journal's order. */
  async receive(commit: string): Promise<void> {
    if (this.held.has(commit)) return;
    await unpackCommit(await this.shared.get(`commits/${commit}`), this.repo);
    this.held.add(commit);
  }

  /** The journal names all of `bases`. */
  async send(commit: string, bases: readonly string[]): Promise<void> {
    if (this.held.has(commit)) return;
    await this.shared.put(`commits/${commit}`, await packCommit(commit, [...this.given, ...bases], this.repo));
    this.held.add(commit);
  }
}
