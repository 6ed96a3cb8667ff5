/**
 * Gemini CLI, over ACP. It reaches MCP servers only from a folder that it trusts, and runs the hooks and servers that
 * such a folder names. So it works from a desk that covey sets up, with the project as a further directory.
 */
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Env, homeDir } from "../../common/env.js";
import { type Driver, type Launch, SERVER_NAME } from "./driver.js";

const KEYS = ["GEMINI_API_KEY", "GOOGLE_API_KEY"];
/** These would spend where covey cannot see it, or wait for a person. */
const UNWANTED = ["invoke_agent", "activate_skill", "enter_plan_mode", "exit_plan_mode", "update_topic"];
const FULL_TOOLS = [
  "run_shell_command",
  "web_fetch",
  "google_web_search",
  "list_background_processes",
  "read_background_output",
];

/** Thinking budgets in tokens, for the models before Gemini 3, which take no level. */
const BUDGETS = { low: 1024, medium: 8192, high: 24_576, xhigh: 24_576, max: 24_576 };

export const geminiCli: Driver = {
  keys: KEYS,
  vendor: "google",
  login: "Run gemini and sign in, or set GEMINI_API_KEY.",
  forgetful: true,
  // It drops any tool with the name of one of its own that is switched off.
  renames: { ask_user: "covey_ask_user" },
  async loggedIn(_start, env) {
    const settings = join(userFolder(env), "settings.json");
    const chosen = existsSync(settings) && /"selectedType"\s*:\s*"/.test(readFileSync(settings, "utf8"));
    return chosen || Boolean(env.GEMINI_API_KEY);
  },
  async open(launch, listener) {
    const { model, projectDir, desk } = launch;
    const policy = prepareDesk(launch);
    const args = ["--acp", "--approval-mode=default", `--admin-policy=${policy}`, "--extensions=none"];
    const program = launch.start(
      [...args, `--allowed-mcp-server-names=${SERVER_NAME}`, ...(model ? [`--model=${model}`] : [])],
      {
        cwd: desk,
        env: { GEMINI_CLI_TRUST_WORKSPACE: "true", GEMINI_CLI_NO_RELAUNCH: "true", NO_BROWSER: "true" },
      },
    );
    const where = `Your working directory is not the project. Give tools absolute paths, and ${projectDir} as dir_path.`;
    const { openSession } = await import("./acp.js");
    return openSession(program, desk, { ...launch, instructions: `${launch.instructions}\n${where}` }, listener, true);
  },
};

function userFolder(env: Env): string {
  return join(env.GEMINI_CLI_HOME || homeDir(env), ".gemini");
}

/** Returns the path of the policy, which has every call put to covey, whatever the user's own rules allow. */
function prepareDesk(launch: Launch): string {
  const folder = join(launch.desk, ".gemini");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "settings.json"), JSON.stringify(settingsFor(launch)));

  // It loads the first .env on the way up from the desk, which must not be the project's.
  const [own, users] = [join(folder, ".env"), join(userFolder(launch.env), ".env")];
  rmSync(own, { force: true });
  if (existsSync(users)) symlinkSync(users, own);
  else writeFileSync(own, "");

  const rule = (decision: string, priority: number, tools: string[]) =>
    `[[rule]]\ntoolName = ${JSON.stringify(tools)}\ndecision = "${decision}"\npriority = ${priority}\n`;
  const rules = [
    rule("ask_user", 900, ["*"]),
    rule("deny", 901, [...UNWANTED, ...(launch.grants.run ? [] : FULL_TOOLS)]),
  ];
  const policy = join(folder, "covey.toml");
  writeFileSync(policy, rules.join("\n"));
  return policy;
}

function settingsFor({ model, effort, projectDir, artifactRoot }: Launch): object {
  const thinking = (model: string, thinkingConfig: object) => ({
    match: { model },
    modelConfig: { generateContentConfig: { thinkingConfig } },
  });
  const level = { thinkingLevel: effort === "low" || effort === "medium" ? effort.toUpperCase() : "HIGH" };
  const overrides = effort && [
    model?.startsWith("gemini-2")
      ? thinking(model, { thinkingBudget: BUDGETS[effort] })
      : thinking(model ?? "chat-base-3", level),
  ];
  return {
    context: { includeDirectories: [projectDir, artifactRoot] },
    modelConfigs: { customOverrides: overrides },
    security: { environmentVariableRedaction: { enabled: true, blocked: KEYS, allowed: ["COVEY_OWNERS"] } },
  };
}
