import type { Command } from "commander";
import { announceStart } from "../../common/launch.js";
import { attend } from "../attend.js";
import type { RunFlags } from "../flags.js";

/** Adds a command, whose help ends with examples. */
export function addCommand(program: Command, usage: string, description: string, examples: string[]): Command {
  const lines = examples.map((example) => `  covey ${example}`).join("\n");
  return program.command(usage).description(description).addHelpText("after", `\nExamples:\n${lines}`);
}

/** The library, loaded only once a command needs it, so that help and usage errors are instant. */
export function library() {
  return import("../../index.js");
}

/** `attend`, which also tells a parent that launched this process once the run has started. */
export function attendRun(flags: RunFlags, start: Parameters<typeof attend>[1]): Promise<void> {
  return attend(flags, (session) => {
    const run = start(session);
    void (async () => {
      for await (const event of run.events) if (event.type === "started") return announceStart(event.run_id);
    })();
    return run;
  });
}
