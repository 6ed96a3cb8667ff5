/** Starts a run on Temporal. Workers have the models, so they review its plan once it exists. */

import { rmSync } from "node:fs";
import { join } from "node:path";
import { runsDir } from "../../../common/layout.js";
import { createRun } from "../../../engine/apply.js";
import { ON_WORKERS, warnOfDownload } from "../../../runtime/downloads.js";
import { beforeRun, fillFolder, type NewRun } from "../../../runtime/new-run.js";
import type { StartOptions } from "../../../runtime/options.js";
import { placeOf } from "../../../runtime/place.js";
import type { RunResult } from "../../../runtime/result.js";
import type { Call } from "../../../runtime/session.js";
import { Journal } from "../../../store/journal.js";
import { writeLink } from "../../../store/link.js";
import { createRunFolder } from "../../../store/runs.js";
import { SharedRun } from "../../../store/shared/shared-run.js";
import { discardWorktrees } from "../../../workspace/worktrees/changes.js";
import { loadRemote } from "./connect.js";
import { Follower, promptSupportOf } from "./follower.js";
import { refuseLocal, refuseSecretTranscripts, storageAt, storeRun } from "./upload.js";

export async function start(run: NewRun, call: Call<StartOptions>): Promise<RunResult> {
  const { job, settings } = run;
  const { options, project } = call;
  const { dir, env, config } = project;
  refuseLocal(options, settings, job);
  refuseSecretTranscripts(job, project);
  const { Remote, clusterAt } = await loadRemote();
  const cluster = clusterAt(options.temporal ?? config.temporal ?? "", env);
  const storage = storageAt(options.storage ?? config.storage ?? join(runsDir(dir), ".storage"), project);

  const folder = createRunFolder(dir);
  const { state, created } = createRun(folder.id, job, settings, Date.now());
  warnOfDownload(state, call, ON_WORKERS);
  /** Until its workflow may exist, a run that fails leaves nothing behind. */
  let undo = async () => {};
  let remote: Awaited<ReturnType<typeof Remote.open>> | undefined;
  try {
    let follower: Follower;
    try {
      const shared = new SharedRun(folder.id, storage, env);
      remote = await Remote.open(cluster, shared, env, cluster.address);
      await remote.hasWorkers();
      undo = async () => void (await Promise.allSettled([discardWorktrees(placeOf(folder, project)), shared.remove()]));
      await fillFolder(folder, run, call);
      await beforeRun(created.settings, options, () => storeRun(created, folder, project, shared, call.progress.warn));
      options.signal?.throwIfAborted();
      const end = await Journal.create(folder.journal, [created], (end) =>
        writeLink(folder, { ...cluster, storage, segments: 1, end, since: created.at, whole: false }),
      );
      follower = new Follower(folder, { state, end, events: 1 }, remote, call);
    } catch (error) {
      await undo();
      rmSync(folder.dir, { recursive: true, force: true });
      throw error;
    }
    const facts = call.progress.unrecorded(state);
    await remote.start(1, { attendance: promptSupportOf(options), ...(facts.length > 0 && { facts }) });
    return await follower.run();
  } finally {
    await remote?.close();
  }
}
