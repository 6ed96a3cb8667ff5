/** Lays a graph out off the page's thread, as a large one takes seconds. */
import { layOut } from "./layout.js";
import type { Shape } from "./shape.js";

addEventListener("message", ({ data }: MessageEvent<Shape>) => postMessage(layOut(data)));
