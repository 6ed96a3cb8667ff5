/** The ways to ask. Text must be `plain`. Each resolves to undefined if the user backs out, or `signal` fires. */
export interface Prompter {
  choose<Value>(message: string, choices: Choice<Value>[], signal: AbortSignal): Promise<Value | undefined>;
  /** A typed line or a whole paste, trimmed. An empty one backs out. */
  write(message: string, signal: AbortSignal): Promise<string | undefined>;
  /** Enter alone says no. */
  agree(message: string, signal: AbortSignal): Promise<boolean | undefined>;
}

export interface Choice<Value> {
  label: string;
  value: Value;
}
