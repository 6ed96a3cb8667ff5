import type { Env } from "../common/env.js";
import type { Settings } from "../engine/settings.js";
import type { Model } from "../models/model.js";
import type { OpenQuestion } from "./result.js";

export interface ProjectOptions {
  /** The project. Defaults to the process's folder. */
  cwd?: string;
  /** Where keys, `COVEY_*` settings and HOME are read from. Defaults to the process's environment. */
  env?: Env;
}

/** A setting that is left out comes from the environment, then the config files. Times are seconds. */
export interface RunOptions extends ProjectOptions, Partial<Omit<Settings, "model">> {
  /** A spec such as `anthropic/claude-sonnet-4-5`, or a scripted model. */
  model?: string | Model;
  /** Cancels the run. It can be resumed. */
  signal?: AbortSignal;
  /** Without one, a question stops its branch, and nothing that needs consent is granted. */
  user?: User;
  /** Agrees to the download of a local model. */
  download?: boolean;
}

export interface StartOptions extends RunOptions {
  /** Files and folders to copy into `_context/`. */
  contextPaths?: string[];
  /** Copies the working tree's diff there too, against `base` or else the merge base with the default branch. */
  diff?: boolean;
  base?: string;
}

/** Someone who can be asked while the run goes on. They are asked one thing at a time. */
export interface User {
  /** Resolves to undefined to leave the question open. `signal` fires when an answer is no longer needed. */
  ask?(question: OpenQuestion, signal: AbortSignal): Promise<string | undefined>;
  /** Resolves to whether they agree to a download, to more access, or to commands that a planner wrote. */
  confirm?(message: string, signal: AbortSignal): Promise<boolean>;
}
