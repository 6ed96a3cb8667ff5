/** The figures as Markdown. */
import { CONTENDERS } from "../contenders.js";
import { comparable, contestOf, rowsOf } from "./figures.js";

const TARGET = 1.3;

export const percent = (share) => `${Math.round(100 * share)}%`;
export const whole = (number) => Math.round(number).toLocaleString("en-US");
export const dollars = (amount) => `$${amount === 0 ? 0 : amount.toFixed(4)}`;

const COLUMNS = {
  Contender: (row) => CONTENDERS[row.contender].title,
  Solved: (row) => `${row.solved} of ${row.tasks}, ${percent(row.solved / row.tasks)}`,
  "95% interval": (row) => row.interval.map(percent).join(" to "),
  Tokens: (row) => whole(row.tokens),
  Cost: (row) => dollars(row.cost),
  Time: (row) => `${whole(row.seconds)} s`,
  "False `ok`s": (row) => row.falseOks,
  "Hit the cap": (row) => row.capped,
};
const REVIEW_COLUMNS = {
  "Defects found": (row) => `${row.found} of ${row.defects}`,
  "False findings": (row) => row.falseFindings,
};

function tableOf({ contenders, sizes }, kind, trials) {
  const bySize = sizes.map((size) => {
    const rows = rowsOf(
      contenders,
      trials.filter((each) => each.size === size),
    );
    return [`Solved, ${size}`, (_, at) => (rows[at] ? `${rows[at].solved} of ${rows[at].tasks}` : "not run")];
  });
  const columns = [
    ...Object.entries({ ...COLUMNS, ...(kind === "review" && REVIEW_COLUMNS) }),
    ...(sizes.length > 1 ? bySize : []),
  ];
  const lines = [
    columns.map(([title]) => title),
    columns.map(() => "---"),
    ...rowsOf(contenders, trials).map((row, at) => columns.map(([, cell]) => cell(row, at))),
  ];
  return `\`${kind}\` tasks (${sizes.join(", ")}):\n\n${lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`;
}

function verdictOn(trials) {
  const { one, attempts, wins, losses, p } = contestOf(trials);
  const target = `The target is that three attempts solve ${TARGET} times what one agent does.`;
  if (one + attempts === 0) return `${target} Neither solved a task, so it is **not met**.`;
  const ratio = one === 0 ? "" : `, or ${(attempts / one).toFixed(2)} times as many`;
  const outcome =
    attempts < TARGET * one
      ? "it is **missed**"
      : p < 0.05
        ? "it is **met**"
        : "it is met in this sample, but **not shown**: the gap may be chance";
  return `${target} They solved ${attempts} to its ${one}${ratio}, so ${outcome}.
They alone solved ${wins}, and it alone ${losses} (sign test, p = ${p.toPrecision(2)}).`;
}

/** When one attempt wins, the others' calls are stopped in flight, so these weigh most on that contender. */
function cutShortIn({ contenders }, trials) {
  const parts = rowsOf(contenders, trials).flatMap(({ contender, cutShort, assumedCost }) => {
    const cost = assumedCost > 0 ? ` (${dollars(assumedCost)} a task)` : "";
    return cutShort > 0 ? `${cutShort} of \`${contender}\`${cost}` : [];
  });
  return parts.length > 0 ? [`Calls that were cut short count at their worst case: ${parts.join(", ")}.`] : [];
}

export function markdownOf(results) {
  const { design, setting } = results;
  const trials = comparable(results);
  const planned = design.tasks * design.kinds.length * design.sizes.length;
  const models = `\`${design.model}\`${design.escalateTo ? `, escalating to \`${design.escalateTo}\`` : ""}`;
  const resumed = trials.filter((each) => each.resumed).length;
  const head = [
    `${models}, seed ${design.seed}${design.practice ? " of the practice defects" : ""}, begun on ${setting.date}, with Node ${setting.node} on ${setting.cores} ${setting.cores === 1 ? "core" : "cores"} (${setting.processor}).`,
    `Every contender has finished ${trials.length / design.contenders.length} of the ${planned} tasks planned, and only those count.`,
    `Each run was capped at $${design.runCost} and ${design.runSteps} steps. Tokens, cost and time are means for one task.`,
    ...(resumed > 0 ? [`${resumed} of the runs had to be resumed.`] : []),
    ...cutShortIn(design, trials),
  ];
  const tables = design.kinds.flatMap((kind) => {
    const own = trials.filter((each) => each.kind === kind);
    return own.length > 0 ? tableOf(design, kind, own) : [];
  });
  const contested = trials.length > 0 && ["one", "attempts"].every((name) => design.contenders.includes(name));
  return [head.join("\n"), ...tables, ...(contested ? [verdictOn(trials)] : [])].join("\n\n");
}
