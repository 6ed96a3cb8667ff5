import type { LanguageModelV3Message } from "@ai-sdk/provider";
import type { Effort } from "../../common/levels.js";
import type { Call, Terms } from "../call.js";
import { chatStream } from "../chat/client.js";
import { CHAT_WORKAROUNDS } from "../chat/workarounds.js";
import type { Connection, Target } from "../connection.js";
import { DEFAULT_MAX_OUTPUT } from "../limits.js";
import { VARIED_TEMPERATURE } from "../model.js";
import { listedLimits } from "../probe.js";
import { joinUserMessages } from "../prompt.js";
import { atMost } from "./effort.js";

/** Any chat-completions server. */
export async function connect(target: Target): Promise<Connection> {
  const dialect = { shape: shapeChat, workarounds: CHAT_WORKAROUNDS };
  return { stream: chatStream(target), dialect, ...(await listedLimits(target, DEFAULT_MAX_OUTPUT)) };
}

/** The plainest form of a request, which the most servers take. */
export function shapeChat(call: Call, effort: Effort | undefined, { seed }: Terms = {}): Call {
  return {
    ...call,
    // Vendors' own APIs always sample. A server of the user's may have been set not to.
    ...(seed !== undefined && { seed, temperature: VARIED_TEMPERATURE }),
    prompt: joinUserMessages(call.prompt).map(plainMessage),
    providerOptions: effort && { members: { reasoning_effort: atMost(effort, "high") } },
  };
}

function plainMessage(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role === "user" && message.content.every((part) => part.type === "text")) {
    return { role: "user", content: [{ type: "text", text: message.content.map((part) => part.text).join("\n\n") }] };
  }
  return message;
}
