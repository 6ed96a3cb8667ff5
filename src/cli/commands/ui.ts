import { fileURLToPath } from "node:url";
import { type Command, InvalidArgumentError } from "commander";
import { cwdFlag, type ProjectFlags } from "../flags.js";
import { deliver, tell } from "../output.js";
import { addCommand } from "./command.js";

function parsePort(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a port from 0 to 65535.");
}

export function addUiCommand(program: Command): void {
  const ui = addCommand(program, "ui", "serve the dashboard on this machine, and print its URL", [
    "ui",
    "ui --port 4700 --cwd ../shop",
  ]);
  cwdFlag(ui)
    .option("--port <n>", "the port to listen on (default: a free one)", parsePort)
    .action(async ({ cwd = ".", port = 0 }: ProjectFlags & { port?: number }) => {
      const { startDashboard } = await import("../../ui/server.js");
      // The build puts the page beside the bundle.
      const pageDir = fileURLToPath(new URL("page", import.meta.url));
      const { url, close } = await startDashboard({ cwd, env: process.env, port, pageDir });
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, close);
      deliver(url);
      tell("Open that URL in a browser. Ctrl-C stops the dashboard, and no run.");
    });
}
