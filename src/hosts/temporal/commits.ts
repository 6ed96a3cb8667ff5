/** A run's commits, on their way between storage and one machine's repository. */
import type { Event } from "../../engine/events.js";
import { Commit } from "../../engine/saved.js";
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
    const stored = await this.shared.get(`commits/${commit}`);
    const start = stored.indexOf("\n") + 1;
    const after = Commit.safeParse(stored.toString("latin1", 0, start - 1)).data;
    if (after) await this.receive(after);
    await unpackCommit(stored.subarray(start), this.repo);
    this.held.add(commit);
  }

  /**
   * The journal names all of `bases`. It need not name `earlier`, a checkpoint that has been sent: the pack leaves
   * out its files too, and begins with a line that says so.
   */
  async send(commit: string, bases: readonly string[], earlier?: string): Promise<void> {
    if (this.held.has(commit)) return;
    const after = earlier && !this.given.includes(earlier) ? earlier : undefined;
    const known = [...this.given, ...bases, ...(after ? [`${after}^{tree}`] : [])];
    const pack = await packCommit(commit, known, this.repo);
    await this.shared.put(`commits/${commit}`, Buffer.concat([Buffer.from(`${after ?? ""}\n`), pack]));
    this.held.add(commit);
  }
}
