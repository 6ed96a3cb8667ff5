/** A project, and a throwaway HOME in which the real coding agents talk to a loopback server and to nothing else. */
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { processTable } from "../../../src/workspace/process-table.js";
import { ownerStamp } from "../../../src/workspace/stamp.js";
import { tempDir, writeFiles } from "../../support/files.js";
import { cleanEnv } from "../../support/project.js";
import { type Asked, type Move, startVendors } from "./vendors.js";

export const AGENTS = [
  { provider: "claude-code", model: "claude-code/opus-4-7", command: "claude", price: { input: 5, output: 25 } },
  { provider: "codex", model: "codex/gpt-5.5", command: "codex", price: { input: 5, output: 30 } },
  {
    provider: "gemini-cli",
    model: "gemini-cli/gemini-3.1-pro-preview",
    command: "gemini",
    price: { input: 2, output: 12 },
  },
];

export const KEY = "dummy-key-for-the-loopback-server";

/** Only `commands` are on PATH. */
export async function setUp(
  commands: string[],
  script: (asked: Asked) => Move | Promise<Move>,
  files: Record<string, string> = {},
) {
  const server = await startVendors(script);
  const base = cleanEnv();
  const bin = join(base.HOME, "bin");
  mkdirSync(bin);
  for (const name of commands) symlinkSync(join(import.meta.dirname, "node_modules/.bin", name), join(bin, name));
  symlinkSync(process.execPath, join(bin, "node"));
  writeFiles(base.HOME, {
    ".codex/config.toml": `
      model = "gpt-5.5"
      model_provider = "loopback"
      check_for_update_on_startup = false
      analytics.enabled = false
      feedback.enabled = false
      features = { plugins = false, apps = false, daemon_auto_start = false, unbounded_connection_retries = false }
      [model_providers.loopback]
      name = "loopback"
      base_url = "${server.origin}/v1"
      env_key = "OPENAI_API_KEY"
      wire_api = "responses"
      request_max_retries = 0
      stream_max_retries = 0`,
    ".gemini/settings.json": JSON.stringify({
      model: { name: "gemini-3.1-pro-preview" },
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    }),
  });
  const env = {
    ...base,
    PATH: `${bin}:/usr/bin:/bin`,
    ANTHROPIC_BASE_URL: server.origin,
    OPENAI_BASE_URL: `${server.origin}/v1`,
    GOOGLE_GEMINI_BASE_URL: server.origin,
    ANTHROPIC_API_KEY: KEY,
    OPENAI_API_KEY: KEY,
    GEMINI_API_KEY: KEY,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "0",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_ERROR_REPORTING: "1",
    DISABLE_TELEMETRY: "1",
  };
  return { ...server, cwd: tempDir(files), env };
}

export function commitAll(cwd: string, env: Record<string, string>): void {
  const git = (...args: string[]) => execFileSync("git", args, { cwd, env });
  git("init", "--quiet", "--initial-branch=main");
  git("add", ".");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "-m", "Begin");
}

/** Makes these moves in order, and the last one from then on. */
export function inOrder(...moves: (Move | ((asked: Asked) => Move | Promise<Move>))[]) {
  let next = 0;
  return (asked: Asked) => {
    const move = moves[Math.min(next++, moves.length - 1)];
    return typeof move === "function" ? move(asked) : move;
  };
}

/** Where the agent has been told that the project is. */
export function projectOf({ body }: Asked): string {
  return [...JSON.stringify(body).matchAll(/The project is (\/\S+)\. Keep/g)].at(-1)?.[1] ?? "";
}

export function processesOf(runId: string): number[] {
  const stamp = ownerStamp({ runId });
  return processTable().flatMap(({ pid, stamps }) => (stamps.some((each) => each.startsWith(stamp)) ? [pid] : []));
}
