/** `covey mcp`: swarms and flows as tools, for any MCP client. */

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { VERSION } from "../front-end/helpers.js";
import { listRoles, type RunOptions } from "../index.js";
import { Limits } from "./limits.js";
import { addRunTools } from "./run-tools.js";
import { addStartTools } from "./start-tools.js";

/** Resolves once it listens, to what is amiss in the user's files. The process ends when the client closes standard input. */
export async function serve(flags: RunOptions, allowedModels: string[]): Promise<string[]> {
  const [limits, { roles, warnings }] = await Promise.all([Limits.of(flags, allowedModels), listRoles(flags)]);
  const names = roles.map(({ name }) => name);
  serveStdio(() => {
    const instructions =
      "covey runs other agents on this project. Use swarm_spawn for independent subtasks, and flow_start for work " +
      `with several dependent steps. Its agents have ${limits.settings.access} access, which you cannot change.`;
    const server = new McpServer({ name: "covey", version: VERSION }, { instructions });
    addStartTools(server, limits, names);
    addRunTools(server, limits);
    return server;
  });
  return warnings;
}
