/** The commands that look at a project: its runs, its roles, and what is usable. */
import { type Command, Option } from "commander";
import type { ReportOptions, TranscriptEntry } from "../../index.js";
import { type ProjectFlags, projectFlags, settingFlags } from "../flags.js";
import { clip, cost, duration, paintStatus, table } from "../format.js";
import { deliver, deliverJson, oneLine, type Paint, painter, plain, print, tell, warn } from "../output.js";
import { summary } from "../summary.js";
import { addCommand, library } from "./command.js";

const MARKS = {
  ok: ["green", "ok"],
  absent: ["dim", "-"],
  warning: ["yellow", "warning"],
  broken: ["red", "broken"],
} as const;

function entryLines(entry: TranscriptEntry, paint: Paint): string[] {
  const subject =
    entry.type === "check"
      ? `${entry.command}: ${entry.passed ? "passed" : "failed"}`
      : "tool" in entry
        ? entry.tool
        : "";
  return [paint("cyan", `── ${oneLine(`${entry.type} ${subject}`)}`), plain(entry.text).trimEnd(), ""];
}

export function addInspectCommands(program: Command): void {
  const paint = painter(process.stdout);
  const { columns } = process.stdout;
  const header = (...titles: string[]) => titles.map((title) => paint("dim", title));

  const runs = addCommand(program, "runs", "list the project's runs, newest first", ["runs", "runs --json"]);
  projectFlags(runs).action(async (flags: ProjectFlags) => {
    const { runs, warnings } = await (await library()).listRuns({ cwd: flags.cwd });
    for (const warning of warnings) warn(warning);
    if (flags.json) return deliverJson(runs);
    if (runs.length === 0) return tell('No runs here yet. Start one with: covey flow "your goal"');
    const rows = runs.map(({ run_id, status, duration_ms, usage, command, dry_run, goal = "" }) => [
      ...[run_id, paintStatus(paint, status), duration(duration_ms), cost(usage)],
      `${command}${dry_run ? " --dry-run" : ""}: ${clip(oneLine(goal), 200)}`,
    ]);
    print(process.stdout, table([header("run", "status", "time", "cost", "goal"), ...rows], [2, 3], columns));
  });

  const show = addCommand(program, "show <run>", "show a run's ops and deliverable, or one op's transcript", [
    "show last",
    "show last --op _plan",
    "show last --json",
    "show last --format markdown",
  ]).option("--op <id>", "show this op's transcript");
  const format = new Option(
    "--format <format>",
    "markdown for a pull request or a CI summary, sarif for code scanning",
  );
  show.addOption(format.choices(["markdown", "sarif"]).conflicts(["op", "json"]));
  projectFlags(show).action(async (name: string, flags: ProjectFlags & ReportOptions & { op?: string }) => {
    const { reportRun, showRun, showOp } = await library();
    if (flags.format) return deliver(await reportRun(name, { cwd: flags.cwd, format: flags.format }));
    if (flags.op !== undefined) {
      const entries = await showOp(name, flags.op, { cwd: flags.cwd });
      if (flags.json) return deliverJson(entries);
      if (entries.length === 0) return tell(`"${flags.op}" has not begun.`);
      return print(
        process.stdout,
        entries.flatMap((entry) => entryLines(entry, paint)),
      );
    }
    const run = await showRun(name, { cwd: flags.cwd });
    if (flags.json) return deliverJson(run);
    print(
      process.stdout,
      run.warnings.map(({ message }) => `${paint("yellow", "warning:")} ${plain(message)}`),
    );
    print(process.stdout, summary(run, { paint, cwd: flags.cwd, columns }));
    if (run.result) deliver(`\n${run.result}`);
  });

  const roles = addCommand(program, "roles", "list the roles that plans can use", ["roles", "roles --json"]);
  projectFlags(roles).action(async (flags: ProjectFlags) => {
    const { roles, warnings } = await (await library()).listRoles({ cwd: flags.cwd });
    for (const warning of warnings) warn(warning);
    if (flags.json) return deliverJson(roles);
    const rows = roles.map(({ name, description, model, effort, yolo }) => {
      const settings = [model, effort && `effort ${effort}`, yolo && "yolo"].filter(Boolean).join(", ");
      return [
        paint("bold", oneLine(name)),
        `${clip(oneLine(description), 140)} ${paint("dim", settings && `(${oneLine(settings)})`)}`,
      ];
    });
    print(process.stdout, table(rows, [], columns));
  });

  const doctor = addCommand(program, "doctor", "say what is installed and usable, and how to fix what is not", [
    "doctor",
    "doctor --live --model ollama",
    "doctor --update-prices",
  ]);
  doctor.option("--live", "have the model make a real tool call, in two steps that are billed");
  doctor.option("--update-prices", "fetch current prices, for later runs to use");
  settingFlags(doctor, ["model"]);
  projectFlags(doctor).action(
    async (flags: ProjectFlags & { live?: boolean; model?: string; updatePrices?: boolean }) => {
      const { cwd, live, model, updatePrices } = flags;
      const findings = await (await library()).doctor({ cwd, live, model, updatePrices });
      const rows = findings.map(({ name, status, detail }) => [
        paint(MARKS[status][0], MARKS[status][1]),
        name,
        oneLine(detail),
      ]);
      if (flags.json) deliverJson(findings);
      else print(process.stdout, table(rows));
      if (findings.some(({ status }) => status === "broken")) process.exitCode = 1;
    },
  );
}
