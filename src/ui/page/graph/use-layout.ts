import { useEffect, useState } from "preact/hooks";
import { address } from "../client.js";
import type { Ops } from "../run.js";
import type { Layout } from "./layout.js";
import { boxOf, shapeOf } from "./shape.js";

const LONGEST_LAYOUT_MS = 15_000;
const MOST_EDGES = 5000;

/** All the ops in one box. */
function unlaid(ops: Ops): Layout & { tangled: true } {
  const box = { ...boxOf([...ops.keys()]), x: 24, y: 24 };
  return { width: box.width + 48, height: box.height + 48, boxes: [box], edges: [], tangled: true };
}

/** The latest layout of `ops`. Edges are added only along with ops, so it is made again only when there are more. */
export function useLayout(ops: Ops): (Layout & { tangled?: true }) | undefined {
  const [laid, setLaid] = useState<{ size: number; layout: Layout }>();
  // One layout at a time, however fast ops appear: the next starts when `laid` changes.
  const stale = laid?.size !== ops.size;
  useEffect(() => {
    if (!stale) return undefined;
    const finish = (layout: Layout) => setLaid({ size: ops.size, layout });
    const shape = shapeOf(ops);
    const worker = new Worker(address("/layout.js"), { type: "module" });
    const timer = setTimeout(() => finish(unlaid(ops)), shape.edges.length > MOST_EDGES ? 0 : LONGEST_LAYOUT_MS);
    worker.onmessage = ({ data }) => finish(data);
    worker.onerror = () => finish(unlaid(ops));
    worker.postMessage(shape);
    return () => {
      clearTimeout(timer);
      worker.terminate();
    };
  }, [stale, laid]);
  return laid?.layout;
}
