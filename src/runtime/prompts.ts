/** What a user is asked while a run goes on. Each thing is asked once, and withdrawn when no reply is needed. */
import { openQuestions, type RunState } from "../engine/state.js";
import type { Message } from "./messages.js";
import type { User } from "./options.js";
import { summariseQuestion } from "./summaries.js";

export interface Prompt<Reply> {
  id: string;
  isNeeded(): boolean;
  put(signal: AbortSignal): Promise<Reply>;
  /** Not called once the prompt has been withdrawn. */
  send(reply: Reply): unknown;
}

export class Prompts {
  private readonly asked = new Set<string>();
  private readonly open = new Map<AbortController, () => boolean>();

  constructor(private readonly onError: (error: unknown) => void) {}

  ask<Reply>({ id, isNeeded, put, send }: Prompt<Reply>): void {
    if (this.asked.has(id)) return;
    const controller = new AbortController();
    const { signal } = controller;
    this.asked.add(id);
    this.open.set(controller, isNeeded);
    put(signal)
      .then((reply) => signal.aborted || send(reply))
      .catch((error: unknown) => signal.aborted || this.onError(error))
      .finally(() => this.open.delete(controller));
  }

  askQuestions(state: RunState, ask: NonNullable<User["ask"]>, send: (message: Message) => unknown): void {
    for (const question of openQuestions(state)) {
      const { id } = question;
      this.ask({
        id,
        isNeeded: () => question.answer === undefined,
        put: (signal) => ask(summariseQuestion(question), signal),
        send: (answer) => send({ kind: "answer", id, answer: answer?.trim() ? answer : undefined }),
      });
    }
  }

  /** Withdraws those that are no longer needed, or all. */
  withdraw(all = false): void {
    for (const [controller, isNeeded] of this.open) if (all || !isNeeded()) controller.abort();
  }
}
