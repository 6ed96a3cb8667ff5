// Preloaded with --expose-gc. Appends to memory.jsonl, beside the CPU profiles, what memory held at the process's peak.
const { appendFileSync } = require("node:fs");
const { join } = require("node:path");

let peak = process.memoryUsage();
const sample = () => {
  const now = process.memoryUsage();
  if (now.rss > peak.rss) peak = now;
};
setInterval(sample, 20).unref();

let live = 0;
// Rare enough to leave the peak near that of an ordinary run.
setInterval(() => {
  sample();
  globalThis.gc();
  live = Math.max(live, process.memoryUsage().heapUsed);
}, 10_000).unref();

process.on("exit", () => {
  sample();
  const folder = process.execArgv.find((flag) => flag.startsWith("--diagnostic-dir=")).split("=")[1];
  const mb = Object.entries({ ...peak, live }).map(([name, bytes]) => [name, Math.round(bytes / 1e6)]);
  if (live > 0) appendFileSync(join(folder, "memory.jsonl"), `${JSON.stringify(Object.fromEntries(mb))}\n`);
});
