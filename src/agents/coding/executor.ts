/** Carries out an op with a coding agent. Its turns are judged exactly as an API model's replies are. */

import type { Outcome } from "../../engine/events.js";
import { imageRuleOf } from "../../models/images.js";
import { PAGE_BYTES } from "../../tools/spill.js";
import { worstPrices } from "../charge.js";
import type { Assignment, Executor, OpHost } from "../executor.js";
import type { Memory } from "../memory.js";
import { BYTES_PER_TOKEN } from "../size.js";
import { beginOp, finishTurn } from "../turn.js";
import type { CodingAgent } from "./agent.js";
import { AgentProcess } from "./agent-process.js";
import { ConversationSync } from "./conversation-sync.js";
import { Fault } from "./fault.js";
import type { ToolServer } from "./tool-server.js";

/** The bytes that a brief may take. The agent reads the rest from the paths that it is given. */
const BRIEF_ROOM = 200_000;

/** By vendor, the models whose rule for images holds. */
const FAMILIES: Record<string, string> = { anthropic: "claude", openai: "gpt-", google: "gemini" };

/** `fallback` takes over, for the rest of the op, when the agent cannot serve it. */
export function codingExecutor(
  agent: CodingAgent,
  server: ToolServer,
  fallback?: { spec: string; executor: Executor },
): Executor {
  return {
    opaque: true,
    // An agent cuts long results itself, and its model is not known until it has started.
    reader: () => ({ pageBytes: PAGE_BYTES, images: imageRuleOf(FAMILIES[agent.adapter.vendor ?? ""] ?? "", true) }),
    async run(assignment, memory, host) {
      const room = assignment.runsLast ? await affordableRoom(agent, host) : BRIEF_ROOM;
      beginOp(assignment, memory, (held) => assignment.brief.render(room, held, true));
      const sync = new ConversationSync(memory, agent.provider);
      const attempt = () =>
        work(new AgentProcess(agent, server, sync, assignment, memory, host), assignment, memory, host);
      let end = await attempt();
      if (end instanceof Fault && end.kind === "lost") {
        host.warn(
          "conversation-lost",
          `${agent.spec} no longer has the conversation of ${assignment.opId}, so it is told what covey kept.`,
        );
        sync.move({ conversation: undefined, delivered: 0, context: 0 });
        end = await attempt();
      }
      if (!(end instanceof Fault)) return end;

      const message = host.redact(describe(end, agent));
      if (fallback) {
        host.warn("fallback", `Falling back to ${fallback.spec}. ${message}`);
        return fallback.executor.run(assignment, memory, host);
      }
      if (end.kind !== "limit" && end.kind !== "login") return { kind: "failed", code: "provider", error: message };
      return host.outage({ code: end.kind === "login" ? "unauthorized" : "quota", message });
    },
  };
}

/** Synthesis must deliver on whatever is left of the budget. Half is kept for the agent's own prompt. */
async function affordableRoom(agent: CodingAgent, host: OpHost): Promise<number> {
  const tokens = host.affordableInput(worstPrices(await agent.pricesOf({}), BRIEF_ROOM / BYTES_PER_TOKEN));
  // None is affordable at a price that only the agent can tell, and then its own reservation decides.
  return tokens > 0 ? Math.min(BRIEF_ROOM, (tokens * BYTES_PER_TOKEN) / 2) : BRIEF_ROOM;
}

async function work(
  running: AgentProcess,
  assignment: Assignment,
  memory: Memory,
  host: OpHost,
): Promise<Outcome | Fault> {
  try {
    for (;;) {
      const outcome = (await finishTurn(assignment, memory, host)) ?? (await running.takeTurn());
      if (outcome) return outcome;
    }
  } catch (error) {
    if (error instanceof Fault) return error;
    throw error;
  } finally {
    await running.end();
  }
}

function describe(fault: Fault, { spec, adapter }: CodingAgent): string {
  const said = fault.message.trim();
  if (fault.kind === "limit") return `${spec} has reached its usage limit: ${said}`;
  if (fault.kind === "login") return `${spec} is not logged in, or its login was refused. ${adapter.login} (${said})`;
  return `${spec} failed: ${said}`;
}
