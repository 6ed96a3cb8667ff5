import { join } from "node:path";
import { defineConfig } from "rolldown";

const REQUIRE = 'import { createRequire } from "node:module"; const load = createRequire(import.meta.url);';

/** What the CLI gets in the place of packages that every run would otherwise have to load whole. */
const SLIM = {
  // Most plans have no expression. The engine cannot wait for an import, so these are required when first used.
  re2js: `${REQUIRE} export const RE2JS = { compile: (...args) => load("re2js").RE2JS.compile(...args) };`,
  "@marcbachmann/cel-js": `${REQUIRE}
    export function Environment(options) { return new (load("@marcbachmann/cel-js").Environment)(options); }`,
  // Its entry also brings fetch, WebSocket, caches and mocks.
  undici: `import request from "undici/lib/api/api-request.js";
    import Dispatcher from "undici/lib/dispatcher/dispatcher.js";
    import Agent from "undici/lib/dispatcher/agent.js";
    import Pool from "undici/lib/dispatcher/pool.js";
    import ProxyAgent from "undici/lib/dispatcher/proxy-agent.js";
    import buildConnector from "undici/lib/core/connect.js";
    Dispatcher.prototype.request = request;
    export { Agent, buildConnector, Pool, ProxyAgent };`,
};

/** Undici's client loads this, and with it Node's http2. Covey never turns HTTP/2 on. */
const noHttp2 = {
  name: "no-http2",
  load: {
    filter: { id: /undici\/lib\/dispatcher\/client-h2\.js$/ },
    handler: () => 'module.exports = () => { throw new Error("HTTP/2 is not bundled"); };',
  },
};

const slim = {
  name: "slim",
  resolveId: {
    filter: { id: new RegExp(`^(${Object.keys(SLIM).join("|")})$`) },
    handler: (name, importer) => (importer?.includes("/node_modules/") ? undefined : `\0slim:${name}`),
  },
  load: { filter: { id: /slim:/ }, handler: (id) => SLIM[id.split(":")[1]] },
};

const pathOf = (file) => join(import.meta.dirname, "src", file);

/** A chunk of all that these files import, directly or not, but never lazily or by way of the library's entry. */
function chunkOf(name, files) {
  let modules;
  const find = (graph) => {
    const found = new Set(files.map(pathOf));
    for (const id of found) {
      for (const next of graph.getModuleInfo(id).importedIds) if (next !== pathOf("index.ts")) found.add(next);
    }
    return found;
  };
  return {
    debugName: name,
    includeDependenciesRecursively: false,
    name(id, graph) {
      modules ??= find(graph);
      return modules.has(id) && !graph.getModuleInfo(id).isEntry ? name : undefined;
    },
  };
}

/**
 * Node takes about a millisecond to load a file, however small, and left alone the bundler makes one for each set of
 * lazy imports that share a module: over a hundred for one run. A module goes to the first of these that needs it.
 */
const CHUNKS = [
  chunkOf("processes", ["workspace/reaper.ts"]),
  chunkOf("cli", ["cli/main.ts", "api/internal.ts"]),
  chunkOf("library", ["index.ts"]),
];

// One bundle starts several times faster than its modules. What is only imported lazily stays in chunks of its own.
export default defineConfig({
  input: { main: "src/cli/main.ts", reaper: "src/workspace/reaper.ts" },
  platform: "node",
  plugins: [slim, noHttp2],
  // Ripgrep finds its binary by its own path, and Temporal's packages are optional peers.
  external: ["@vscode/ripgrep", /^@temporalio\//],
  resolve: { mainFields: ["module", "main"] },
  // The library's entry only re-exports, so importing a small part of it need not load the rest.
  treeshake: { moduleSideEffects: [{ test: /\/src\/(index\.ts$|(api|hosts|runtime)\/)/, sideEffects: false }] },
  preserveEntrySignatures: false,
  // A lazy import that the library's chunk holds anyway still spares the published library, which is not bundled.
  checks: { ineffectiveDynamicImport: false },
  output: {
    dir: "dist/cli",
    cleanDir: true,
    // Functions and classes keep their names, for profiles and errors.
    minify: { compress: false, mangle: { keepNames: true } },
    codeSplitting: { groups: CHUNKS },
  },
});
