// Loaded into every measured process. Reports its peak resident set, in KiB, on descriptor 3.
if (require("node:worker_threads").isMainThread) {
  process.on("exit", () => require("node:fs").writeSync(3, `peak ${process.resourceUsage().maxRSS}\n`));
}
