/** Which boxes the graph has. Ops that stand side by side share one, which keeps a thousand of them readable. */
import { groupBy, type Ops, upstreamOf } from "../run.js";

export interface Box {
  /** `list` names each of its ops, and `grid` has a cell for each. */
  kind: "op" | "list" | "grid";
  ops: string[];
  width: number;
  height: number;
}

export interface Shape {
  boxes: Box[];
  /** Indexes into `boxes`. */
  edges: [from: number, to: number][];
}

/** The most ops with the same neighbours that get a box each, and the most that a box names. */
const MOST_APART = 5;
const MOST_LISTED = 10;

/** In pixels, as graph.css draws them. */
const [TITLE, PADDING, ROW, CELL] = [32, 10, 26, 16];

export function boxOf(ops: string[]): Box {
  if (ops.length <= MOST_LISTED) return { kind: "list", ops, width: 280, height: TITLE + ops.length * ROW + PADDING };
  const columns = Math.max(14, Math.ceil(Math.sqrt(ops.length * 2.5)));
  const height = TITLE + Math.ceil(ops.length / columns) * CELL + PADDING;
  return { kind: "grid", ops, width: columns * CELL + 2 * PADDING, height };
}

export function shapeOf(ops: Ops): Shape {
  const upstream = upstreamOf(ops);
  const links = [...upstream].flatMap(([to, after]) => after.map((from) => ({ from, to })));
  const downstream = groupBy(links, ({ from }) => from);
  const neighbours = (id: string) =>
    [ops.get(id)?.parent, upstream.get(id)?.toSorted(), downstream.get(id)?.map(({ to }) => to)].join(" ");

  const boxes = [...groupBy(ops.keys(), neighbours).values()].flatMap((ids): Box | Box[] => {
    const shared = ids.length > (ops.get(ids[0] ?? "")?.parent ? 1 : MOST_APART);
    return shared ? boxOf(ids) : ids.map((id) => ({ kind: "op", ops: [id], width: 216, height: 54 }));
  });
  const indexes = new Map(boxes.flatMap((box, index) => box.ops.map((id) => [id, index])));
  const edges = boxes.flatMap((box, to) => {
    const sources = new Set(upstream.get(box.ops[0] ?? "")?.flatMap((id) => indexes.get(id) ?? []));
    return [...sources].map((from): [number, number] => [from, to]);
  });
  return { boxes, edges };
}
