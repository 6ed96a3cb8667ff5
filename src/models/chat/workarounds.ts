/** The ways in which chat-completions servers differ. */
import { createHash } from "node:crypto";
import type { JSONObject, LanguageModelV3Message } from "@ai-sdk/provider";
import type { Call } from "../call.js";
import { joinUserMessages, withOptions } from "../prompt.js";
import { saying, type Workaround } from "../workarounds.js";

type Message = LanguageModelV3Message;
type Part = Extract<Message, { role: "assistant" }>["content"][number];

const UNWANTED =
  "unsupported|not (?:supported|permitted|allowed)|does(?: not|n't) support|unknown|unrecogni[sz]ed|unexpected|deprecated|extra.(?:forbidden|inputs)";
const WANTED = /missing|required|must be (passed|provided|included|sent)|must (include|have|contain)/i;
const needsReasoning = (refusal: string) => WANTED.test(refusal) && !new RegExp(UNWANTED, "i").test(refusal);

export const CHAT_WORKAROUNDS: readonly Workaround[] = [
  {
    // OpenAI's and Azure's reasoning models. A server that ignored the new name would write without limit, so the
    // refusal must be of the old name itself, and not of its value.
    answers: saying(
      new RegExp(
        `use\\W{1,4}max_completion_tokens|(${UNWANTED})[^.]{0,40}\\bmax_tokens|\\bmax_tokens[^.]{0,40}(${UNWANTED})`,
        "i",
      ),
    ),
    after: (call) => withMembers(call, { max_completion_tokens: call.maxOutputTokens, max_tokens: null }),
  },
  {
    answers: saying(/stream_options|include_usage/),
    after: (call) => withMembers(call, { stream_options: null }),
  },
  { answers: saying(/\bseed\b/), after: (call) => ({ ...call, seed: undefined }) },
  { answers: saying(/\btemperature\b/i), after: (call) => ({ ...call, temperature: undefined }) },
  {
    // Groq, Cerebras and Mistral
    answers: (refusal) => refusal.includes("reasoning_content") && !needsReasoning(refusal),
    after: (call) => withReplies(call, (parts) => parts.filter(({ type }) => type !== "reasoning")),
  },
  {
    // DeepSeek and Kimi want it even in a turn that another model took, or that had none. Some refuse an empty one.
    answers: (refusal) => refusal.includes("reasoning_content") && needsReasoning(refusal),
    after: (call) =>
      withReplies(call, (parts) =>
        parts.some((part) => part.type === "reasoning" && part.text)
          ? parts
          : [{ type: "reasoning", text: "(none)" }, ...parts],
      ),
  },
  {
    // Gemini, of calls that another model made. Google documents this value for them.
    answers: saying(/missing a\W{1,3}thought_signature/i),
    after: (call) =>
      withReplies(call, (parts) =>
        parts.map((part) =>
          part.type === "tool-call" && !part.providerOptions?.chat
            ? withOptions(part, { chat: { thoughtSignature: "skip_thought_signature_validator" } })
            : part,
        ),
      ),
  },
  {
    // Mistral, of calls that another model made
    answers: saying(/tool call ids? .{0,120}length (of )?9/i),
    after: (call) => ({ ...call, prompt: call.prompt.map(withShortIds) }),
  },
  {
    // Mistral
    answers: saying(/role\W{1,3}user\W{1,3}after role\W{1,3}tool/i),
    after: (call) => ({
      ...call,
      prompt: call.prompt.flatMap((message, at): Message[] =>
        message.role === "user" && call.prompt[at - 1]?.role === "tool"
          ? [{ role: "assistant", content: [{ type: "text", text: "I have the results." }] }, message]
          : [message],
      ),
    }),
  },
  {
    // Gemma's chat template
    answers: saying(/system (role|messages?) (is |are )?not supported/i),
    before: ({ system, ...draft }) => ({
      ...draft,
      system: "",
      messages: system
        ? joinUserMessages([{ role: "user", content: [{ type: "text", text: system }] }, ...draft.messages])
        : draft.messages,
    }),
  },
];

function withMembers(call: Call, members: JSONObject): Call {
  return withOptions(call, { members: { ...call.providerOptions?.members, ...members } });
}

function withReplies(call: Call, change: (parts: Part[]) => Part[]): Call {
  const prompt = call.prompt.map((message) =>
    message.role === "assistant" ? { ...message, content: change(message.content) } : message,
  );
  return { ...call, prompt };
}

function withShortIds(message: Message): Message {
  const shorten = <P extends object>(part: P): P =>
    "toolCallId" in part && !/^[a-z\d]{9}$/i.test(String(part.toolCallId))
      ? { ...part, toolCallId: createHash("sha256").update(String(part.toolCallId)).digest("hex").slice(0, 9) }
      : part;
  if (message.role === "assistant") return { ...message, content: message.content.map(shorten) };
  return message.role === "tool" ? { ...message, content: message.content.map(shorten) } : message;
}
