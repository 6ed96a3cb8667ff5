import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/cli.js";
import { tempDir } from "../support/files.js";

const from = (file: string) => JSON.stringify(join(ROOT, "src", file));

const CONSUMER = `
import { runSwarm, swarmTool } from ${from("index.js")};
import { scriptedModel } from ${from("testing.js")};

const model = scriptedModel({ "*": "Done." });
runSwarm({ model, onRun: ({ run_id }) => run_id.length }, ["Go."]);
// @ts-expect-error
model.call;
// @ts-expect-error
runSwarm({ synthesis: true }, ["Go."]);
// @ts-expect-error
swarmTool({ check: "true" });
`;

test("the public types hide a scripted model's insides, and options that a swarm's reports would not show", () => {
  const compilerOptions = { typeRoots: [join(ROOT, "node_modules/@types")] };
  const config = { extends: join(ROOT, "tsconfig.json"), compilerOptions, include: ["use.mts"] };
  const dir = tempDir({ "use.mts": CONSUMER, "tsconfig.json": JSON.stringify(config) });
  const { status, stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", dir], { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
}, 180_000);
