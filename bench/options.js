import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { CONTENDERS, GROUPS, rowsAt } from "./rows.js";

const ROWS = [...rowsAt(1).map(({ name }) => name), ...Object.keys(GROUPS)];

export const USAGE = `Usage: npm run bench -- [options]

  --only NAME[,NAME]        ${ROWS.join(", ")}
  --contenders NAME[,NAME]  ${CONTENDERS.join(", ")}
  --repeats N               exactly N rounds of each row, with no limit on time
  --covey PATH/main.js      measure this build, and build nothing
  --node-flag=FLAG          give Node this flag when it runs covey; repeatable
  --scale FRACTION          shrink the rows, to try the benchmark itself
  --json FILE               also write the figures here

Only a run with none of these, or only --repeats and --json, rewrites the figures in docs/.`;

/** Paths are relative to where the user typed the command. */
export function readOptions(args, cwd) {
  const text = { type: "string" };
  const { values } = parseArgs({
    args,
    options: {
      only: text,
      contenders: text,
      repeats: text,
      covey: text,
      "node-flag": { type: "string", multiple: true },
      scale: text,
      json: text,
      help: { type: "boolean" },
    },
  });
  const scale = Number(values.scale ?? 1);
  if (!(scale > 0 && scale <= 1)) throw new Error("--scale takes a number above 0, and at most 1.");
  if (values.repeats && !/^[1-9]\d*$/.test(values.repeats)) throw new Error("--repeats takes a whole number above 0.");
  const only = names("only", values.only, ROWS).flatMap((name) => GROUPS[name] ?? name);
  const contenders = names("contenders", values.contenders, CONTENDERS);
  const rows = rowsAt(scale)
    .map((row) => ({ ...row, contenders: row.contenders.filter((name) => contenders.includes(name)) }))
    .filter((row) => only.includes(row.name) && row.contenders.length > 0);
  if (rows.length === 0) throw new Error("None of those contenders runs in those rows.");

  const nodeFlags = values["node-flag"] ?? [];
  return {
    help: values.help,
    rows,
    scale,
    repeats: values.repeats && Number(values.repeats),
    covey: values.covey && resolve(cwd, values.covey),
    // A profile would otherwise be written in the throwaway project.
    nodeFlags: nodeFlags.length > 0 ? [`--diagnostic-dir=${cwd}`, ...nodeFlags] : [],
    json: values.json && resolve(cwd, values.json),
    publish: Object.keys(values).every((name) => name === "repeats" || name === "json"),
  };
}

function names(flag, given, known) {
  const list = given?.split(",").map((name) => name.trim()) ?? known;
  const unknown = list.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`--${flag} does not know "${unknown}". It takes ${known.join(", ")}.`);
  return list;
}
