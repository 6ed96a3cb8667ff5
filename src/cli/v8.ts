/** V8's defaults suit a program with a few hot loops. A run has much code, which each op passes through once. */
import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { library, runsAgents } from "./commands/command.js";

/** A hook for every command. */
export async function tuneV8(_: Command, command: Command): Promise<void> {
  const runs = runsAgents(command);
  // First, as once a flag has changed, Node compiles its own modules anew.
  if (runs) await library();
  // Undici parses HTTP in WebAssembly. Optimising that takes more time and memory than it saves on a model's replies.
  setFlagsFromString("--no-wasm-dynamic-tiering --no-wasm-tier-up");
  if (!runs) return;
  // The heap is collected once it is half as large again as what is live, and not up to four times as large.
  setFlagsFromString("--heap-growing-percent=50");
  // Node 20 optimises code so soon that the compiler takes over a quarter of a run's CPU. Later ones lack this flag.
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=300000");
}
