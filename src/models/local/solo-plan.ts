/**
 * A plan of one agent, made from a small model's answers to three short questions. Given the planner's whole brief,
 * such a model takes the first role on the list, or gives several agents the same work.
 */
import type { Draft } from "./draft.js";
import type { Turn } from "./prompt.js";

const SYSTEM: Turn = { role: "system", content: "You plan work for a team of agents." };
/** A longer goal is not one clear task. */
const GOAL = /^# Goal\n([\s\S]{1,400}?)\n\n# (?:Shared files|Project files)\n/;
const ROSTER = /\n# Roles\n((?:- .*\n)+)/;
const ROLE = /^- ([\w-]{1,64}): (.*?)(?:\. .*)?$/gm;
const ONE = " one";

/** The arguments of `submit_plan` for the planner's first `brief`. Undefined if the goal asks for more than one thing. */
export async function soloPlan(draft: Draft, brief: string): Promise<object | undefined> {
  const goal = brief.match(GOAL)?.[1];
  // Alone, a critic has nothing to judge.
  const roles = [...(brief.match(ROSTER)?.[1] ?? "").matchAll(ROLE)].filter(([, name]) => name !== "critic");
  if (goal === undefined || roles.length === 0) return undefined;
  const ask = (question: string, lead: string) => draft.start([SYSTEM, { role: "user", content: question }], lead);

  const size = ask(`Goal: ${goal}\nDoes the goal ask for one thing, or for several different things?`, "");
  size.put("The goal asks for");
  if ((await size.pick([ONE, ""])) !== ONE) return undefined;

  const file = ask(`Goal: ${goal}\nName a Markdown file for the result.`, "");
  file.put("The file is `");
  file.put(await file.sample('[a-z] [a-z_-]{0,31} ".md" .*', (text) => text.includes(".md")));
  const output = `${file.text.match(/`([^.]+)/)?.[1]}.md`;

  // It follows examples better than it follows descriptions, so each description is shown as a task.
  const examples = roles.map(([, name, description]) => `Task: ${description}\nRole: ${name}\n\n`).join("");
  const choice = ask("Give the role for each task.", `${examples}Task: ${goal}\nRole:`);
  choice.put(await choice.pick(roles.map(([, name]) => ` ${name}\n`)));
  const role = choice.text.trim();

  const instruction = `${goal}\n\nWrite the result to ${output}, for the user.`;
  return { agents: [{ id: role, role }], operations: [{ id: "work", agent_id: role, instruction, outputs: [output] }] };
}
