#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { failureOf, hasCode, messageOf, VERSION } from "../front-end/helpers.js";
import { announceFailure } from "../front-end/launch.js";
import { CoveyError } from "../index.js";
import { HandedOver, handOver } from "./background/hand-over.js";
import { viewer } from "./background/viewer.js";
import { addCommands } from "./commands/all.js";
import { BAD_INPUT } from "./commands/plans.js";
import { complain, deliverJson, plain } from "./output.js";
import { startTelemetry } from "./telemetry.js";
import { tuneV8 } from "./v8.js";

const WHICH = `
Which one?
  flow    for anything that is not trivial: covey plans the agents, and a critic can send work back
  agent   for one small task or question
  fanout  for one goal that falls into independent parts
  swarm   for a list of goals, or one goal for each of many files
  run     for a plan that you have written or saved

Examples:
  covey flow "Review src/ and report the real defects"
  covey flow "Fix them" --run last --access edit --check "npm test"
  covey diff last
  covey commit last

A RUN is an id, a unique prefix of one, or "last". A goal of "-" is read from standard input.`;

// A reader that has gone, as in `covey runs | head`, or a terminal that has closed, must not stop a run from being saved.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (hasCode(error, "EPIPE", "EIO")) return;
    process.exitCode = 1;
    if (stream === process.stdout) complain(`Cannot write to standard output: ${error.message}`);
  });
}

const isKnown = (error: unknown) => error instanceof CoveyError || (error instanceof Error && "syscall" in error);

let wantsJson = false;

const program = new Command("covey")
  .description(
    "Give it a goal: covey plans a graph of agents, runs it within your budget, and returns one deliverable.",
  )
  .version(VERSION)
  .addHelpText("after", WHICH)
  .configureOutput({ outputError: (text, write) => write(plain(text)) })
  .showHelpAfterError("See --help.")
  .hook("preAction", (_, command) => {
    wantsJson = command.opts().json === true && command.name() !== "mcp";
  })
  .hook("preAction", handOver)
  .hook("preAction", tuneV8)
  .hook("preAction", startTelemetry)
  .exitOverride();
addCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    if (!(error instanceof HandedOver)) process.exitCode = error.exitCode === 0 ? 0 : BAD_INPUT;
  } else if (viewer) {
    viewer.send({
      type: "failure",
      message: messageOf(error),
      code: isKnown(error) ? failureOf(error).code : undefined,
    });
  } else {
    const known = isKnown(error);
    complain(
      known ? messageOf(error) : `${messageOf(error)}\nThis is a fault in covey. Any run is saved: see covey runs.`,
    );
    const { code } = failureOf(error);
    announceFailure(code);
    if (wantsJson) deliverJson({ error: { code, message: messageOf(error) } });
    process.exitCode = known ? BAD_INPUT : 1;
  }
}
