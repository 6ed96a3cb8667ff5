/** The option `detach`: makes the same call in a background process, as `--detach` does for a command. */
import { join } from "node:path";
import { CoveyError, hasCode } from "../../common/errors.js";
import { PACKAGE_DIR } from "../../common/package.js";
import type { RunOptions } from "../../runtime/options.js";
import { type Run, watchable } from "../../runtime/progress.js";
import { showRun } from "../runs.js";
import { BackgroundProcess } from "./background.js";
import type { RunFunction } from "./options.js";

/** Calls `name(...subject, options)` there. Resolves to the run as it stands once it is under way. */
export function detached<Value>(name: RunFunction, subject: unknown[], given: RunOptions): Run<Value> {
  return watchable(async (progress) => {
    const { detach, env = process.env, ...options } = given;
    if (detach !== true) throw new CoveyError('The option "detach" is true or false.');
    for (const [key, value] of Object.entries(options)) requireData(value, `the option "${key}"`);
    requireData(subject, "an object in its plan");
    const call = JSON.stringify({ name, args: [...subject, options] });

    const args = [join(PACKAGE_DIR, "dist/cli/main.js"), "detached-call"];
    const background = new BackgroundProcess(args, env, ["pipe", "ignore", "ignore", "ipc"]);
    const { child } = background;
    // If it ends before it has read the call, its end is what is reported.
    child.stdin?.on("error", (error) => hasCode(error, "EPIPE") || child.emit("error", error)).end(call);
    try {
      for (let message = await background.next(); message; message = await background.next()) {
        if (message.type === "ready") background.send({ type: "start", prompts: [] });
        if (message.type === "event") progress.emit(message.event);
        if (message.type === "result") return message.result;
        if (message.type === "detached") break;
      }
    } finally {
      background.leave();
    }
    if (!background.runId) throw new CoveyError(background.endedEarly(), { code: "internal" });
    return showRun(background.runId, { cwd: options.cwd, env, temporal: options.temporal });
  }) as Run<Value>;
}

/** JSON would silently drop a callback, and turn a cap of Infinity or NaN into none. */
function requireData(value: unknown, what: string): void {
  if (value === undefined || value === null || ["string", "boolean"].includes(typeof value) || Number.isFinite(value))
    return;
  if (!Array.isArray(value) && ![Object.prototype, null].includes(Object.getPrototypeOf(value))) {
    throw new CoveyError(
      `A detached run is in another process, which takes only JSON, and so not ${what} as it is given. ` +
        "Name models by spec, and use attachRun and cancelRun in place of user and signal. Or leave out detach.",
    );
  }
  for (const each of Object.values(value)) requireData(each, what);
}
