/** The ways to use covey that are compared. Each gets the same task, access, check and caps in `options`. */
import * as z from "zod";

const Findings = z.object({ findings: z.array(z.object({ file: z.string(), line: z.int() })) });

/** A flow has no typed value unless its planner asks for one, so it reports in its text. */
const IN_TEXT =
  "The final report must have a line of the form `DEFECT path/to/file.js:12` for each, and for nothing else.";

export function findingsOf({ value, result }) {
  const written = [...result.matchAll(/\bDEFECT[\s:*`]{1,8}([\w./-]{1,300}):(\d+)/g)];
  const findings = written.map(([, file, line]) => ({ file, line: Number(line) }));
  return Findings.safeParse(value).data?.findings ?? findings;
}

/** At a depth of 1 it cannot spawn a swarm, and in one round no planner adds agents when its check fails. */
const oneAgent = (covey, task, options) =>
  covey.agent(task.prompt, {
    ...options,
    maxDepth: 1,
    maxRounds: 1,
    ...(task.kind === "review" && { output: Findings }),
  });

export const CONTENDERS = {
  one: { title: "One agent", start: oneAgent },
  attempts: {
    title: "Three attempts",
    start: (covey, task, options) => oneAgent(covey, task, { ...options, attempts: 3 }),
  },
  flow: {
    title: "Flow",
    start: (covey, { kind, prompt }, options) => covey.flow(kind === "fix" ? prompt : `${prompt} ${IN_TEXT}`, options),
  },
  plan: {
    title: "Built-in plan",
    start: (covey, { kind, prompt }, options) =>
      kind === "fix"
        ? covey.runPlan("fix-tests", { ...options, inputs: { test: options.check, hint: prompt } })
        : covey.runPlan("review-diff", { ...options, inputs: { focus: prompt } }),
  },
  escalation: {
    title: "Escalation",
    start: (covey, task, options, { escalateTo }) => oneAgent(covey, task, { ...options, escalateTo }),
  },
};
