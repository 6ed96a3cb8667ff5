/** A flow with a swarm, a worker's question, a question to the user, a command and a re-plan. */
import type { ServerReply, ServerRequest } from "../support/model-server.js";
import { call, write } from "../support/project.js";

export const FILES = {
  "src/a.js": "// <source>\n",
  ".covey/roles/lead.md":
    "---\ndescription: Splits work.\ntools: swarm_spawn, write_artifact, ask_user\n---\nYou lead.\n",
};
export const QUESTION = "lead-q1";
export const ANSWER = "<blue>";

const op = (id: string, agent_id: string, depends_on: string[]) => {
  return { id, agent_id, depends_on, instruction: `Write ${id}.md.`, outputs: [`${id}.md`] };
};

const plan = {
  agents: [
    { id: "scout", role: "generalist" },
    { id: "lead", role: "lead" },
    { id: "judge", role: "critic" },
  ],
  operations: [
    op("survey", "scout", []),
    op("count", "scout", ["survey"]),
    op("lead", "lead", []),
    { id: "judge", agent_id: "judge", depends_on: ["count", "lead"], control: true, instruction: "Judge it." },
  ],
  synthesis: true,
};

/** Each reply lists the tags that its request held, so an input, report or answer that goes missing changes an artifact. */
export function model({ op: id, turn, text }: ServerRequest): string | ServerReply {
  const tags = new Set(text.match(/<(source|blue|metric|by-[\w.-]+)>/g));
  const said = `<by-${id}> saw ${[...tags].sort().join(" ")}`;
  const output = write(`${id}.md`, said);
  const verdict = (should_continue: boolean) => call("submit_verdict", { should_continue, reason: said });
  // An agent's conversation goes on from op to op, so its later ops start at later turns.
  const replies: Record<string, Record<number, string | ServerReply>> = {
    _plan: [call("submit_plan", plan)],
    survey: [
      { calls: [...call("read_file", { path: "src/a.js" }).calls, ...write("notes.md", "notes").calls] },
      output,
      said,
    ],
    count: { 3: call("shell", { command: "echo ran >> ran.log" }), 4: output, 5: said },
    lead: [
      call("swarm_spawn", { goals: ["Measure.", "Weigh.", "Read."] }),
      call("swarm_answer", { child_id: "w2", answer: "<metric>" }),
      call("ask_user", { question: "Which colour?" }),
      output,
      said,
    ],
    "lead.w1": [said],
    "lead.w2": [call("ask_user", { question: "Which units?" }), said],
    "lead.w3": [call("read_file", { path: "src/a.js" }), said],
    judge: [verdict(true)],
    "_plan-2": { 1: call("submit_plan", { agents: [], operations: [op("mend", "scout", ["judge"])] }) },
    mend: { 6: output, 7: said },
    "judge-2": { 1: verdict(false) },
    _synthesis: [said],
  };
  return replies[id]?.[turn] ?? { status: 400, error: `An undisturbed run never asks for turn ${turn} of ${id}.` };
}
