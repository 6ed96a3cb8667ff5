/** Replies in each API's format. A streamed reply is an array of events, with a word in each. */

const wordsOf = (text) => text.split(/(?= )/);
export const tokensIn = (text) => Math.ceil(text.length / 4);

export function chatReply({ model, stream }, { call, text = "", read }) {
  const [prompt_tokens, completion_tokens] = [Math.ceil(call.bytes / 4), tokensIn(text)];
  const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
  const head = { id: `chatcmpl-${call.op}`, created: 1, model };
  const finish_reason = read ? "tool_calls" : "stop";
  const toolCall = { name: "read_file", arguments: JSON.stringify({ path: read }) };
  const tool_calls = read && [{ index: 0, id: "call_0", type: "function", function: toolCall }];
  if (!stream) {
    const message = { role: "assistant", content: text, tool_calls };
    return { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage };
  }
  const chunk = (more) => ({ ...head, object: "chat.completion.chunk", ...more });
  const delta = (delta, finish_reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason }] });
  return [
    delta({ role: "assistant", content: "", tool_calls }),
    ...wordsOf(text).map((content) => delta({ content })),
    delta({}, finish_reason),
    chunk({ choices: [], usage }),
    "[DONE]",
  ];
}

export function anthropicReply({ model }, { call, text }) {
  const { input, read, written } = call.tokens;
  const usage = {
    input_tokens: input - read - written,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
  };
  return [
    { type: "message_start", message: { id: `msg_${call.op}`, role: "assistant", model, usage } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...wordsOf(text).map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: tokensIn(text) } },
    { type: "message_stop" },
  ];
}

export function openaiReply({ model }, { call, text }) {
  const { input, read, written } = call.tokens;
  const item = { type: "message", id: `msg_${call.op}` };
  const usage = {
    input_tokens: input,
    input_tokens_details: { cached_tokens: read, cache_write_tokens: written },
    output_tokens: tokensIn(text),
  };
  return [
    { type: "response.created", response: { id: `resp_${call.op}`, created_at: 1, model } },
    { type: "response.output_item.added", output_index: 0, item },
    ...wordsOf(text).map((delta) => ({ type: "response.output_text.delta", item_id: item.id, delta })),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: { usage } },
  ];
}
