/** Servers omit, repeat and change the ids and indexes of a call's pieces. The AI SDK's tracker knows their ways. */
import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { StreamingToolCallTracker } from "@ai-sdk/provider-utils";
import type { CallDelta } from "./chunk.js";

/** Emits the whole calls that a reply's pieces make. Throws if one never got a name. */
export function joinCalls(deltas: CallDelta[], emit: (part: LanguageModelV3StreamPart) => void): void {
  const tracker = new StreamingToolCallTracker<CallDelta>(
    { enqueue: (part) => part?.type === "tool-call" && emit(part) },
    {
      extractMetadata({ extra_content }) {
        const thoughtSignature = extra_content?.google?.thought_signature;
        return thoughtSignature ? { chat: { thoughtSignature } } : undefined;
      },
      buildToolCallProviderMetadata: (metadata) => metadata,
    },
  );
  for (const delta of namedFirst(deltas)) tracker.processDelta(delta);
  tracker.flush();
}

/** The tracker needs a call's name in its first piece, so the pieces at an index are joined until one has it. */
function* namedFirst(deltas: CallDelta[]): Iterable<CallDelta> {
  const named = new Set<number>();
  const nameless = new Map<number, CallDelta>();
  for (const delta of deltas) {
    const { index, function: call } = delta;
    if (typeof index !== "number" || named.has(index)) {
      yield delta;
      continue;
    }
    const before = nameless.get(index);
    const joined = {
      index,
      id: before?.id ?? delta.id,
      function: { name: call.name, arguments: (before?.function.arguments ?? "") + (call.arguments ?? "") },
      extra_content: before?.extra_content ?? delta.extra_content,
    };
    if (typeof call.name === "string") {
      named.add(index);
      nameless.delete(index);
      yield joined;
    } else {
      nameless.set(index, joined);
    }
  }
  yield* nameless.values();
}
