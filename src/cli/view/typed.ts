/** Prompts for a terminal that cannot redraw, such as TERM=dumb: every reply is a typed line. */
import { createInterface } from "node:readline";
import { tell } from "../output.js";
import { takeTypeAhead } from "./paste.js";
import type { Prompter } from "./prompter.js";

async function readLine(message: string, signal: AbortSignal): Promise<string | undefined> {
  if (signal.aborted || !process.stdin.readable) return undefined;
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false, signal });
  const line = await new Promise<string | undefined>((resolve) => {
    lines.once("close", () => resolve(undefined)).question(`${message} `, resolve);
  });
  lines.close();
  if (line === undefined) tell("");
  return line?.trim();
}

export const typed: Prompter = {
  async choose(message, choices, signal) {
    tell([message, ...choices.map(({ label }, index) => `  ${index + 1}. ${label}`)].join("\n"));
    for (;;) {
      const line = await readLine(`Type a number from 1 to ${choices.length}:`, signal);
      if (line === undefined) return undefined;
      const choice = choices[Number(line) - 1];
      if (choice) return choice.value;
    }
  },
  async write(message, signal) {
    const line = await readLine(`${message}:`, signal);
    // The rest of a paste is waiting behind its first line.
    return line === undefined ? undefined : `${line}\n${await takeTypeAhead()}`.trim() || undefined;
  },
  agree: async (message, signal) => /^y(es)?$/i.test((await readLine(`${message} [y/N]`, signal)) ?? ""),
};
