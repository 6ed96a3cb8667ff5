/** Takes the samples, with contenders and rows interleaved so that a drift in the machine's speed falls on all alike. */

/**
 * Gives `samples[row][contender][figure]`, a list of numbers. Every row gets one round. With no `repeats`, it gets
 * the rest that it would like while they fit before `deadline`, on the clock of `performance.now()`.
 */
export async function takeSamples(runner, { rows, repeats }, deadline) {
  const samples = {};
  const took = new Map();
  const wanted = (row) => repeats ?? row.repeats;
  for (let round = 0; rows.some((row) => round < wanted(row)); round++) {
    for (const row of rows.filter((row) => round < wanted(row))) {
      const started = performance.now();
      // A slow row may not use up the time that quicker ones still need.
      const quicker = rows.filter((other) => took.get(other) < took.get(row));
      const kept = quicker.reduce((sum, other) => sum + took.get(other) * roundsLeft(other, round, rows, row), 0);
      if (!repeats && round > 0 && started + took.get(row) + kept > deadline) continue;
      samples[row.name] ??= {};
      await takeRound(runner, row, round + rows.indexOf(row), samples[row.name]);
      took.set(row, performance.now() - started);
    }
  }
  return samples;
}

function roundsLeft(row, round, rows, current) {
  return Math.max(0, row.repeats - round - (rows.indexOf(row) < rows.indexOf(current) ? 1 : 0));
}

async function takeRound(runner, { name, contenders, items = [undefined], sample }, turn, samples) {
  for (const [index, item] of items.entries()) {
    // Who goes first moves on with each round, row and item.
    const first = (turn + index) % contenders.length;
    for (const contender of [...contenders.slice(first), ...contenders.slice(0, first)]) {
      const figures = await sample(runner, contender, item).catch((error) => {
        throw new Error(`${contender} failed in the row "${name}". ${error.message}`);
      });
      samples[contender] ??= {};
      const shown = Object.entries(figures).map(([figure, value]) => {
        const values = [value].flat();
        samples[contender][figure] = [...(samples[contender][figure] ?? []), ...values];
        return `${figure} ${values.map((each) => Number(each.toPrecision(4))).join("/")}`;
      });
      console.error(`${name.padEnd(10)} ${contender.padEnd(16)} ${shown.join("  ")}`);
    }
  }
}
