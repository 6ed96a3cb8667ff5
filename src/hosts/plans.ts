/** Checks a plan, given as a value or a file, against a project's roles and caps. */
import { resolve } from "node:path";
import { CoveyError } from "../common/errors.js";
import { count, decode } from "../common/text.js";
import type { Settings } from "../engine/settings.js";
import { formatProblem } from "../plan/problem.js";
import type { FlowPlan } from "../plan/schema.js";
import { checkPlanSource, MAX_PLAN_BYTES } from "../plan/source.js";
import { checkPlan, type PlanCheck } from "../plan/validate.js";
import { readStart } from "../store/artifacts.js";
import { inspect } from "../workspace/files.js";
import type { ProjectOptions } from "./options.js";
import { openProject, type Project, settingsFrom } from "./project.js";

const MOST_PROBLEMS = 100;

function checkInProject(plan: unknown, { dir, roles }: Project, { maxAgents, maxOps }: Settings): PlanCheck {
  const rules = { roles: [...roles.keys()], maxAgents, maxOps };
  if (typeof plan !== "string") return checkPlan(plan, rules);
  const path = resolve(dir, plan);
  const stats = inspect(path, plan);
  if (stats.isDirectory()) throw new CoveyError(`${plan} is a folder. Name a plan file, in YAML or JSON.`);
  // A little more than the limit is enough to refuse it by.
  return checkPlanSource(decode(readStart(path, "", Math.min(stats.size, MAX_PLAN_BYTES + 8))), plan, rules);
}

/** The plan, if it is valid. Otherwise throws a `CoveyError` with its problems. */
export function acceptPlan(
  input: unknown,
  project: Project,
  settings: Settings,
  warn: (line: string) => void,
): FlowPlan {
  const { plan, problems } = checkInProject(input, project, settings);
  const lines = problems.slice(0, MOST_PROBLEMS).map(formatProblem);
  const more = problems.length - lines.length;
  if (more > 0) lines.push(`And ${count(more, "more problem")}, which covey check lists.`);
  if (!plan) throw new CoveyError(`The plan is not valid, so nothing was run.\n${lines.join("\n")}`);
  for (const line of lines) warn(line);
  return plan;
}

/** Finds every problem of a plan, with no model. A string is the path of a YAML or JSON file. */
export async function validatePlan(
  plan: unknown,
  options: ProjectOptions & Partial<Pick<Settings, "maxAgents" | "maxOps">> = {},
): Promise<PlanCheck> {
  const project = await openProject(options);
  return checkInProject(plan, project, settingsFrom(project.config.settings, options, project.env));
}
