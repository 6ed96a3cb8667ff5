/** Which coding agents are installed and logged in. No model is called. */
import type { Env } from "../../common/env.js";
import { CoveyError } from "../../common/errors.js";
import type { ProviderStatus } from "../../models/detect.js";
import { KNOWN_AGENTS, openCodingAgent, probe } from "./agent.js";
import { findProgram } from "./program.js";

/** In the order that they are preferred. */
export function surveyCodingAgents(env: Env): Promise<ProviderStatus[]> {
  return Promise.all(
    KNOWN_AGENTS.map(async ({ provider, command, npm }) => {
      const unusable = (detail: string) => ({ provider, usable: false, detail });
      if (!findProgram(command, env))
        return unusable(`${command} is not on PATH. Install it with: npm install -g ${npm}`);
      try {
        const agent = await openCodingAgent(provider, env, { acp: {}, models: {} });
        if (await probe(agent, env, agent.driver.loggedIn)) {
          return { provider, usable: true, spec: provider, detail: `${command} is on PATH and logged in` };
        }
        return unusable(`${command} is not logged in. ${agent.driver.login}`);
      } catch (error) {
        if (!(error instanceof CoveyError)) throw error;
        return unusable(error.message);
      }
    }),
  );
}
