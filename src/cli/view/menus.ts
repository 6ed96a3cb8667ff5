/** Prompts for a terminal that can redraw: arrow keys choose, Esc backs out, and Ctrl-C cancels the run. */
import type { Key } from "node:readline";
import { type CommonOptions, confirm, select, text } from "@clack/prompts";
import { keepingPastes } from "./paste.js";
import type { Prompter } from "./prompter.js";
import type { ViewOptions } from "./view.js";

export function menus({ cancel, hangUp }: ViewOptions): Prompter {
  const { stdin, stderr } = process;

  async function prompt<T>(signal: AbortSignal, open: (options: CommonOptions) => Promise<T | symbol>) {
    if (signal.aborted || !stdin.readable) return undefined;
    // Clack closes a prompt whenever its signal fires, even long after it ended, so each gets a signal of its own.
    const own = new AbortController();
    const end = () => own.abort();
    // Clack takes Ctrl-C for Esc. It would wait for ever after Ctrl-D or Ctrl-Z, at which readline pauses the input.
    const onKey = (_: string, { ctrl, name }: Key) => {
      if (ctrl && name === "c") cancel();
      if (ctrl && name === "d" && stdin.isPaused()) end();
    };
    const onContinue = () => setImmediate(() => stdin.resume());
    const reply = open({ output: stderr, signal: own.signal });
    // Readline would throw on failing to restore a terminal that has gone, before the run was saved.
    stdin.removeAllListeners("error").on("error", hangUp);
    signal.addEventListener("abort", end);
    // In raw mode the input ends only when the terminal has gone, and SIGHUP may never be passed on.
    stdin.on("keypress", onKey).on("end", hangUp);
    process.on("SIGCONT", onContinue).on("exit", end);
    try {
      const value = await reply;
      return typeof value === "symbol" ? undefined : value;
    } finally {
      signal.removeEventListener("abort", end);
      stdin.off("keypress", onKey).off("end", hangUp);
      process.off("SIGCONT", onContinue).off("exit", end);
    }
  }

  return {
    async choose(message, choices, signal) {
      const options = choices.map(({ label }, value) => ({ label, value }));
      const index = await prompt<number>(signal, (common) => select({ ...common, message, options }));
      return index === undefined ? undefined : choices[index]?.value;
    },
    async write(message, signal) {
      const reply = await keepingPastes(() => prompt<string>(signal, (common) => text({ ...common, message })));
      return reply?.trim() || undefined;
    },
    agree: (message, signal) =>
      prompt<boolean>(signal, (common) => confirm({ ...common, message, initialValue: false })),
  };
}
