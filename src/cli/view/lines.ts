/** Progress as plain lines, for a pipe or a log. */
import { count, isContainer, progressOf } from "../../front-end/helpers.js";
import type { OpStatus, RunEvent } from "../../index.js";
import { clip, duration, spending } from "../format.js";
import { oneLine, tell, warn } from "../output.js";
import { Board, type Entry, isFolded, isHidden } from "./board.js";
import type { Display } from "./view.js";

const flush = () => process.stderr.uncork();

/** `asks` says that questions are put to the user, and so need no line, and `cancels` that Ctrl-C cancels the run. */
export function linesDisplay({ asks, cancels = true }: { asks: boolean; cancels?: boolean }): Display {
  const board = new Board();
  /** How many tenths of each folded list have been reported as ended. */
  const tenths = new Map<Entry, number>();
  const started = new Set<string>();
  let resumed = false;
  let downloaded = "";
  let held: RunEvent[] | undefined;

  function listLine(list: Entry | undefined): string | undefined {
    if (!list?.held || !isFolded(list) || isHidden(list)) return undefined;
    const { size, tally } = list.held;
    const tenth = Math.floor((10 * ((tally.ok ?? 0) + (tally.failed ?? 0))) / size);
    if (tenth <= (tenths.get(list) ?? 0) || tenth === 10) return undefined;
    tenths.set(list, tenth);
    return `${list.op.id}: ${progressOf(list.op, tally)}`;
  }

  function opLine(entry: Entry, before: OpStatus | undefined): string | undefined {
    const { op, held } = entry;
    const { id, kind, status, role, model, error, duration_ms, usage, reused } = op;
    if (isHidden(entry)) return before && listLine(entry.owner);
    const doer = isFolded(entry)
      ? count(held?.size ?? 0, "item")
      : kind === "command"
        ? kind
        : model && `${role}, ${model}`;
    if (status === "running" && doer && !started.has(id)) {
      started.add(id);
      return `${id}: started (${oneLine(doer)})`;
    }
    // A resume first reports every op as it was left, which is no news.
    if (status === before || (resumed && !before)) return undefined;
    if (status === "not_needed") return `${id}: not needed`;
    if (status === "ok" && isContainer(op)) {
      const spent = held?.usage.steps ? `, ${spending(held.usage)}` : "";
      return `${id}: ok after ${duration(duration_ms)}, ${progressOf(op, held?.tally ?? {})}${spent}`;
    }
    if (status === "ok" && !reused && (kind === "command" || kind === "gate"))
      return `${id}: ok after ${duration(duration_ms)}`;
    if (status === "ok")
      return reused ? `${id}: reused` : `${id}: ok after ${duration(duration_ms)}, ${spending(usage)}`;
    if (status !== "failed" && status !== "skipped") return undefined;
    return `${id}: ${status}${error ? `: ${clip(oneLine(error), 200)}` : ""}`;
  }

  function lineFor(event: RunEvent): string | undefined {
    switch (event.type) {
      case "started": {
        const { run_id, kept, temporal } = event;
        const where = temporal ? ` on Temporal at ${oneLine(temporal)}` : "";
        if (!kept)
          return `Run ${run_id}${where}${where && cancels ? ". Ctrl-C cancels it. If this process exits, it goes on." : ""}`;
        resumed = true;
        return `Resuming run ${run_id}${where}: kept ${kept.ops} of ${count(kept.of, "op")}, and ${spending(kept.usage)}.`;
      }
      case "notice":
        return event.message;
      case "download": {
        const line = event.total ? `${event.label}: ${Math.floor((event.done / event.total) * 10) * 10}%` : event.label;
        const repeated = line === downloaded;
        downloaded = line;
        return repeated ? undefined : line;
      }
      case "plan": {
        const { plan, round } = event;
        return `${round > 1 ? `Round ${round} adds` : "Plan:"} ${count(plan.operations.length, "op")} and ${count(plan.agents.length, "agent")}.`;
      }
      case "op": {
        const before = board.entries.get(event.op.id)?.op.status;
        board.take(event, 0);
        const entry = board.entries.get(event.op.id);
        return entry && opLine(entry, before);
      }
      case "question": {
        const { op_id, id, question } = event.question;
        return asks ? undefined : `${op_id}: asks (${id}): ${oneLine(question)}`;
      }
      default:
        return undefined;
    }
  }

  function show(event: RunEvent): void {
    if (held) {
      if (event.type !== "activity") held.push(event);
      return;
    }
    const line = lineFor(event);
    if (!line) return;
    // The lines of one turn of the event loop share a write, each of which wakes the reader of a pipe.
    if (!process.stderr.writableCorked) {
      process.stderr.cork();
      setImmediate(flush);
    }
    (event.type === "notice" && event.level === "warning" ? warn : tell)(line);
  }

  function release(): void {
    const missed = held ?? [];
    held = undefined;
    for (const event of missed) show(event);
    flush();
  }

  return {
    show,
    hold() {
      held ??= [];
      flush();
    },
    release,
    close: release,
  };
}
