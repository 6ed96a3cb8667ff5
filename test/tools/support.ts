import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { addContextTool } from "../../src/tools/add-context.js";
import { STANDARD_TOOLS } from "../../src/tools/standard.js";
import { ToolError } from "../../src/tools/tool.js";
import { tempDir, writeFiles } from "../support/files.js";

/** A project with a run in it, and the tools of the agent `me`. A refusal comes back as the model would see it. */
export function project(files = {}, outer = tempDir()) {
  const dir = join(outer, "project");
  const artifactRoot = join(dir, ".covey/runs/run-1/artifacts");
  mkdirSync(artifactRoot, { recursive: true });
  writeFiles(dir, { ".covey/.gitignore": "*\n", ".covey/runs/run-1/journal.jsonl": "needle\n", ...files });
  const env = { PATH: process.env.PATH, HOME: tempDir(), GIT_CONFIG_NOSYSTEM: "1" };
  const signal = new AbortController().signal;
  const context = { runId: outer, opId: "op", projectDir: dir, artifactRoot, folder: "me", env, signal };
  const call = async (name: string, input = {}) => {
    const tool = [...STANDARD_TOOLS, addContextTool].find((each) => each.name === name)!;
    try {
      return await tool.run(tool.input.parse(input), context);
    } catch (error) {
      if (error instanceof ToolError) return `error: ${error.message}`;
      throw error;
    }
  };
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: dir,
      env,
      encoding: "utf8",
      stdio: "pipe",
    });
  return { outer, dir, artifactRoot, context, call, git };
}
