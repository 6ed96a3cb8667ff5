/** Small helpers that covey's own front ends share with the library. */
export { hasCode, messageOf } from "../common/errors.js";
export { imageFacts } from "../common/image.js";
export { runsDir } from "../common/layout.js";
export { ACCESS_LEVELS, allows, EFFORT_LEVELS } from "../common/levels.js";
export { MOST_GOALS } from "../common/limits.js";
export { VERSION } from "../common/package.js";
export { identify } from "../common/process-identity.js";
export { count, decode, head, listOf } from "../common/text.js";
export { parseSpec, SETTING_FIELDS } from "../config/fields.js";
export { pasteFault } from "../plan/pasted.js";
export { flattened, isContainer, MOST_UNFOLDED, outline, progressOf, wordFor } from "../runtime/outline.js";
export { failureOf } from "../store/faults.js";
export { BACKGROUND_VARIABLE, BackgroundProcess, type FromViewer, type ToViewer } from "./shared/background.js";

/** Loaded on demand, as it reads journals. */
export const loadNames = () => import("./names.js");
