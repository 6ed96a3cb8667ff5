/** Plays the trials in a fixed order, within the budget, and stores each as it ends. */
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installCheck } from "./project.js";
import { Trial } from "./trial.js";

export const resultsFile = (out) => join(out, "results.json");

export const readResults = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined);

export function writeResults(file, results) {
  writeFileSync(`${file}.new`, `${JSON.stringify(results, null, 2)}\n`, { flush: true });
  renameSync(`${file}.new`, file);
}

/** More tasks may be added to stored results. Any other change would mix trials that cannot be compared. */
function requireSameDesign({ design: stored, trials }, design, tasks, out) {
  const advice = "Give the same options to go on, or another --out to start afresh.";
  for (const key of new Set([...Object.keys(stored), ...Object.keys(design)])) {
    if (key === "tasks" || JSON.stringify(stored[key]) === JSON.stringify(design[key])) continue;
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    throw new Error(`The results in ${out} have ${flag} ${stored[key] ?? "unset"}. ${advice}`);
  }
  const changed = trials.find(({ task, digest }) => tasks.some((each) => each.id === task && each.digest !== digest));
  if (changed) throw new Error(`Task ${changed.task} is no longer the one in ${out}. Give another --out.`);
}

/** Contenders take turns at going first, which pays for a cold prompt cache. */
function trialsOf(bench) {
  const { contenders, kinds, sizes } = bench.design;
  return bench.tasks.flatMap((task, at) => {
    const round = Math.floor(at / (kinds.length * sizes.length));
    return contenders.map((_, turn) => new Trial(bench, task, contenders[(round + turn) % contenders.length]));
  });
}

const dollars = (amount) => `$${amount.toFixed(2)}`;

/**
 * `covey` is the library. `agree` is asked, after the cost has been given to `log`, whether to start. `setting`
 * describes the machine. Gives the `results`, and why it `stopped` if trials are left.
 */
export async function runBenchmark(options) {
  const { covey, design, tasks, out, maxCost, setting, signal, log, agree } = options;
  const stored = readResults(resultsFile(out));
  if (stored) requireSameDesign(stored, design, tasks, out);
  const { mcpConfig, escalateTo, check } = await covey.resolveSettings({ cwd: mkdir(out), env: options.env });
  if (mcpConfig || escalateTo || check) {
    throw new Error(
      "Unset mcp_config, escalate_to and check in your config and variables: they would apply to every contender.",
    );
  }

  const results = { design, setting: stored?.setting ?? setting, trials: stored?.trials ?? [] };
  const spent = () => results.trials.reduce((sum, { usage }) => sum + usage.cost_usd, 0);
  const isDone = ({ task, contender }) =>
    results.trials.some((each) => each.task === task.id && each.contender === contender);
  const trials = trialsOf({ ...options, env: installCheck(join(out, "bin"), options.env) });
  const left = trials.filter((trial) => !isDone(trial));
  const most = Math.max(0, Math.min(maxCost - spent(), left.length * design.runCost));
  log(
    `${left.length} of ${trials.length} runs are left, each capped at ${dollars(design.runCost)} and ${design.runSteps} steps. ` +
      `They may cost up to ${dollars(most)}, on top of ${dollars(spent())} so far. Results go to ${out}.`,
  );
  if (left.length > 0 && !(await agree())) return { results, stopped: "Nothing was started." };

  for (const trial of trials) {
    if (!isDone(trial)) {
      if (signal?.aborted) return { results, stopped: "It was stopped." };
      if (spent() + design.runCost > maxCost) {
        return {
          results,
          stopped: `Another run could pass --max-cost, as ${dollars(spent())} is spent. Raise it to go on.`,
        };
      }
      const { stopped, ...record } = await trial.play();
      if (stopped) return { results, stopped };
      results.trials.push(record);
      writeResults(resultsFile(out), results);
      log(`${trial.name}: ${record.solved ? "solved" : "not solved"} (${record.code ?? record.status})`);
    }
    await trial.remove();
  }
  return { results };
}

function mkdir(folder) {
  mkdirSync(folder, { recursive: true });
  return folder;
}
