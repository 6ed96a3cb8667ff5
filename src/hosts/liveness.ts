/** Whether a run is going on, on either host. Ask before reading a run's folder. */
import { existsSync } from "node:fs";
import { CoveyError } from "../common/errors.js";
import { liveOwner } from "../store/lock.js";
import { findRunFolder, type RunFolder } from "../store/runs.js";
import type { ProjectOptions } from "./options.js";
import { projectDir } from "./project.js";

export function isOnTemporal(folder: RunFolder): boolean {
  return existsSync(folder.link);
}

/** The folder of a run on Temporal is also brought up to date. */
export async function isLive(folder: RunFolder, options: ProjectOptions): Promise<boolean> {
  if (!isOnTemporal(folder)) return liveOwner(folder) !== undefined;
  return (await import("./temporal/client/reach.js")).refresh(folder, options);
}

/** The folder of the run that `name` stands for, up to date. */
export async function findRun(name: string, options: ProjectOptions): Promise<RunFolder> {
  const folder = findRunFolder(projectDir(options), name);
  if (isOnTemporal(folder)) await isLive(folder, options);
  return folder;
}

export async function requireStopped(folder: RunFolder, options: ProjectOptions): Promise<void> {
  if (await isLive(folder, options)) throw stillRunning(folder);
}

export function stillRunning({ id }: RunFolder): CoveyError {
  return new CoveyError(`Run ${id} is still running. Wait for it, or cancel it.`);
}

/** Why a list leaves a run out. */
export function faultOf({ id }: RunFolder, { message }: CoveyError): string {
  return message.includes(id) ? message : `Run ${id}: ${message}`;
}
