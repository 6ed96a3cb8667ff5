import * as z from "zod";

/** Null means absent. */
function optional<T extends z.ZodType>(schema: T) {
  return schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();
}

export const FlowAgent = z.strictObject({
  id: z.string(),
  role: z.string(),
  model: optional(z.string()),
  guidance: optional(z.string()),
});
export type FlowAgent = z.output<typeof FlowAgent>;

export const FlowOp = z.strictObject({
  id: z.string(),
  agent_id: z.string(),
  instruction: z.string(),
  guidance: optional(z.string()),
  depends_on: optional(z.array(z.string())),
  outputs: optional(z.array(z.string())),
  check: optional(z.string()),
  control: optional(z.boolean()),
});
export type FlowOp = z.output<typeof FlowOp>;

export const FlowPlan = z.strictObject({
  goal: optional(z.string()),
  agents: z.array(FlowAgent),
  operations: z.array(FlowOp),
  synthesis: optional(z.boolean()),
});
export type FlowPlan = z.output<typeof FlowPlan>;
