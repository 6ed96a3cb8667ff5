import * as z from "zod";
import { FlowAgent, FlowOp, ID_PATTERN, SavedPlan } from "./schema.js";

/** The JSON Schema of a plan file, for editors. Draft 7 is the newest that they all read. */
export function planJsonSchema(): Record<string, unknown> {
  const ids: unknown[] = [FlowAgent.shape.id, FlowOp.shape.id];
  return z.toJSONSchema(SavedPlan.meta({ title: "covey plan" }), {
    target: "draft-7",
    io: "input",
    override({ zodSchema, jsonSchema }) {
      if (ids.includes(zodSchema)) jsonSchema.pattern = ID_PATTERN.source;
    },
  });
}
