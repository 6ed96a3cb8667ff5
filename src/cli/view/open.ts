import { linesView } from "./lines.js";
import type { View } from "./view.js";

export interface ViewOptions {
  /** Skip the plan's preview. */
  yes: boolean;
  /** Cancels the run, as Ctrl-C does. */
  cancel(): void;
}

export async function openView(_options: ViewOptions): Promise<View> {
  return linesView();
}
