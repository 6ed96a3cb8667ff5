/**
 * A call as the body of a chat-completions request. The provider options under `members` are added as they are to the
 * body, or to the message or part that has them. In the body, null takes a member away.
 */
import type { LanguageModelV3Message, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { Call } from "../call.js";

type Message = LanguageModelV3Message;
type From<Role> = Extract<Message, { role: Role }>;

const membersOf = (holder: { providerOptions?: SharedV3ProviderOptions }) => holder.providerOptions?.members;

export function bodyOf(model: string, call: Call): object {
  const { stream_options = { include_usage: true }, ...members } = membersOf(call) ?? {};
  const body = {
    model,
    max_tokens: call.maxOutputTokens,
    temperature: call.temperature,
    seed: call.seed,
    ...members,
    messages: call.prompt.flatMap(messagesOf),
    tools: call.tools
      ?.filter((tool) => tool.type === "function")
      .map(({ name, description, inputSchema }) => ({
        type: "function",
        function: { name, description, parameters: inputSchema },
      })),
    stream: true,
    stream_options,
  };
  return Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
}

function messagesOf(message: Message): object | object[] {
  switch (message.role) {
    case "system":
      return { role: "system", content: message.content, ...membersOf(message) };
    case "user":
      return userMessage(message);
    case "assistant":
      return assistantMessage(message);
    case "tool":
      return toolMessages(message);
  }
}

function userMessage(message: From<"user">): object {
  const [first, second] = message.content;
  if (first?.type === "text" && !second) return { role: "user", content: first.text, ...membersOf(first) };
  // The only files that agents are sent are images, in base64.
  const content = message.content.map((part) =>
    part.type === "text"
      ? { type: "text", text: part.text, ...membersOf(part) }
      : { type: "image_url", image_url: { url: `data:${part.mediaType};base64,${part.data}` }, ...membersOf(part) },
  );
  return { role: "user", content, ...membersOf(message) };
}

function assistantMessage(message: From<"assistant">): object {
  const written = { text: "", reasoning: "" };
  const calls: object[] = [];
  for (const part of message.content) {
    if (part.type === "text" || part.type === "reasoning") written[part.type] += part.text;
    if (part.type !== "tool-call") continue;
    const signature = part.providerOptions?.chat?.thoughtSignature;
    calls.push({
      id: part.toolCallId,
      type: "function",
      function: { name: part.toolName, arguments: JSON.stringify(part.input) },
      ...membersOf(part),
      extra_content: signature ? { google: { thought_signature: signature } } : undefined,
    });
  }
  return {
    role: "assistant",
    content: written.text || (calls.length > 0 ? null : ""),
    reasoning_content: written.reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    ...membersOf(message),
  };
}

/** Covey's tools give only text. */
function toolMessages({ content }: From<"tool">): object[] {
  return content.flatMap((part) =>
    part.type === "tool-result" && part.output.type === "text"
      ? { role: "tool", tool_call_id: part.toolCallId, content: part.output.value, ...membersOf(part) }
      : [],
  );
}
