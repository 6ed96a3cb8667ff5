/** Answers and cancellation, as messages to a run's workflow. */
import { setTimeout as sleep } from "node:timers/promises";
import { CoveyError } from "../../../common/errors.js";
import type { RunState } from "../../../engine/state.js";
import { type JournalReading, readJournal } from "../../../store/journal.js";
import type { RunFolder } from "../../../store/runs.js";
import type { Messages } from "../protocol.js";
import { pull } from "./pull.js";
import { type Reach, withRemote } from "./reach.js";

const POLL_MS = 200;
/** Long enough for the workflow to give up on a dead worker. */
const PATIENCE_MS = 45_000;

/** Resolves once the journal shows that the message is `taken`, or the workflow has ended. */
export function sendToWorkflow<Name extends "answer" | "cancel">(
  folder: RunFolder,
  reach: Reach,
  [name, message]: [Name, Omit<Messages[Name], "run">],
  taken: (state: RunState) => boolean,
): Promise<void> {
  return withRemote(folder, reach, async (remote) => {
    await remote.send(name, message);
    let reading: JournalReading | undefined;
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(POLL_MS)) {
      const { running } = await remote.look();
      await pull(folder, reach.env ?? process.env);
      reading = readJournal(folder.journal, { since: reading });
      if (!running || taken(reading.state)) return;
    }
    throw new CoveyError(
      `Temporal has the ${name === "cancel" ? "cancellation" : name} for run ${folder.id}, and no worker has acted ` +
        "on it. One will as soon as it can: check that a covey worker is running.",
    );
  });
}
