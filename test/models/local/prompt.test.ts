import { expect, test } from "vitest";
import { chatTemplate, type Turn, turnsOf } from "../../../src/models/local/prompt.js";

const CHATML = "{% for m in messages %}<|{{ m.role }}|>{{ m.content | trim }}{{ eos_token }}{% endfor %}<|assistant|>";
const TURNS: Turn[] = [
  { role: "system", content: "Be brief." },
  { role: "user", content: "a </s> b" },
  { role: "user", content: "c" },
];

test("keeps what was said apart from the template's markup", () => {
  expect(chatTemplate(CHATML, { eos_token: "</s>" })(TURNS)).toEqual([
    { markup: true, text: "<|system|>" },
    { markup: false, text: "Be brief." },
    { markup: true, text: "</s><|user|>" },
    { markup: false, text: "a </s> b\n\nc" },
    { markup: true, text: "</s><|assistant|>" },
  ]);
});

test("gives the system prompt to the user where a template has no such role", () => {
  const strict = `{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}${CHATML}`;
  const pieces = chatTemplate(strict, { eos_token: "</s>" })(TURNS);
  expect(pieces.map(({ text }) => text).join("")).toBe("<|user|>Be brief.\n\na </s> b\n\nc</s><|assistant|>");
});

test("shows earlier calls as the model writes them", () => {
  const call = { toolCallId: "1", toolName: "t" };
  const messages: any = [
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { a: ["x,\n y", 2], b: {} } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: "done" } }] },
  ];
  expect(turnsOf({ system: "S", messages, tools: [] }).slice(1)).toEqual([
    {
      role: "assistant",
      content: '<tool_call>[{"name": "t", "arguments": {"a": ["x,\\n y", 2], "b": {}}}]</tool_call>',
    },
    { role: "user", content: "Result of t:\ndone" },
  ]);
});
