import type { Command } from "commander";

/** Adds a command, whose help ends with examples. */
export function addCommand(program: Command, usage: string, description: string, examples: string[]): Command {
  const lines = examples.map((example) => `  covey ${example}`).join("\n");
  return program.command(usage).description(description).addHelpText("after", `\nExamples:\n${lines}`);
}

/** Whether it starts a run, or goes on with one. */
export function runsAgents(command: Command): boolean {
  return command.name() === "attach" || command.options.some(({ long }) => long === "--detach");
}

/** The library, loaded only once a command needs it, so that help and usage errors are instant. */
export function library() {
  return import("../library.js");
}
