/** Checks a plan, given as a value or a file, against a project's roles and caps. */
import { resolve } from "node:path";
import { CoveyError } from "../common/errors.js";
import { decode } from "../common/text.js";
import type { Settings } from "../engine/settings.js";
import { checkPlanSource, MAX_PLAN_BYTES } from "../plan/source.js";
import { checkPlan, type PlanCheck } from "../plan/validate.js";
import { readStart } from "../store/artifacts.js";
import { inspect } from "../workspace/files.js";
import type { ProjectOptions } from "./options.js";
import { openProject, type Project, settingsFrom } from "./project.js";

export function checkInProject(plan: unknown, { dir, roles }: Project, { maxAgents, maxOps }: Settings): PlanCheck {
  const rules = { roles: [...roles.keys()], maxAgents, maxOps };
  if (typeof plan !== "string") return checkPlan(plan, rules);
  const path = resolve(dir, plan);
  const stats = inspect(path, plan);
  if (stats.isDirectory()) throw new CoveyError(`${plan} is a folder. Name a plan file, in YAML or JSON.`);
  // A little more than the limit is enough to refuse it by.
  return checkPlanSource(decode(readStart(path, "", Math.min(stats.size, MAX_PLAN_BYTES + 8))), plan, rules);
}

/** Finds every problem of a plan, with no model. A string is the path of a YAML or JSON file. */
export async function validatePlan(
  plan: unknown,
  options: ProjectOptions & Partial<Pick<Settings, "maxAgents" | "maxOps">> = {},
): Promise<PlanCheck> {
  const project = await openProject(options);
  return checkInProject(plan, project, settingsFrom(project.config.settings, options, project.env));
}
