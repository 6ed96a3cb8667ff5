/** Progress as plain lines, for a pipe or a log. */
import { count } from "../../common/text.js";
import type { OpSummary, RunEvent } from "../../index.js";
import { clip, duration, spending } from "../format.js";
import { oneLine, tell, warn } from "../output.js";
import type { View } from "./view.js";

export function linesView(): View {
  const started = new Set<string>();
  let downloaded = "";

  function opLine({ id, status, role, model, error, duration_ms, usage, reused }: OpSummary): string | undefined {
    if (status === "running") return started.has(id) ? undefined : `${id}: started (${oneLine(`${role}, ${model}`)})`;
    if (status === "ok")
      return reused ? `${id}: reused` : `${id}: ok after ${duration(duration_ms)}, ${spending(usage)}`;
    return status === "failed" ? `${id}: failed: ${clip(oneLine(error ?? ""), 200)}` : undefined;
  }

  function lineFor(event: RunEvent): string | undefined {
    switch (event.type) {
      case "started": {
        const { run_id, kept } = event;
        if (!kept) return `Run ${run_id}`;
        return `Resuming run ${run_id}: kept ${kept.ops} of ${count(kept.of, "op")}, and ${spending(kept.usage)}.`;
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
        const line = opLine(event.op);
        started.add(event.op.id);
        return line;
      }
      case "question":
        return `${event.question.op_id}: asks (${event.question.id}): ${oneLine(event.question.question)}`;
      default:
        return undefined;
    }
  }

  return {
    show(event) {
      const line = lineFor(event);
      if (line) (event.type === "notice" && event.level === "warning" ? warn : tell)(line);
    },
    close() {},
  };
}
