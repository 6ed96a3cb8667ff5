/** The signals that a run's workflow takes. Like the rest of the protocol, they may only gain optional fields. */
import * as z from "zod";
import type { FlowPlan } from "../../plan/schema.js";

/** What the user at the client can be asked. */
const Attendance = z.object({ ask: z.boolean(), confirm: z.boolean(), preview: z.boolean() });
export type Attendance = z.output<typeof Attendance>;

/** The review checks an edited plan. */
const Reply = z.union([
  z.boolean(),
  z.object({ action: z.enum(["run", "quit"]) }),
  z.object({ action: z.literal("edit"), plan: z.custom<FlowPlan>() }),
  z.object({ action: z.literal("revise"), feedback: z.string() }),
]);
export type Reply = z.output<typeof Reply>;

export const MESSAGES = {
  /** With no `answer`, the user leaves the question open. */
  answer: z.object({ id: z.string(), answer: z.string().optional() }),
  cancel: z.object({}),
  attend: z.object({ attendance: Attendance }),
  reply: z.object({ prompt: z.string(), reply: Reply }),
};
export type Messages = { [Name in keyof typeof MESSAGES]: z.output<(typeof MESSAGES)[Name]> };
