/** What an op is shown besides other agents' words: the real diff of the work before it, and the check's result. */
import { redactKeys } from "../common/secrets.js";
import { count, listOf } from "../common/text.js";
import type { Op, RunState } from "../engine/state.js";
import { hashOf } from "../store/artifacts.js";
import type { ToolContext } from "../tools/tool.js";
import { artifactPath } from "../workspace/confine.js";
import { writeAtomically } from "../workspace/files.js";
import { section } from "./brief.js";
import type { OpChanges } from "./proof.js";
import type { ProjectRules } from "./rules/rules.js";

export interface Evidence {
  /** Among the run's artifacts, so that a brief can cut them and any agent can read them whole. */
  paths: string[];
  /** Sections for its brief. */
  text: string[];
}

/** Gives its path among the artifacts. */
export function saveEvidence({ artifactRoot, folder, env }: ToolContext, name: string, text: string): string {
  const file = `_results/${hashOf(text).slice(0, 8)}-${name}`;
  writeAtomically(artifactPath(artifactRoot, folder, file), redactKeys(text, env).replaceAll("\0", "␀"), artifactRoot);
  return `${folder}/${file}`;
}

export async function evidenceFor(
  state: RunState,
  op: Op,
  changes: OpChanges | undefined,
  rules: ProjectRules | undefined,
  context: ToolContext,
): Promise<Evidence> {
  const { returns, failedCheck } = op.spec;
  const paths: string[] = [];
  const save = (name: string, text: string) => {
    paths.push(saveEvidence(context, name, text));
    return `../${paths.at(-1)}`;
  };
  const upstream = await changes?.upstream();
  const facts = [];
  if (upstream) {
    const { files, doubts, patch } = upstream;
    const names = listOf(
      files.map(({ path, status }) => `${path} (${status})`),
      20,
    );
    // An agent that goes on has had most of the names, and the diff has them all.
    const listed = op.agent.lastDone && !op.spec.rules.fresh ? "" : `: ${names}`;
    facts.push(
      `The work so far changed ${count(files.length, "file")}${listed}. Its diff is ${save("changes.diff", patch)}.`,
    );
    // A critic may judge from the diff alone, and so touch no folder.
    const bearing =
      returns === "verdict" &&
      rules?.namesFor(
        files.map(({ path }) => path),
        context,
      );
    if (bearing && bearing.length > 0)
      facts.push(`Those changes must also keep to the rules in ${listOf(bearing, 20)}.`);
    for (const { message } of doubts) facts.push(`Warning: ${message} See whether the task called for that.`);
  } else if (returns === "verdict" && state.editingRoles?.size && op.dependsOn.some(({ compared }) => compared)) {
    facts.push("The work so far has changed no file of the project.");
  }
  // A planner's own task holds the failure.
  const check = returns === "verdict" ? state.check : returns === "plan" ? undefined : failedCheck;
  if (check) {
    const output = check.output.trim() && ` Its output is ${save("check.txt", check.output)}.`;
    facts.push(`The run's check \`${check.command}\` ${check.passed ? "passed" : "failed"} on that work.${output}`);
  }
  const before = op.escalated?.from.failure.message ?? op.spec.follows;
  const earlier =
    before &&
    `This task has been tried before, and that failed. None of that work is in the project's files.\n${before}`;
  return { paths, text: [...section("Evidence", facts.join("\n")), ...section("What went wrong before", earlier)] };
}
