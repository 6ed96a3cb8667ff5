/** Writes a whole run's results into the repository. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chartOf } from "./chart.js";
import { markdownOf } from "./table.js";

const FILES = { json: "bench/results.json", chart: "docs/images/benchmark.svg", page: "docs/performance.md" };
const BETWEEN_MARKERS = /(?<=<!-- figures: start -->).*(?=<!-- figures: end -->)/s;
const IMAGE = "![Bars of covey's time, CPU and memory beside its peers'](images/benchmark.svg)";

export function writeJson(file, results) {
  writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`);
}

/** Gives the paths that it wrote, relative to `root`. */
export function publish(root, results) {
  writeJson(join(root, FILES.json), results);
  writeFileSync(join(root, FILES.chart), chartOf(results));
  const page = readFileSync(join(root, FILES.page), "utf8");
  if (!BETWEEN_MARKERS.test(page)) throw new Error(`${FILES.page} has lost the markers that go round its figures.`);
  const figures = `\n\n${IMAGE}\n\n${markdownOf(results)}\n\n`;
  writeFileSync(
    join(root, FILES.page),
    page.replace(BETWEEN_MARKERS, () => figures),
  );
  return Object.values(FILES);
}
