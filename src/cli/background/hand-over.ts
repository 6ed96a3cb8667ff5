/** Which commands do their work in a background process. */
import { type Command, CommanderError } from "commander";
import { runsAgents } from "../commands/command.js";
import type { RunFlags } from "../flags.js";
import { watch } from "../follow.js";
import { viewer } from "./viewer.js";

/** Thrown to keep commander from running an action that the background process has run. */
export class HandedOver extends CommanderError {
  constructor() {
    super(0, "covey.handedOver", "");
  }
}

/** A hook for every command. With no terminal to lose and no `--detach`, a run stays in the process that was started. */
export async function handOver(_: Command, command: Command): Promise<void> {
  const flags = command.opts<RunFlags>();
  const attaching = command.name() === "attach";
  if (viewer || !runsAgents(command) || !(flags.detach || process.stderr.isTTY)) return;
  const background = new (await import("./process.js")).BackgroundCommand(flags);
  try {
    if (await background.ready()) await watch(flags, (control) => background.follow(control), { attaching });
  } finally {
    background.flush();
  }
  throw new HandedOver();
}
