/** Starts the model server in a process of its own. It ends when this one does. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

export async function startServer() {
  const child = fork(join(import.meta.dirname, "main.js"), { execArgv: [] });
  const [{ origin }] = await once(child, "message");
  child.on("exit", (code) => code && process.exit(1));
  const ask = async (message) => {
    child.send(message);
    return (await once(child, "message"))[0];
  };
  return {
    origin,
    /** Serves `script` (see `Scene`) while `work` runs. Gives its result, and what the server saw. */
    async during(script, work) {
      await ask({ script });
      const result = await work();
      return { result, log: await ask({}) };
    },
    stop: () => child.disconnect(),
  };
}
