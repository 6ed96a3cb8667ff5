import { maxSteps } from "../engine/budget.js";
import type { Settings } from "../engine/settings.js";
import { maxGoals } from "../engine/swarm.js";
import { readJournal } from "../store/journal.js";
import { findRunFolder } from "../store/runs.js";
import type { RunOptions } from "./options.js";
import { openProject, projectDir, settingsFrom } from "./project.js";

/**
 * The settings that `options` come to, with variables and config, or else those that `run` has. The caps on steps and
 * goals are filled in, and `access` is the most that any of a run's agents has.
 */
export async function resolveSettings(options: RunOptions = {}, run?: string): Promise<Settings> {
  if (run === undefined) {
    const { config, env } = await openProject(options);
    const settings = settingsFrom(config.settings, options, env);
    return {
      ...settings,
      maxSteps: maxSteps({ settings, job: { command: "flow", depth: 0 } }),
      maxGoals: maxGoals(settings),
    };
  }
  const { state } = readJournal(findRunFolder(projectDir(options), run).journal);
  const { settings, yoloRoles } = state;
  return {
    ...settings,
    access: yoloRoles.size > 0 ? "full" : settings.access,
    maxSteps: maxSteps(state),
    maxGoals: maxGoals(settings),
  };
}
