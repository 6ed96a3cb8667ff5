import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { DEFAULTS } from "../../../src/engine/settings.js";
import { tempDir, writeFiles } from "../../support/files.js";
import { cleanEnv } from "../../support/project.js";
import { fill, unpack } from "./archive.js";
import { SCENARIOS, type Scenario } from "./scenarios.js";
import { SCENARIOS_2 } from "./scenarios-2.js";

/** vN/NAME/ is a scenario as a release stored it at journal version N. Never make one again with later code. */
export const FIXTURES = join(import.meta.dirname, "../../fixtures/released");

export const STORED: Record<string, Record<string, Scenario>> = { v1: SCENARIOS, v2: SCENARIOS_2 };

/** Makes `HOME` that of the user who ran the scenario, since another's run would not keep its access. */
export function moveIn({ HOME }: { HOME: string }, { config }: Scenario): void {
  writeFiles(HOME, { ".local/state/covey/id": "the-user-of-the-fixtures" });
  if (config) writeFiles(HOME, { ".config/covey/config.yaml": JSON.stringify(config(HOME)) });
}

/** Every default becomes 1, which no stored run could have got by on. The variables stand for those of `Settings`. */
export function changeEveryDefault(): Record<string, string> {
  const before = { ...DEFAULTS };
  onTestFinished(() => void Object.assign(DEFAULTS, before));
  for (const key of Object.keys(DEFAULTS)) DEFAULTS[key] = 1;
  const names = ["CONCURRENCY", "IDLE_TIMEOUT", "MAX_AGENTS", "MAX_ROUNDS", "MAX_DEPTH"];
  return Object.fromEntries(names.map((name) => [`COVEY_${name}`, "1"]));
}

/** Unpacks a fixture in a new folder, `cwd`, and in the home folder of `env`. The rest is what the release made of it. */
export function restore(name: string, { version = "v1", address = "127.0.0.1:1", queue = "covey" } = {}) {
  const env = cleanEnv();
  const places = {
    PROJECT: tempDir(),
    HOME: env.HOME,
    PACKAGE: join(FIXTURES, "../../.."),
    ADDRESS: address,
    QUEUE: queue,
  };
  const stored = (file: string) => readFileSync(join(FIXTURES, version, name, file), "utf8");
  const json = (file: string) => JSON.parse(fill(stored(file), places));
  unpack(stored("project.yaml"), places);
  return {
    cwd: places.PROJECT,
    env,
    show: json("show.json"),
    diff: stored("diff.patch"),
    views: json("views.json"),
    /** `asked`: each op's requests so far. `applied`: the user's files after `apply`. `ending`: after `resume`. */
    ...(json("next.json") as { asked: Record<string, number>; applied?: object; ending: any }),
  };
}
