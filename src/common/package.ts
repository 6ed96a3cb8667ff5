import { createRequire } from "node:module";
import { dirname } from "node:path";

/** The installed package's folder. Found by name, so it is right from source, library and bundle alike. */
export const PACKAGE_DIR = dirname(createRequire(import.meta.url).resolve("covey/package.json"));
