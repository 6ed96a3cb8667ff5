import { internal } from "../index.js";

export const { allows, count, decode, hasCode, head, identify, imageFacts, listOf, messageOf } = internal;
export const { flattened, isContainer, MOST_UNFOLDED, outline, progressOf, wordFor } = internal;
export const { failureOf, MOST_GOALS, parseSpec, pasteFault, runsDir, SETTING_FIELDS, VERSION } = internal;
export const { BACKGROUND_VARIABLE, BackgroundProcess } = internal;
export type FromViewer = internal.FromViewer;
export type ToViewer = internal.ToViewer;
