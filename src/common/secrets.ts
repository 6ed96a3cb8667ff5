import type { Env } from "./env.js";

/** Variables that hold the credentials of a model provider, or of Temporal. */
const KEY_VARIABLES = [
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "CLAUDE_CODE_OAUTH_TOKEN",
  "CODEX_API_KEY",
  "COVEY_API_KEY",
  "GEMINI_API_KEY",
  "GOOGLE_API_KEY",
  "GOOGLE_GENERATIVE_AI_API_KEY",
  "HF_TOKEN",
  "OLLAMA_API_KEY",
  "OPENAI_API_KEY",
  "OPENROUTER_API_KEY",
  "TEMPORAL_API_KEY",
  "TEMPORAL_TLS_CLIENT_KEY_DATA",
];

/** What people set for a server that takes no key. Hiding it would garble ordinary text. */
const PLACEHOLDER =
  /^(.{0,7}|lm-?studio|not[-_]?needed|(sk-)?no[-_]?key([-_]required)?|placeholder|anything|whatever)$/i;

export function withoutKeys(env: Env): Env {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !KEY_VARIABLES.includes(name)));
}

/** `text` with each key's value replaced by its variable's name. */
export function redactKeys(text: string, env: Env): string {
  return KEY_VARIABLES.reduce((clean, name) => {
    const key = env[name]?.trim();
    return key && !PLACEHOLDER.test(key) ? clean.replaceAll(key, `[${name}]`) : clean;
  }, text);
}
