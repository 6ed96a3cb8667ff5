/** A worker's folder for its copies of runs. Nothing in it is the only copy, but a coding agent's own memory. */
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { cacheDir, type Env } from "../../../common/env.js";
import { identify } from "../../../common/process-identity.js";
import { hashOf } from "../../../store/artifacts.js";
import { removeTree } from "../../../workspace/files.js";

/** Also removes the folders of this machine's dead workers. Machines may share a home folder. */
export async function makeScratch(env: Env): Promise<string> {
  const parent = join(cacheDir(env), "workers", hashOf(hostname()).slice(0, 8));
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(parent)) {
    const owner = join(parent, name, "owner");
    const [pid, identity] = existsSync(owner) ? readFileSync(owner, "utf8").split("\n") : [];
    if (identity && identify(Number(pid)) !== identity) await removeTree(join(parent, name));
  }
  const scratch = realpathSync(mkdtempSync(join(parent, `${process.pid}-`)));
  writeFileSync(join(scratch, "owner"), `${process.pid}\n${identify(process.pid)}\n`);
  return scratch;
}
