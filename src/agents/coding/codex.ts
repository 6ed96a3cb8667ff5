/** Starts `codex app-server`, and opens a thread there that keeps to the op's access. */

import { dirname } from "node:path";
import type { Env } from "../../common/env.js";
import { messageOf } from "../../common/errors.js";
import { type Adapter, type Launch, SERVER_NAME } from "./adapter.js";
import { CodexConversation } from "./codex-conversation.js";
import { Configured, Opened } from "./codex-messages.js";
import { Rpc } from "./codex-rpc.js";
import { Fault } from "./fault.js";
import { READERS } from "./permit.js";

const KEYS = ["CODEX_API_KEY", "OPENAI_API_KEY"];
const DAY_S = 86_400;

/** These would spend or act where covey cannot see it. */
const UNWANTED = ["multi_agent", "goals", "apps", "plugins", "browser_use", "computer_use", "image_generation"];

const PATCHES = "Whatever your sandbox mode, apply_patch in the project is approved at once.";

export const codex: Adapter = {
  keys: KEYS,
  vendor: "openai",
  login: "Run: codex login",
  // It reads only through its shell.
  borrows: ({ run }) => (run ? [] : READERS),
  async loggedIn(start, env) {
    const key = keyIn(env);
    return (await new Rpc(start(["app-server"])).greet()) ?? (key ? { key } : undefined);
  },
  async open(launch, listener) {
    const { rpc, setup } = await connect(launch);
    const { resume: threadId } = launch;
    const thread = threadFor(launch, setup);
    const opened = threadId
      ? rpc.request("thread/resume", { ...thread, threadId, excludeTurns: true }).catch((error: unknown) => {
          throw /no rollout found/.test(messageOf(error)) ? new Fault("lost", messageOf(error)) : error;
        })
      : rpc.request("thread/start", thread);
    const { thread: made, model } = Opened.parse(await opened);
    return new CodexConversation(made.id, model, rpc, launch, listener, serverName(setup));
  },
};

function keyIn(env: Env): string | undefined {
  return KEYS.find((name) => env[name]);
}

/** How the user has set Codex up. */
interface Setup {
  /** The variable to take a key from, for a Codex that has no login of its own. */
  key: string | undefined;
  /** The variable that its model provider names. */
  providerKey: string | undefined;
  mcpServers: string[];
}

/** Only Codex can say which key its provider needs. If that is one that it was not given, it is started again. */
async function connect(launch: Launch): Promise<{ rpc: Rpc; setup: Setup }> {
  let rpc = new Rpc(launch.start(["app-server"], { cwd: "/" }));
  const key = (await rpc.greet()) ? undefined : (keyIn(launch.env) ?? null);
  if (key === null) throw new Fault("login", "it has no account and no key");
  const { config } = Configured.parse(await rpc.request("config/read", {}));
  const providerKey = config.model_providers?.[config.model_provider ?? ""]?.env_key ?? undefined;
  if (providerKey && launch.env[providerKey] !== launch.variable(providerKey)) {
    await rpc.program.end();
    rpc = new Rpc(launch.start(["app-server"], { cwd: "/", env: { [providerKey]: launch.variable(providerKey) } }));
    await rpc.greet();
  }
  return { rpc, setup: { key, providerKey, mcpServers: Object.keys(config.mcp_servers ?? {}) } };
}

/** Codex would merge the run's server with one of the same name, as `codex mcp add covey` makes. */
function serverName({ mcpServers }: Setup): string {
  return mcpServers.includes(SERVER_NAME) ? `${SERVER_NAME}_run` : SERVER_NAME;
}

function threadFor({ model, projectDir, instructions, noRules, grants, server, env }: Launch, setup: Setup) {
  const { key, providerKey, mcpServers } = setup;
  // Covey is not asked about calls to the user's own servers, and cannot tell what they do.
  const barred = (grants.run ? [] : mcpServers).map((name) => [name, { enabled: false }]);
  const told = instructions.replace(`MCP server "${SERVER_NAME}"`, `MCP server "${serverName(setup)}"`);
  const untrusted: Record<string, object> = {};
  for (let dir = projectDir; !(dir in untrusted); dir = dirname(dir)) untrusted[dir] = { trust_level: "untrusted" };
  const off = [...UNWANTED, "shell_snapshot", ...(grants.run ? [] : ["shell_tool", "view_image"])];
  const base_url = env.OPENAI_BASE_URL || "https://api.openai.com/v1";
  return {
    model,
    modelProvider: key && SERVER_NAME,
    cwd: projectDir,
    developerInstructions: grants.edit ? `${told}\n${PATCHES}` : told,
    // Every patch is put to covey, so the access levels hold where Codex's own sandbox cannot run.
    approvalPolicy: "untrusted",
    approvalsReviewer: "user",
    sandbox: grants.run ? "danger-full-access" : "read-only",
    config: {
      projects: untrusted,
      "agents.enabled": false,
      ...(noRules && { project_doc_max_bytes: 0, "skills.include_instructions": false }),
      "shell_environment_policy.exclude": providerKey ? [...KEYS, providerKey] : KEYS,
      ...Object.fromEntries(off.map((feature) => [`features.${feature}`, false])),
      ...(grants.run ? {} : { web_search: "disabled" }),
      [`model_providers.${SERVER_NAME}`]: key && { name: "OpenAI API", base_url, env_key: key, wire_api: "responses" },
      mcp_servers: {
        ...Object.fromEntries(barred),
        [serverName(setup)]: server && {
          url: server.url,
          http_headers: { Authorization: `Bearer ${server.token}` },
          required: true,
          omit_tools_from: ["deferred"],
          default_tools_approval_mode: "approve",
          tool_timeout_sec: DAY_S,
        },
      },
    },
  };
}
