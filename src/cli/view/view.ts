import type { RunEvent, User } from "../../index.js";

/** Shows a run on standard error while it goes on. */
export interface View {
  /** Absent where no one can be asked. */
  user?: User;
  show(event: RunEvent): void;
  close(): void;
}
