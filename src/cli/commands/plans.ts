/** The commands that look at a plan. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { CoveyError } from "../../common/errors.js";
import { count } from "../../common/text.js";
import { cwdFlag, type ProjectFlags, projectFlags, settingFlags, typedPath } from "../flags.js";
import { deliver, deliverJson } from "../output.js";
import { addCommand, library } from "./command.js";

export const BAD_INPUT = 2;

export function addPlanCommands(program: Command): void {
  const check = addCommand(program, "check <plan>", "find every problem of a plan file, with no model", [
    "check plan.yaml",
    "check plan.json --max-agents 5 --json",
  ]);
  projectFlags(settingFlags(check, ["maxAgents", "maxOps"])).action(async (file: string, flags: ProjectFlags) => {
    const { validatePlan, formatProblem } = await library();
    const { valid, problems, plan } = await validatePlan(typedPath(file, flags), flags);
    const errors = problems.filter(({ severity }) => severity === "error").length;
    const found = `${count(errors, "error")}, ${count(problems.length - errors, "warning")}`;
    const size = plan && `${count(plan.operations.length, "op")}, ${count(plan.agents.length, "agent")}`;
    const verdict = valid ? `${file} is valid: ${size}; ${found}.` : `${file} is not valid: ${found}.`;
    if (flags.json) deliverJson({ valid, problems });
    else deliver([...problems.map(formatProblem), verdict].join("\n"));
    if (!valid) process.exitCode = BAD_INPUT;
  });

  const graph = addCommand(program, "graph <plan-or-run>", "draw the graph of a plan file or a run", [
    "graph plan.yaml",
    "graph last --format svg > run.svg",
  ]).addOption(new Option("--format <format>", "how to draw it").choices(["text", "mermaid", "svg"]).default("text"));
  cwdFlag(graph).action(async (name: string, flags: ProjectFlags & { format: "text" | "mermaid" | "svg" }) => {
    const { validatePlan, formatProblem, showRun, drawGraph } = await library();
    const file = typedPath(name, flags);
    if (!/[./]/.test(name) && !existsSync(resolve(flags.cwd ?? ".", file))) {
      return deliver(await drawGraph(await showRun(name, flags), flags.format));
    }
    // Caps are for running a plan, not for drawing it.
    const uncapped = { maxAgents: Number.MAX_SAFE_INTEGER, maxOps: Number.MAX_SAFE_INTEGER };
    const { plan, problems } = await validatePlan(file, { ...flags, ...uncapped });
    if (!plan)
      throw new CoveyError(`The plan is not valid, so it cannot be drawn.\n${problems.map(formatProblem).join("\n")}`);
    deliver(await drawGraph(plan, flags.format));
  });
}
