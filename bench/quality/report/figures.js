/** Works out the figures from stored trials. */

const Z = 1.96;
const sum = (items, valueIn) => items.reduce((total, item) => total + Number(valueIn(item)), 0);

/** Wilson's 95% interval for a share. */
export function intervalOf(hits, count) {
  const centre = (hits + Z ** 2 / 2) / (count + Z ** 2);
  const half = (Z * Math.sqrt((hits * (count - hits)) / count + Z ** 2 / 4)) / (count + Z ** 2);
  return [Math.max(0, centre - half), Math.min(1, centre + half)];
}

/** The two-sided sign test: how likely so uneven a split is between contenders that are equally good. */
export function signTest(wins, losses) {
  const count = wins + losses;
  let [term, tail] = [0.5 ** count, 0];
  for (let k = 0; k <= Math.min(wins, losses); k++) {
    tail += term;
    term *= (count - k) / (k + 1);
  }
  return Math.min(1, 2 * tail);
}

/** The trials of tasks that every contender has finished, so that all are compared on the same ones. */
export function comparable({ design, trials }) {
  const isWhole = (task) =>
    design.contenders.every((name) => trials.some((each) => each.task === task && each.contender === name));
  return trials.filter(({ task }) => isWhole(task));
}

/** A row for each contender. Tokens, cost and seconds are means for one task. */
export function rowsOf(contenders, trials) {
  if (trials.length === 0) return [];
  return contenders.map((contender) => {
    const own = trials.filter((each) => each.contender === contender);
    const mean = (valueIn) => sum(own, valueIn) / own.length;
    const solved = sum(own, (each) => each.solved);
    return {
      contender,
      tasks: own.length,
      solved,
      interval: intervalOf(solved, own.length),
      tokens: mean(({ usage }) => usage.input_tokens + usage.output_tokens),
      cost: mean(({ usage }) => usage.cost_usd),
      cutShort: sum(own, ({ usage }) => usage.assumed_steps ?? 0),
      assumedCost: mean(({ usage }) => usage.assumed_cost_usd ?? 0),
      seconds: mean((each) => each.duration_ms / 1000),
      falseOks: sum(own, (each) => each.status === "ok" && !each.solved),
      capped: sum(own, (each) => each.code === "max-cost" || each.code === "max-steps"),
      defects: sum(own, (each) => each.defects ?? 0),
      found: sum(own, (each) => each.found ?? 0),
      falseFindings: sum(own, (each) => each.false_findings ?? 0),
    };
  });
}

/** Three attempts against one agent, task by task. */
export function contestOf(trials) {
  const solvedBy = (name) => trials.filter((each) => each.contender === name && each.solved).map(({ task }) => task);
  const [one, attempts] = [solvedBy("one"), solvedBy("attempts")];
  const both = attempts.filter((task) => one.includes(task)).length;
  const [wins, losses] = [attempts.length - both, one.length - both];
  return { one: one.length, attempts: attempts.length, wins, losses, p: signTest(wins, losses) };
}
