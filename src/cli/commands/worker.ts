import type { Command } from "commander";
import type { WorkerOptions } from "../../index.js";
import { cwdFlag, MCP_CONFIG, settingFlags, typedPath } from "../flags.js";
import { tell, warn } from "../output.js";
import { addCommand, library } from "./command.js";

const HELP: Record<string, string> = {
  model: "provider/model, for runs that name none (default: the first found)",
  access: "the most that a run gets here: read, edit, or full, which checks need too (default: read)",
  concurrency: "slots: ops at work here at once (default: 8)",
};

export function addWorkerCommand(program: Command): void {
  const worker = addCommand(program, "worker", "add this machine, with its keys and agents, to a Temporal cluster", [
    "worker --temporal localhost:7233",
    "worker --temporal localhost:7233 --access full --concurrency 16",
  ])
    .option("--temporal <address>", "the cluster, as HOST:PORT")
    .option("--storage <place>", "where this machine reaches the runs' storage (default: where each run says)");
  for (const option of settingFlags(worker, Object.keys(HELP)).options) {
    option.description = HELP[option.attributeName()] ?? option.description;
  }
  cwdFlag(worker.option(...MCP_CONFIG).option("--yes", "agree to downloads")).action(
    async ({ yes, ...flags }: WorkerOptions & { yes?: boolean }) => {
      const controller = new AbortController();
      const stop = () => {
        if (controller.signal.aborted) process.exit(130);
        tell("Stopping once the steps in flight have finished. Signal again to stop now.");
        controller.abort();
      };
      for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, stop);
      const { runWorker } = await library();
      await runWorker({
        ...flags,
        mcpConfig: flags.mcpConfig && typedPath(flags.mcpConfig, flags),
        storage: flags.storage && typedPath(flags.storage, flags),
        download: yes,
        signal: controller.signal,
        log: (level, message) => (level === "warning" ? warn : tell)(message),
      });
    },
  );
}
