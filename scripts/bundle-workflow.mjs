// Bundles the Temporal workflow to dist/workflow.js, so that no worker has to when it starts.
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundleWorkflowCode, DefaultLogger } from "@temporalio/worker";

const root = join(import.meta.dirname, "..");
const { code } = await bundleWorkflowCode({
  workflowsPath: join(root, "src/hosts/temporal/workflow/index.ts"),
  logger: new DefaultLogger("WARN"),
});
// A worker needs a source map, but not one that names this folder.
const map = { version: 3, file: "workflow.js", sources: [], names: [], mappings: "" };
const bare = code.replace(/(sourceMappingURL=\S*base64,)\S+\s*$/, `$1${btoa(JSON.stringify(map))}`);
const draft = join(root, `dist/workflow.${process.pid}.tmp`);
mkdirSync(join(root, "dist"), { recursive: true });
writeFileSync(draft, bare);
renameSync(draft, join(root, "dist/workflow.js"));
