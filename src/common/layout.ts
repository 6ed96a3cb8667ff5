import { join } from "node:path";

/** Holds a folder for each of the project's runs, named by its id. */
export function runsDir(projectDir: string): string {
  return join(projectDir, ".covey", "runs");
}
