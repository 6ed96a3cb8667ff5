/** The commands that start a run. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { CoveyError } from "../../index.js";
import { addDetachedCall } from "../background/call.js";
import { type StartFlags, startFlags } from "../flags.js";
import { followRun } from "../follow.js";
import { type GoalFlags, readGoal, readGoals } from "../goals.js";
import { addCommand, library } from "./command.js";
import { type PlanFlags, setFlag, typedPlan } from "./plans.js";

const SYNTHESIS = ["--synthesis", "join the results into one deliverable"] as const;

function parts(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError("Expected a whole number of 1 or more.");
}

function attempts(text: string): number | string[] {
  if (/^[-+\d.\s]*$/.test(text)) return parts(text);
  const specs = text.split(",").map((spec) => spec.trim());
  // These two providers take a path, which may hold a space.
  const runTogether = (spec: string) => /\s/.test(spec) && !/^(local|script)\//.test(spec);
  if (!specs.some(runTogether)) return specs;
  const meant = specs.flatMap((spec) => (runTogether(spec) ? spec.split(/\s+/) : spec));
  throw new InvalidArgumentError(`Put a comma between the models: ${meant.join(",")}`);
}

export function addStartCommands(program: Command): void {
  addDetachedCall(program);
  const flow = addCommand(program, "flow <goal>", "plan a graph of agents for the goal, run it, and deliver", [
    'flow "Review src/ and report the real defects" --max-cost 2',
    'flow "Add ISO weeks to the date parser" --access edit',
    'flow "Review my changes" --diff --dry-run > plan.yaml',
    'flow "Now accept week 53 too" --run last',
  ])
    .option("--dry-run", "print the plan as YAML, and run no op")
    .option("--run <run>", "follow up this earlier run, with its settings, agents, artifacts and changes");
  startFlags(flow).action(async (typed: string, flags: StartFlags) => {
    const [{ flow }, goal] = await Promise.all([library(), readGoal(typed)]);
    await followRun(flags, (options) => flow(goal, options));
  });

  const run = addCommand(program, "run <plan>", "run a plan: a YAML or JSON file, or one of covey plans", [
    "run plan.yaml",
    "run plan.yaml --model script/replies.yaml",
    "run plan.yaml --reuse last",
    "run plan.yaml --dry-run",
    "run review-diff",
    'run fix-tests --set test="pytest -x" --access full',
  ])
    .option("--reuse <run>", "skip the ops that are unchanged since that run")
    .option("--dry-run", "print the plan, the most ops it can run and its likely cost and time, and run none");
  startFlags(setFlag(run)).action(async (typed: string, { set, ...flags }: StartFlags & PlanFlags) => {
    const [{ runPlan }, plan] = await Promise.all([library(), typedPlan(typed, flags)]);
    await followRun(flags, (options) => runPlan(plan, { ...options, inputs: set }));
  });

  const fanout = addCommand(
    program,
    "fanout <goal>",
    "split the goal into independent parts, and run them side by side",
    ['fanout "Find security holes in src/" -n 4 --synthesis'],
  )
    .option("-n, --parts <n>", "the most parts (default: 3)", parts)
    .option(...SYNTHESIS);
  startFlags(fanout).action(async (typed: string, flags: StartFlags) => {
    const [{ fanout }, goal] = await Promise.all([library(), readGoal(typed)]);
    await followRun(flags, (options) => fanout(goal, options));
  });

  const swarm = addCommand(program, "swarm [goal...]", "run one worker for each goal, with no planner", [
    'swarm "Summarise README.md" "List the TODOs in src/"',
    'swarm "Find the bugs in {{item}}" --each "src/**/*.ts" --synthesis',
    "swarm --goals-file goals.txt --json",
  ])
    .option("--goals-file <file>", "read more goals, one a line")
    .option("--brief <text>", "text that every worker gets")
    .option("--each <glob>", "one worker for each file that matches, as {{item}} in the goal")
    .option(...SYNTHESIS);
  startFlags(swarm).action(async (typed: string[], all: StartFlags & GoalFlags & { brief?: string }) => {
    const { goalsFile, each, brief, ...flags } = all;
    const [{ swarm }, goals] = await Promise.all([library(), readGoals(typed, { cwd: flags.cwd, goalsFile, each })]);
    await followRun(flags, (options) => swarm(goals, { ...options, context: brief }));
  });

  const agent = addCommand(program, "agent <prompt>", "run one agent, which may spawn a swarm", [
    'agent "Which modules import src/db.ts, and why?"',
    'agent "Fix the flaky date test" --access full --check "npm test" --attempts 3',
    'agent "Is the second finding still there?" --run last --as review-cart',
  ])
    .option("--attempts <n|specs>", "independent tries side by side: how many, or a model for each, as a,b", attempts)
    .addOption(
      new Option("--pick <how>", "which attempt wins (default: first with --check, else best)").choices([
        "first",
        "best",
      ]),
    )
    .option("--role <role>", "the agent's role (default: generalist)")
    .option("--run <run>", "talk on with an agent of this earlier run")
    .option("--as <agent>", "which agent of that run, or the id of one of its ops");
  startFlags(agent).action(
    async (typed: string, { run, as, role, ...flags }: StartFlags & { run?: string; as?: string; role?: string }) => {
      if (!run !== !as) throw new CoveyError("--run and --as go together: name the run, and its agent.");
      const from = run && as ? { run: run, agent: as } : undefined;
      const [{ agent }, prompt] = await Promise.all([library(), readGoal(typed)]);
      await followRun(flags, (options) => agent(prompt, { ...options, from, role }));
    },
  );
}
