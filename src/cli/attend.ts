/** Sees a run through: shows its progress, cancels it on a signal, and prints how it ended. */
import { constants } from "node:os";
import { announceStart } from "../common/launch.js";
import type { Run, RunOptions, RunResult, RunStatus } from "../index.js";
import type { RunFlags } from "./flags.js";
import { deliver, deliverJson, painter, print, tell } from "./output.js";
import { summary } from "./summary.js";
import { openView } from "./view/open.js";

const CANCELLED = 130;
const EXIT_CODES: Record<RunStatus, number> = {
  ok: 0,
  failed: 1,
  rejected: 1,
  running: 1,
  interrupted: 1,
  needs_user_input: 3,
  paused: 4,
  cancelled: CANCELLED,
};

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const CANCELLING = { type: "notice", level: "info", message: "Cancelling." } as const;
const MOST_OPS_LISTED = 200;

export async function attend(
  flags: RunFlags,
  start: (options: Pick<RunOptions, "signal" | "user">) => Run,
): Promise<void> {
  const controller = new AbortController();
  const cancel = () => controller.abort();
  for (const signal of SIGNALS) process.on(signal, cancel);
  const { cwd, maxAgents, maxOps } = flags;
  const view = await openView({ yes: Boolean(flags.yes || flags.yolo), cancel, project: { cwd, maxAgents, maxOps } });
  controller.signal.addEventListener("abort", () => view.show(CANCELLING));
  /** A closed terminal must not cost a run that needs none. A second Ctrl-C leaves without waiting for its workers. */
  const leaveOn = (signal: (typeof SIGNALS)[number], runId: string) =>
    process.prependListener(signal, () => {
      if (signal === "SIGINT" && !controller.signal.aborted) return;
      view.close().finally(() => {
        tell(`Run ${runId} is on Temporal. Follow it with: covey resume ${runId}`);
        process.exit(128 + constants.signals[signal]);
      });
    });
  let result: RunResult | undefined;
  try {
    const run = start({ signal: controller.signal, user: view.user });
    for await (const event of run.events) {
      if (event.type === "started") announceStart(event.run_id);
      if (event.type === "started" && event.temporal) {
        process.off("SIGTERM", cancel).off("SIGHUP", cancel);
        for (const signal of SIGNALS) leaveOn(signal, event.run_id);
      }
      view.show(event);
    }
    result = await run;
  } catch (error) {
    if (!controller.signal.aborted) throw error;
  } finally {
    await view.close();
    for (const signal of SIGNALS) process.off(signal, cancel);
  }
  if (result) report(result, flags);
  else tell("Cancelled before the run began.");
  process.exitCode = result ? EXIT_CODES[result.status] : CANCELLED;
}

function report(result: RunResult, flags: RunFlags): void {
  const { stderr } = process;
  if (flags.json) deliverJson(result);
  else if (process.stdout.isTTY && result.result) deliver(`\n${result.result}`);
  else deliver(result.result);
  const options = { paint: painter(stderr), cwd: flags.cwd, most: MOST_OPS_LISTED, columns: stderr.columns };
  print(stderr, ["", ...summary(result, options)]);
}
