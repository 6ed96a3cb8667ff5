/** Gives a request the facts that go with its messages. A result may carry `facts` of its own, such as `failed`. */
export function withFacts({ role, planning, takenIds, owed = { files: [] }, shown = [], ...request }: any) {
  const { messages } = request;
  const parts = messages
    .slice(messages.findLastIndex((each) => each.role === "user") + 1)
    .flatMap((each) => each.content);
  const calls = parts.flatMap(({ type, toolName: tool, output, facts }, at) =>
    type === "tool-result"
      ? { tool, input: parts[at - 1].input, text: output.value, failed: false, hasMore: false, ...facts }
      : [],
  );
  return { ...request, facts: () => ({ role, planning, takenIds, owed, shown, calls }) };
}
