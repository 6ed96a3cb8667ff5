import { createReadStream, createWriteStream, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { cacheDir, type Env, homeDir } from "../../common/env.js";
import { CoveyError } from "../../common/errors.js";
import type { DownloadPrompts } from "../model.js";
import { buildAtomically } from "./atomic.js";
import { readCheckpoint } from "./checkpoint.js";
import { convert } from "./convert.js";
import type { Repository } from "./hub.js";

const SAFETENSORS = "model.safetensors";
const GGUF_STARTS = ["GGUF\x02\0\0\0", "GGUF\x03\0\0\0"];
const HUB_NAME = /^(\w[\w.-]*\/\w[\w.-]*)(?:\/((?:\w[\w.-]*\/)*\w[\w.+-]*\.gguf))?$/i;

export interface Weights {
  /** Where the GGUF file is, or will be once it is fetched. */
  path: string;
  /** Absent for the user's own file. */
  source?: { repository: string; file: string };
}

/** What the name after `local/` stands for. A file that exists comes before a name on the hub. */
export function locateWeights(name: string, cwd: string, env: Env): Weights {
  const path = name.startsWith("~/") ? join(homeDir(env), name.slice(2)) : resolve(cwd, name);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return { path };
  const [, repository, file] = name.match(HUB_NAME) ?? [];
  if (repository === undefined || (file === undefined && /\.gguf$/i.test(name))) {
    throw new CoveyError(
      `There is no model file at ${path}. Name one as local/FILE.gguf, ` +
        "or a model on Hugging Face as local/OWNER/REPO/FILE.gguf or local/OWNER/REPO.",
    );
  }
  return {
    path: join(cacheDir(env), "models", repository, file ?? "converted.gguf"),
    source: { repository, file: file ?? SAFETENSORS },
  };
}

/** Downloads `file` to `path`, as a GGUF. */
export async function fetchWeights(
  repository: Repository,
  file: string,
  path: string,
  progress: DownloadPrompts["progress"],
): Promise<void> {
  const checkpoint = file === SAFETENSORS ? await readCheckpoint(repository) : undefined;
  const label = checkpoint ? "Downloading and converting the model" : "Downloading the model";
  let shown = -1;
  const bytes = repository.download(file, (done, total) => {
    const thousandths = Math.floor((1000 * done) / total);
    if (thousandths > shown) progress({ label, done, total });
    shown = thousandths;
  });
  await buildAtomically(path, (draft) =>
    pipeline(checkpoint ? convert(bytes, checkpoint) : bytes, createWriteStream(draft, { flush: true })),
  );
}

export async function assertGguf(path: string): Promise<void> {
  const start = (await buffer(createReadStream(path, { end: 7 }))).toString("latin1");
  if (!GGUF_STARTS.includes(start)) throw new CoveyError(`${path} is not a GGUF file of version 2 or 3.`);
}
