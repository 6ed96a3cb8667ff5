/** The agents' memories on one worker. Each is fetched when an op of its agent comes here. */
import { rmSync } from "node:fs";
import { Memory } from "../../../agents/memory.js";
import type { Saved } from "../../../engine/saved.js";
import type { RunFolder } from "../../../store/runs.js";
import type { SharedRun } from "../../../store/shared/shared-run.js";
import { receiveTranscript } from "../../../store/shared/transcript-pieces.js";

export class Memories {
  /** By agent, all that the journal holds. */
  private readonly saves = new Map<string, Saved[]>();
  /** By agent, how its last op here left things. The journal may have taken less of that, or none. */
  private readonly left = new Map<string, { saved: Saved; memory?: Memory }>();

  constructor(
    private readonly folder: RunFolder,
    private readonly shared: SharedRun,
  ) {}

  record(saved: Saved): void {
    if (!this.saves.get(saved.agent)?.push(saved)) this.saves.set(saved.agent, [saved]);
  }

  /** `moved` says that the agent last worked elsewhere, so that this worker's files of it are out of date. */
  async take(agent: string): Promise<{ memory: Memory; saves: readonly Saved[]; moved: boolean }> {
    const saves = this.saves.get(agent) ?? [];
    const left = this.left.get(agent);
    this.left.delete(agent);
    const held = left ? saves.findLastIndex((saved) => isSame(saved, left.saved)) + 1 : 0;
    const path = this.folder.transcript(agent);
    if (held === 0) rmSync(path, { force: true });
    for (const saved of saves.slice(held)) await receiveTranscript(saved, this.shared, this.folder);
    const kept = held > 0 ? left?.memory : undefined;
    kept?.catchUp();
    return { memory: kept ?? new Memory(path), saves, moved: held === 0 || held < saves.length };
  }

  /** `memory` is kept while its agent has more to do, so that a long chain of its ops reads its transcript once. */
  leave(saved: Saved, memory: Memory | undefined): void {
    this.left.set(saved.agent, { saved, memory });
  }
}

function isSame(a: Saved, b: Saved): boolean {
  return a.ticket === b.ticket && a.transcript.to === b.transcript.to && a.work?.commit === b.work?.commit;
}
