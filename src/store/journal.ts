/** journal.jsonl: the run itself. */
import { renameSync, statSync } from "node:fs";
import * as z from "zod";
import { CoveyError } from "../common/errors.js";
import { apply, createState } from "../engine/apply.js";
import { Event, JOURNAL_VERSION, StoredEvent } from "../engine/events.js";
import type { RunState } from "../engine/state.js";
import { isMapping } from "../plan/schema.js";
import { LineWriter, type Position, readLines, START } from "./lines.js";

const Versioned = z.object({ version: z.number() });

/** A compiled schema parses faster, but only a long journal repays the compiling. */
const LONG_JOURNAL_BYTES = 500_000;
/** Nearly all of a long journal. */
const ROUTINE = ["op.started", "step.reserved", "step.settled", "op.returned"];
let compiled: Map<unknown, z.ZodType> | undefined;

/** Zod cannot compile a plan's schema, which is recursive, and is slow to compile the decisions'. So both are left out. */
function compileRoutine(): Map<unknown, z.ZodType> {
  const kinds: z.ZodObject[] = Event.options.filter(({ shape }) => ROUTINE.includes(shape.type.value));
  return new Map(kinds.map((kind) => [kind.shape.type.value, z.compile(kind.omit({ decided: true }))]));
}

function parseEvent(value: unknown): Event | undefined {
  const routine = isMapping(value) && value.decided === undefined ? compiled?.get(value.type) : undefined;
  return (routine ?? Event).safeParse(value).data as Event | undefined;
}

export interface JournalReading {
  state: RunState;
  end: Position;
  /** How many it has read. */
  events: number;
}

export interface Following {
  /** An earlier reading, whose state is brought up to date in place. */
  since?: JournalReading;
  /** Sees each event once it has been applied. */
  onEvent?(event: Event, state: RunState): void;
}

/** Reads a journal of any version, and changes nothing. */
export function readJournal(path: string, { since, onEvent }: Following = {}): JournalReading {
  const { size } = statSync(path);
  if (size > LONG_JOURNAL_BYTES) compiled ??= compileRoutine();
  let { state, events = 0 } = since ?? {};
  // An old journal may have been upgraded since, which moves its events and keeps their number.
  const again = since && since.state.version < JOURNAL_VERSION && size !== since.end.bytes;
  let known = again ? events : 0;
  const take = (value: unknown) => {
    if (known-- > 0) return;
    const version = state?.version ?? Versioned.safeParse(value).data?.version ?? 0;
    if (version > JOURNAL_VERSION) {
      throw new CoveyError(`${path} was written by a newer covey. Upgrade covey to open it.`, {
        code: "newer-version",
      });
    }
    const event = version < JOURNAL_VERSION ? StoredEvent.safeParse(value).data : parseEvent(value);
    if (!event) throw new Error("it is not an event that covey writes");
    if (state) apply(state, event);
    else if (event.type === "run.created") state = createState(event);
    else throw new Error("it is not the start of a run");
    events++;
    onEvent?.(event, state);
  };
  const end = readLines(path, take, again ? START : since?.end);
  if (!state)
    throw new CoveyError(`${path} holds no run: it stopped before it began. Start it again.`, { code: "damaged" });
  return { state, end, events };
}

/**
 * Before its owner adds to an old journal, replaces it in one step by the same events in today's version. An older covey
 * then says that it is newer, and not that it is damaged.
 */
export async function upgradeJournal(path: string, reading: JournalReading): Promise<JournalReading> {
  if (reading.state.version === JOURNAL_VERSION) return reading;
  const events: Event[] = [];
  const onEvent = (event: Event) => {
    const decided = event.decided?.length ? event.decided : undefined;
    events.push({ ...event, decided, ...(event.type === "run.created" && { version: JOURNAL_VERSION }) });
  };
  readJournal(path, { onEvent });
  await Journal.create(path, events);
  return readJournal(path);
}

/** How long an event that nothing waits for may go unsynced. */
const SYNC_AFTER_MS = 1000;

/** Events are written within a turn of the event loop, and synced when someone waits: all up to then share that sync. */
export class Journal {
  private readonly writer: LineWriter;
  private group: Event[] = [];
  private durable: Promise<void>;
  /** `waiting`: a sync that has yet to begin will take all that is appended. */
  private stage: "synced" | "unsynced" | "waiting" | "over" = "synced";
  private timer?: NodeJS.Timeout;

  /** The caller holds the run's lock. `onFailure` hears of a failure to write. No sync counts until it is `named`. */
  constructor(
    path: string,
    end: Position,
    private readonly onFailure: (error: unknown) => void,
    named: Promise<void>,
  ) {
    this.writer = new LineWriter(path, end);
    this.durable = this.watched(named);
  }

  /** Makes a journal that is either whole or absent. What `first` writes is there whenever the journal is. */
  static async create(path: string, events: readonly Event[], first?: (end: Position) => void): Promise<Position> {
    const writer = new LineWriter(`${path}.new`, START);
    let end: Position;
    try {
      writer.write(events);
      await writer.sync();
    } finally {
      end = writer.close();
    }
    first?.(end);
    renameSync(`${path}.new`, path);
    return end;
  }

  append(event: Event): void {
    if (this.stage === "synced") {
      this.stage = "unsynced";
      this.timer = setTimeout(() => this.synced(), SYNC_AFTER_MS).unref();
    }
    if (this.group.push(event) > 1 || this.stage !== "unsynced") return;
    setImmediate(() => {
      try {
        if (this.stage === "unsynced") this.write();
      } catch {
        // The writer fails again in the same way, and then all who wait hear of it.
        this.synced();
      }
    });
  }

  /** Resolves once all that was appended is on disk. Wait for it before acting on an event. */
  synced(): Promise<void> {
    if (this.stage !== "unsynced") return this.durable;
    this.stage = "waiting";
    clearTimeout(this.timer);
    const sync = () => {
      this.stage = "synced";
      this.write();
      return this.writer.sync();
    };
    this.durable = this.watched(this.durable.then(sync));
    return this.durable;
  }

  /** A failure to write has already gone to `onFailure`. */
  async close(): Promise<void> {
    await Promise.allSettled([this.synced()]);
    this.stage = "over";
    this.writer.close();
  }

  private write(): void {
    this.writer.write(this.group.splice(0));
  }

  private watched(work: Promise<void>): Promise<void> {
    work.catch((error: unknown) => {
      this.stage = "over";
      this.onFailure(error);
    });
    return work;
  }
}
