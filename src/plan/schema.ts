import * as z from "zod";

/** A leading `_` is kept for covey's own ops and folders. */
export const ID_PATTERN = /^[A-Za-z0-9-][A-Za-z0-9_-]{0,63}$/;

/** Null means absent. */
function optional<T extends z.ZodType>(schema: T) {
  return schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();
}

const filled = z
  .string()
  .refine((text) => text.trim() !== "", "must not be blank")
  .meta({ minLength: 1 });

// Ids, names and outputs are plain strings here, as checkPlan has a code and a message for each way to get them wrong.

export const FlowAgent = z.strictObject({
  id: z.string().describe("Unique name: letters, digits, - and _. Also the name of the agent's artifact folder."),
  role: z.string().describe("A role from the roster."),
  model: optional(filled).describe("provider/model. Leave out for the default."),
  guidance: optional(z.string()).describe("How to work, for all of this agent's ops."),
});
export type FlowAgent = z.output<typeof FlowAgent>;

export const FlowOp = z.strictObject({
  id: z.string().describe("Unique name: letters, digits, - and _."),
  agent_id: z.string().describe("The id of the agent that carries it out."),
  instruction: filled.describe("What to read (artifacts as ../AGENT/FILE), what to produce, and the file's name."),
  guidance: optional(z.string()).describe("Replaces the agent's guidance for this op."),
  depends_on: optional(z.array(z.string())).describe("Ids of the ops that must be ok first."),
  outputs: optional(z.array(z.string())).describe("Files that it must write in its agent's folder, such as notes.md."),
  check: optional(filled).describe("A command that must exit 0 after the op."),
  control: optional(z.boolean()).describe("True for a critic's op, which ends with a verdict."),
});
export type FlowOp = z.output<typeof FlowOp>;

export const FlowPlan = z.strictObject({
  goal: optional(z.string()).describe("What the whole plan is for."),
  agents: z.array(FlowAgent).describe("Who works. Each has its own memory and artifact folder."),
  operations: z.array(FlowOp).min(1).describe("The work: one instruction for one agent each."),
  synthesis: optional(z.boolean()).describe("True to join all results into one deliverable at the end."),
});
export type FlowPlan = z.output<typeof FlowPlan>;

/** A plan as it is saved, which may name its schema for editors. */
export const PlanFile = FlowPlan.extend({
  $schema: z.string().optional().describe("Where editors find this schema. Ignored by covey."),
});

export const MAX_PLAN_BYTES = 16 * 1024 * 1024;

/** The source of a pattern. */
export const INPUT_NAME = "[A-Za-z][A-Za-z0-9_-]{0,63}";

const InputValue = z.union([z.string(), z.number(), z.boolean()]);
export type InputValue = z.output<typeof InputValue>;

export const InputDeclaration = z.union([
  InputValue.nullable(),
  z.strictObject({
    default: InputValue.nullish().describe("Leave out to make the input required."),
    description: z.string().nullish().describe("What to give."),
  }),
]);

/** A plan file whose text may hold `{{name}}` for each of its inputs. */
export const SavedPlan = PlanFile.extend({
  inputs: optional(z.record(z.string().regex(new RegExp(`^${INPUT_NAME}$`)), InputDeclaration)).describe(
    "Names and their defaults. Each is used as {{name}}, and set with --set name=value.",
  ),
});
export type SavedPlan = z.output<typeof SavedPlan>;
