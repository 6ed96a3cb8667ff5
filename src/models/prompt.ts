import type { LanguageModelV3Message, SharedV3ProviderOptions } from "@ai-sdk/provider";

// Nothing here changes its input: the messages belong to the agent's memory.

type Message = LanguageModelV3Message;

/** Anthropic takes four breakpoints, of which the system prompt and the conversation's end have two. */
const MOST_SHARED_PARTS = 2;
/** How many blocks back from a breakpoint Anthropic searches its cache. */
const LOOK_BACK = 20;

/** The parts of the first brief that other agents may be sent too: those before its task. */
export function sharedParts(messages: readonly Message[]) {
  const brief = messages.find((message) => message.role === "user");
  return brief?.content.slice(0, -1).slice(0, MOST_SHARED_PARTS) ?? [];
}

/** Marks where the prefixes that agents share end: at the system prompt, and at each shared part. */
export function markShared(prompt: Message[], mark: SharedV3ProviderOptions): Message[] {
  const brief = prompt.find((message) => message.role === "user");
  return prompt.map((message) => {
    if (message.role === "system") return withOptions(message, mark);
    if (message !== brief) return message;
    return sharedParts(prompt).reduce((marked, _, at) => markPart(marked, at, mark), brief);
  });
}

/** After a reply with many calls, the last request's end is out of sight, and is marked in place of the shared parts. */
export function markForClaude(prompt: Message[], mark: SharedV3ProviderOptions): Message[] {
  const replyAt = prompt.findLastIndex(({ role }) => role === "assistant");
  const added = replyAt < 0 ? [] : prompt.slice(replyAt);
  const isFar = added.reduce((sum, { content }) => sum + content.length, 0) >= LOOK_BACK;
  return markEnd(isFar ? [...markEnd(prompt.slice(0, replyAt), mark), ...added] : markShared(prompt, mark), mark);
}

/** Marks the end of the conversation, which the agent's next step starts with. */
function markEnd(prompt: Message[], mark: SharedV3ProviderOptions): Message[] {
  const last = prompt.at(-1);
  return last && last.role !== "system" ? prompt.with(-1, markPart(last, last.content.length - 1, mark)) : prompt;
}

function markPart<M extends Exclude<Message, { role: "system" }>>(
  message: M,
  at: number,
  mark: SharedV3ProviderOptions,
): M {
  return { ...message, content: message.content.map((part, index) => (index === at ? withOptions(part, mark) : part)) };
}

export function withOptions<T extends { providerOptions?: SharedV3ProviderOptions }>(
  holder: T,
  options: SharedV3ProviderOptions,
): T {
  return { ...holder, providerOptions: { ...holder.providerOptions, ...options } };
}

/** For APIs and chat templates that need roles to alternate. */
export function joinUserMessages(prompt: Message[]): Message[] {
  const joined: Message[] = [];
  for (const message of prompt) {
    const last = joined.at(-1);
    if (message.role === "user" && last?.role === "user") last.content.push(...message.content);
    else joined.push(message.role === "user" ? { ...message, content: [...message.content] } : message);
  }
  return joined;
}

/** For APIs that need each call id plain and unique. A conversation begun elsewhere may have `call_0` in every turn. */
export function uniqueCallIds(prompt: Message[]): Message[] {
  const taken = new Set<string>();
  const latest = new Map<string, string>();
  const rename = <P extends { type: string }>(part: P): P => {
    if (!("toolCallId" in part) || typeof part.toolCallId !== "string") return part;
    const id = part.toolCallId;
    if (part.type === "tool-call") {
      const fresh = /^[\w-]{1,64}$/.test(id) && !taken.has(id) ? id : `covey_${taken.size}`;
      taken.add(fresh);
      latest.set(id, fresh);
    }
    return { ...part, toolCallId: latest.get(id) ?? id };
  };
  return prompt.map((message) => {
    if (message.role === "assistant") return { ...message, content: message.content.map(rename) };
    return message.role === "tool" ? { ...message, content: message.content.map(rename) } : message;
  });
}
