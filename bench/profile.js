/** `node bench/profile.js FILE.cpuprofile...`: the main thread's busy time by cause. The bundle needs its source maps. */
import { existsSync, readFileSync } from "node:fs";
import { SourceMap } from "node:module";

/** A sample goes to the innermost frame of its stack that matches a cause, and to the first cause that it matches. */
const CAUSES = {
  "Web streams": /^node:internal\/webstreams\//,
  Protocol: /node_modules\/(@ai-sdk|eventsource-parser)\/|src\/models\/chat\//,
  "Schema checks": /node_modules\/zod\//,
  HTTP: /^node:(_http|net|internal\/(stream_base|streams\/|deps\/undici))|node_modules\/undici\/|src\/models\/transport/,
  Journal: /src\/store\/journal/,
  "Per-op files": /src\/(store\/(transcript|artifacts)|agents\/memory)/,
  Plan: /src\/plan\//,
  Engine: /src\/engine\//,
  Agents: /src\/(agents|models|tools)\//,
  Host: /src\/(hosts|workspace|config)\//,
  Output: /src\/cli\//,
  "Loading code": /^node:internal\/(modules|bootstrap)\//,
  "Garbage collection": /^\(garbage collector\)$/,
};
const OTHER = "Other";

const maps = new Map();

function sourceOf({ url, functionName, lineNumber, columnNumber }) {
  if (!url.startsWith("file:")) return url || functionName;
  if (!maps.has(url)) {
    // Code that the bundler wrote itself has no map.
    const file = new URL(`${url}.map`);
    maps.set(url, existsSync(file) ? new SourceMap(JSON.parse(readFileSync(file, "utf8"))) : undefined);
  }
  return maps.get(url)?.findEntry(lineNumber, columnNumber).originalSource ?? url;
}

function causeOf(frame) {
  // A chunk's top level has no name, and starts where the chunk does.
  if (frame.url.startsWith("file:") && frame.lineNumber === 0 && frame.columnNumber === 0) return "Loading code";
  // It lives with the artifacts, but serves whoever calls it.
  if (frame.functionName === "hashOf") return undefined;
  const source = sourceOf(frame);
  return Object.keys(CAUSES).find((cause) => CAUSES[cause].test(source));
}

function sharesOf(file) {
  const { nodes, samples } = JSON.parse(readFileSync(file, "utf8"));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const causes = new Map();
  const visit = ({ id, callFrame, children = [] }, outer) => {
    if (callFrame.functionName === "(idle)") return;
    causes.set(id, causeOf(callFrame) ?? outer);
    for (const child of children) visit(byId.get(child), causes.get(id));
  };
  visit(nodes[0], OTHER);
  if (![...causes.values()].includes("Engine")) {
    throw new Error(`${file} leads to none of covey's sources. Bundle with --sourcemap, and keep that bundle.`);
  }
  const busy = samples.flatMap((id) => causes.get(id) ?? []);
  return (cause) => `${Math.round((100 * busy.filter((each) => each === cause).length) / busy.length)}%`;
}

const files = process.argv.slice(2);
try {
  if (files.length === 0) throw new Error("Give it the files that --node-flag=--cpu-prof wrote.");
  const profiles = files.map(sharesOf);
  console.log(files.map((file, index) => `${index + 1}: ${file}`).join("\n"));
  console.table(
    Object.fromEntries(
      [...Object.keys(CAUSES), OTHER].map((cause) => [
        cause,
        Object.fromEntries(profiles.map((share, index) => [index + 1, share(cause)])),
      ]),
    ),
  );
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
