/** A run's journal as a worker has read it. Each segment is fetched once, for the workflow and the ops alike. */
import pLimit from "p-limit";
import type { SharedRun } from "../../../store/shared/shared-run.js";

export class Feed {
  private readonly segments: Buffer[] = [];
  private readonly inTurn = pLimit(1);

  constructor(readonly shared: SharedRun) {}

  /** Resolves to at least `count` segments. */
  async through(count: number): Promise<readonly Buffer[]> {
    const { segments, shared } = this;
    if (segments.length >= count) return segments;
    return this.inTurn(async () => {
      if (count - segments.length > 1) await this.readAhead();
      while (segments.length < count) segments.push(await shared.get(`journal/${segments.length}`));
      return segments;
    });
  }

  async latest(): Promise<readonly Buffer[]> {
    await this.inTurn(() => this.readAhead());
    return this.segments;
  }

  private async readAhead(): Promise<void> {
    for (const segment of await this.shared.segmentsFrom(this.segments.length)) this.segments.push(segment);
  }
}
