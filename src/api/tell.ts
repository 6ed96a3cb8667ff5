import { randomUUID } from "node:crypto";
import { CoveyError } from "../common/errors.js";
import { redactKeys } from "../common/secrets.js";
import { advance } from "../engine/apply.js";
import { recipientsOf, refuseMessage } from "../engine/messages.js";
import { MOST_MESSAGE_BYTES } from "../runtime/messages.js";
import type { ProjectOptions } from "../runtime/options.js";
import { openProject } from "../runtime/project.js";
import type { MessageSummary, RunStatus } from "../runtime/result.js";
import { summariseMessage, summariseRun } from "../runtime/summaries.js";
import { isOnTemporal } from "../store/link.js";
import { findRun, hostOf, readRun } from "./shared/runs.js";

export interface TellOptions extends ProjectOptions {
  /** An op's id, or a plan's name for all its copies. By default, every op that has not ended, and all that come later. */
  op?: string;
}

export interface TellResult {
  run_id: string;
  /** Unless it is `running`, the message waits for a resume. */
  status: RunStatus;
  message: MessageSummary;
  /** The ops that were to get it when it was sent. Ops that are added later may get it too. */
  ops: string[];
}

/** Sends a message to a run's agents, who get it before their next step. Resolves once it is in the run's journal. */
export async function tellRun(run: string, text: string, { op, ...options }: TellOptions = {}): Promise<TellResult> {
  const folder = findRun(run, options);
  if (op !== undefined && (typeof op !== "string" || !op.trim())) throw new CoveyError("Give the op's id, or no op.");
  const to = op?.trim();
  const clean = checked(text, (await openProject(options)).env);
  const [host, id] = [await hostOf(folder), randomUUID()];
  // The run may stop or be resumed at any time, so only its journal says whether it has the message.
  for (let ops: string[] = []; ; ) {
    const { state, live } = await readRun(folder, options);
    const taken = state.messages.get(id);
    const { status } = summariseRun(state, folder, live);
    if (taken) return { run_id: state.id, status, message: summariseMessage(taken), ops };
    // That release would stop at a message which it does not know.
    if (live && state.version === 1 && !isOnTemporal(folder)) {
      const message = `An older covey is running run ${state.id}, and takes no messages. Cancel the run, then tell it.`;
      throw new CoveyError(message, { code: "still-running" });
    }
    // A stopped run is judged as a resume would leave it, with its failed ops to be tried again. This is not stored.
    if (!live || state.ending) advance(state, { type: "run.resumed", settings: state.settings }, state.lastAt);
    const refusal = refuseMessage(state, to);
    if (refusal) throw new CoveyError(refusal.message, { code: refusal.code });
    ops = recipientsOf(state, to);
    await host.send(folder, { kind: "tell", id, text: clean, to }, options);
  }
}

function checked(text: string, env: Parameters<typeof redactKeys>[1]): string {
  if (typeof text !== "string" || !text.trim()) throw new CoveyError("The message is empty. Give its text.");
  const clean = redactKeys(text.trim(), env);
  const bytes = Buffer.byteLength(clean);
  if (bytes <= MOST_MESSAGE_BYTES) return clean;
  throw new CoveyError(
    `The message is too long: ${bytes} bytes, over the limit of ${MOST_MESSAGE_BYTES}. Agents keep every message word for word, so shorten it.`,
  );
}
