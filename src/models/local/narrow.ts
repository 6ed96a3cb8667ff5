import type { JSONSchema7 } from "@ai-sdk/provider";
import { itemOf, type Narrow } from "./json.js";

export const PLAN = "submit_plan";
const ID = { pattern: "^[A-Za-z][A-Za-z0-9_-]{0,31}$", uniqueItems: true };
const FILE_NAME = "^[A-Za-z][A-Za-z0-9_-]{0,31}\\.md$";
const SENTENCES = { minLength: 1, maxLength: 400 };
const MOST_ITEMS = 4;
/** A result's list is data, which a low limit would cut with no sign of it. */
const MOST_RESULTS = 100;

/** What a small model cannot keep straight by itself: a plan's names must point at what it has already written. */
const narrowPlan =
  (takenIds: string[]): Narrow =>
  (path, schema, written) => {
    switch (path) {
      case "agents":
        return { ...atMost(schema, MOST_ITEMS), minItems: 1 };
      case "operations": {
        const op = itemOf(schema);
        const items = { ...op, required: [...(op.required ?? []), "agent_id", "instruction", "outputs"] };
        return { ...atMost(schema, MOST_ITEMS), minItems: 1, items };
      }
      case "agents.id":
        return { ...schema, ...ID };
      case "operations.id":
        return { ...schema, ...ID, not: { enum: takenIds } };
      case "agents.role":
        return schema;
      case "synthesis":
        // Given one result to join, it only garbles it.
        return written("operations.id").length > 1 ? schema : undefined;
      case "operations.agent_id":
        return { enum: written("agents.id") };
      case "operations.instruction":
        return { ...schema, ...SENTENCES };
      case "operations.depends_on": {
        const earlier = written("operations.id").slice(0, -1);
        return earlier.length === 0 ? undefined : { ...schema, items: { enum: earlier }, uniqueItems: true };
      }
      case "operations.outputs":
        return { ...schema, minItems: 1, maxItems: 1, items: { type: "string", pattern: FILE_NAME } };
      default:
        // It would invent models and commands, and place critics where a plan may not have them.
        return undefined;
    }
  };

/** Keeps a tool's arguments short and, for covey's own tools, to values that can be accepted. */
export function narrowFor(tool: string, takenIds: string[] = []): Narrow {
  if (tool === PLAN) return narrowPlan(takenIds);
  const isProse = tool.startsWith("submit_") || tool === "ask_user";
  return (_path, schema) => {
    if (schema.type === "string" && isProse) return { ...SENTENCES, ...schema };
    if (schema.type !== "array") return schema;
    const items = itemOf(schema);
    const sentences = isProse && items.type === "string";
    return {
      ...atMost(schema, tool === "submit_result" ? MOST_RESULTS : 2 * MOST_ITEMS),
      ...(sentences && { items: { ...SENTENCES, ...items } }),
    };
  };
}

function atMost(schema: JSONSchema7, most: number): JSONSchema7 {
  return { ...schema, maxItems: Math.max(schema.minItems ?? 0, Math.min(schema.maxItems ?? most, most)) };
}
