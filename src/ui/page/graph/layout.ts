import { Graph, layout } from "@dagrejs/dagre";
import type { Box, Shape } from "./shape.js";

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Placed by their top left corners. */
  boxes: (Box & Point)[];
  edges: { from: number; to: number; points: Point[] }[];
}

const MARGIN = 24;
/** Above this many boxes, the best ranking is too slow. */
const MOST_FOR_SIMPLEX = 200;

export function layOut({ boxes, edges }: Shape): Layout {
  const graph = new Graph();
  const ranker = boxes.length > MOST_FOR_SIMPLEX ? "longest-path" : "network-simplex";
  graph.setGraph({ nodesep: 24, ranksep: 32, ranker });
  for (const [index, { width, height }] of boxes.entries()) graph.setNode(`n${index}`, { width, height });
  for (const [from, to] of edges) graph.setEdge(`n${from}`, `n${to}`, {});
  layout(graph);

  const placed = boxes.map((box, index) => {
    const { x, y }: Point = graph.node(`n${index}`);
    return { ...box, x: x - box.width / 2, y: y - box.height / 2 };
  });
  const routes = edges.map(([from, to]) => {
    // An edge leaves the middle of one box's foot, and enters the middle of the other's head.
    const [source, target] = [graph.node(`n${from}`), graph.node(`n${to}`)];
    const between: Point[] = graph.edge(`n${from}`, `n${to}`).points.slice(1, -1);
    const foot = { x: source.x, y: source.y + source.height / 2 };
    const head = { x: target.x, y: target.y - target.height / 2 };
    return { from, to, points: [foot, ...between, head] };
  });

  // The layout's own size covers only the boxes, and would clip an edge that goes round them.
  const points = [...placed, ...routes.flatMap((route) => route.points)];
  const left = points.reduce((least, { x }) => Math.min(least, x), 0);
  for (const point of points) Object.assign(point, { x: point.x - left + MARGIN, y: point.y + MARGIN });
  const corners = [...points, ...placed.map(({ x, y, width, height }) => ({ x: x + width, y: y + height }))];
  const extent = (axis: keyof Point) => corners.reduce((most, point) => Math.max(most, point[axis]), 0) + MARGIN;
  return { width: extent("x"), height: extent("y"), boxes: placed, edges: routes };
}
