// An MCP server written without the SDK, which would not let a tool stray from its own output schema.
import { createInterface } from "node:readline";

const inputSchema = { type: "object" };
const outputSchema = { type: "object", properties: { id: { type: "string" } }, required: ["id"] };
const replies = {
  send: { result: { content: [{ type: "text", text: "Sent." }], structuredContent: { id: 5 } } },
  crash: { error: { code: -32603, message: "lost the database" } },
  picky: { error: { code: -32602, message: "no such field" } },
};
const tools = Object.keys(replies).map((name) => ({ name, inputSchema, outputSchema }));
const greeting = { capabilities: { tools: {} }, serverInfo: { name: "careless", version: "1" } };

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const send = (reply) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...reply })}\n`);
  if (method === "initialize") send({ result: { ...greeting, protocolVersion: params.protocolVersion } });
  if (method === "tools/list") send({ result: { tools } });
  if (method === "tools/call") send(replies[params.name]);
}
