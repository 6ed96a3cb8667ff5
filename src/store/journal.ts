/** journal.jsonl: the run itself. */
import { renameSync, statSync } from "node:fs";
import * as z from "zod";
import { CoveyError } from "../common/errors.js";
import { apply, createState } from "../engine/apply.js";
import { Event, type EventOf, JOURNAL_VERSION } from "../engine/events.js";
import type { RunState } from "../engine/state.js";
import { LineWriter, type Position, readLines, START } from "./lines.js";

const Versioned = z.object({ version: z.number() });

/** A compiled schema parses faster, but only a long journal repays the compiling. */
const LONG_JOURNAL_BYTES = 500_000;
let compiledEvent: typeof Event | undefined;

export interface JournalReading {
  state: RunState;
  end: Position;
}

export interface Following {
  /** An earlier reading, whose state is brought up to date in place. */
  since?: JournalReading;
  /** Sees each event once it has been applied. */
  onEvent?(event: Event, state: RunState): void;
}

export function readJournal(path: string, { since, onEvent }: Following = {}): JournalReading {
  if (!compiledEvent && statSync(path).size > LONG_JOURNAL_BYTES) compiledEvent = z.compile(Event);
  const schema = compiledEvent ?? Event;
  let state = since?.state;
  const take = (value: unknown) => {
    if (!state && (Versioned.safeParse(value).data?.version ?? 0) > JOURNAL_VERSION) {
      throw new CoveyError(`${path} was written by a newer covey. Upgrade covey to open it.`);
    }
    const event = schema.safeParse(value).data;
    if (!event) throw new Error("it is not an event that covey writes");
    if (state) apply(state, event);
    else if (event.type === "run.created") state = createState(event);
    else throw new Error("it is not the start of a run");
    onEvent?.(event, state);
  };
  const end = readLines(path, take, since?.end);
  if (!state) throw new CoveyError(`${path} holds no run: it stopped before it began. Start it again.`);
  return { state, end };
}

/** Writes events in groups: all that are appended while one group is being synced share the next sync. */
export class Journal {
  private readonly writer: LineWriter;
  private group: Event[] = [];
  private durable: Promise<void> = Promise.resolve();

  /** The caller holds the run's lock. `onFailure` hears of each group that could not be written. */
  constructor(
    path: string,
    end: Position,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.writer = new LineWriter(path, end);
  }

  /** Makes a journal that is either whole or absent. What `first` writes is there whenever the journal is. */
  static async create(
    path: string,
    created: EventOf<"run.created">,
    first?: (end: Position) => void,
  ): Promise<Position> {
    const writer = new LineWriter(`${path}.new`, START);
    let end: Position;
    try {
      writer.write([created]);
      await writer.sync();
    } finally {
      end = writer.close();
    }
    first?.(end);
    renameSync(`${path}.new`, path);
    return end;
  }

  append(event: Event): void {
    if (this.group.push(event) > 1) return;
    this.durable = this.durable.then(() => {
      const events = this.group;
      this.group = [];
      this.writer.write(events);
      return this.writer.sync();
    });
    this.durable.catch(this.onFailure);
  }

  /** Resolves once all that was appended is on disk. Wait for it before acting on an event. */
  synced(): Promise<void> {
    return this.durable;
  }

  /** A failure to write has already gone to `onFailure`. */
  async close(): Promise<void> {
    await Promise.allSettled([this.durable]);
    this.writer.close();
  }
}
