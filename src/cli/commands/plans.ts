/** The commands that look at a plan. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { count } from "../../front-end/helpers.js";
import { CoveyError } from "../../index.js";
import { cwdFlag, type ProjectFlags, projectFlags, settingFlags, typedPath } from "../flags.js";
import { table } from "../format.js";
import { deliver, deliverJson } from "../output.js";
import { addCommand, library } from "./command.js";

export const BAD_INPUT = 2;

export interface PlanFlags extends ProjectFlags {
  set?: Record<string, string>;
}

function addInput(pair: string, inputs: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
  if (!name) throw new InvalidArgumentError('Expected NAME=VALUE, such as test="npm test".');
  return { ...inputs, [name]: value };
}

export function setFlag(command: Command): Command {
  return command.option("--set <name=value>", "give one of the plan's inputs its value; repeatable", addInput);
}

async function isBuiltIn(name: string): Promise<boolean> {
  return /^[\w-]+$/.test(name) && (await library()).listPlans().some((plan) => plan.name === name);
}

/** A built-in plan's name or a file's path, as the library takes it. */
export async function typedPlan(typed: string, flags: ProjectFlags): Promise<string> {
  return (await isBuiltIn(typed)) ? typed : typedPath(typed, flags);
}

export function addPlanCommands(program: Command): void {
  addCommand(program, "plans", "list the built-in plans and their inputs", ["plans", "plans --json"])
    .option("--json", "print JSON, with each plan's file")
    .action(async (flags: ProjectFlags) => {
      const plans = (await library()).listPlans();
      if (flags.json) return deliverJson(plans);
      const rows = plans.flatMap(({ name, inputs }) =>
        inputs.map((input, index) => [index ? "" : name, input.name, input.default ?? "", input.description ?? ""]),
      );
      deliver(table([["PLAN", "INPUT", "DEFAULT", "MEANING"], ...rows], [], process.stdout.columns).join("\n"));
    });

  const check = addCommand(program, "check <plan>", "find every problem of a plan file, with no model", [
    "check plan.yaml",
    "check explain.yaml --set file=src/cart.js",
    "check plan.json --max-agents 5 --json",
  ]);
  projectFlags(settingFlags(setFlag(check), ["maxAgents", "maxOps"])).action(async (file: string, flags: PlanFlags) => {
    const { validatePlan, formatProblem } = await library();
    const { json, set, ...options } = flags;
    const { valid, problems, plan, worst_case_ops } = await validatePlan(await typedPlan(file, flags), {
      ...options,
      inputs: set,
    });
    const errors = problems.filter(({ severity }) => severity === "error").length;
    const found = `${count(errors, "error")}, ${count(problems.length - errors, "warning")}`;
    const most =
      worst_case_ops === plan?.operations.length ? "" : `, at worst ${count(worst_case_ops ?? 0, "op")} to run`;
    const size = plan && `${count(plan.operations.length, "op")}, ${count(plan.agents.length, "agent")}${most}`;
    const verdict = valid ? `${file} is valid: ${size}; ${found}.` : `${file} is not valid: ${found}.`;
    if (json) deliverJson({ valid, problems, worst_case_ops });
    else deliver([...problems.map(formatProblem), verdict].join("\n"));
    if (!valid) process.exitCode = BAD_INPUT;
  });

  const graph = addCommand(program, "graph <plan-or-run>", "draw the graph of a plan file or a run", [
    "graph plan.yaml",
    "graph last --format svg > run.svg",
  ]).addOption(new Option("--format <format>", "how to draw it").choices(["text", "mermaid", "svg"]).default("text"));
  cwdFlag(setFlag(graph)).action(async (name: string, flags: PlanFlags & { format: "text" | "mermaid" | "svg" }) => {
    const { validatePlan, formatProblem, showRun, drawGraph } = await library();
    const file = await typedPlan(name, flags);
    if (!/[./]/.test(name) && !existsSync(resolve(flags.cwd ?? ".", file)) && !(await isBuiltIn(name))) {
      if (flags.set) throw new CoveyError(`--set is for a plan, and ${name} is no plan file or built-in plan.`);
      return deliver(await drawGraph(await showRun(name, { cwd: flags.cwd }), flags.format));
    }
    // Caps are for running a plan, not for drawing it.
    const uncapped = { maxAgents: Number.MAX_SAFE_INTEGER, maxOps: Number.MAX_SAFE_INTEGER };
    const { plan, problems } = await validatePlan(file, { cwd: flags.cwd, ...uncapped, inputs: flags.set });
    if (!plan)
      throw new CoveyError(`The plan is not valid, so it cannot be drawn.\n${problems.map(formatProblem).join("\n")}`, {
        code: "invalid-plan",
      });
    deliver(await drawGraph(plan, flags.format));
  });
}
