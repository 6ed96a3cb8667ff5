import { hasCode, messageOf } from "../common/errors.js";

/** Whether the disk itself has failed the run, so that no op could record its work. */
export function isStorageFault(error: unknown): boolean {
  return hasCode(error, "ENOSPC", "EDQUOT", "EFBIG", "EIO", "EROFS");
}

export function describeStorageFault(error: unknown): string {
  const full = hasCode(error, "ENOSPC", "EDQUOT", "EFBIG");
  return full
    ? `The disk is full, so the run cannot be saved (${messageOf(error)}). Free some space.`
    : `The run cannot be saved (${messageOf(error)}).`;
}
