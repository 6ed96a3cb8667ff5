import { mkdir } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { cacheDir, type Env } from "../../common/env.js";
import { CoveyError } from "../../common/errors.js";
import { redactKeys, withoutKeys } from "../../common/secrets.js";
import { buildAtomically } from "./atomic.js";
import type { LlamaCpp } from "./llama-cpp.js";

const VERSION = "3.21.1";

export const PLATFORM = `${process.platform}-${process.arch}`;

/** The package with llama.cpp built for this platform, without the far larger CUDA and Vulkan builds. */
export const BINARY = {
  "linux-x64": "linux-x64",
  "linux-arm64": "linux-arm64",
  "linux-arm": "linux-armv7l",
  "linux-riscv64": "linux-riscv64",
  "darwin-arm64": "mac-arm64-metal",
  "darwin-x64": "mac-x64",
  "win32-x64": "win-x64",
  "win32-arm64": "win-arm64",
}[PLATFORM];

/** Exists only once the runtime is wholly installed. */
export function runtimeDir(env: Env): string {
  return join(cacheDir(env), "runtime", `node-llama-cpp-${VERSION}-${PLATFORM}`);
}

export async function installRuntime(env: Env, signal: AbortSignal | undefined): Promise<void> {
  const { execa } = await import("execa");
  const packages = [`node-llama-cpp@${VERSION}`, `@node-llama-cpp/${BINARY}@${VERSION}`];
  const flags = ["--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  await buildAtomically(runtimeDir(env), async (draft) => {
    await mkdir(draft);
    const npm = await execa("npm", ["install", "--prefix", draft, ...flags, ...packages], {
      cwd: draft,
      env: withoutKeys(env),
      extendEnv: false,
      stdin: "ignore",
      cancelSignal: signal,
      reject: false,
    });
    signal?.throwIfAborted();
    if (!npm.failed) return;
    const cause = npm.code === "ENOENT" ? "npm is not on PATH." : npm.stderr.trim() || npm.shortMessage;
    throw new CoveyError(redactKeys(`Could not install node-llama-cpp: ${cause}`, env));
  });
}

export function importRuntime(env: Env): Promise<LlamaCpp> {
  const entry = createRequire(join(runtimeDir(env), "package.json")).resolve("node-llama-cpp");
  return import(pathToFileURL(entry).href);
}
