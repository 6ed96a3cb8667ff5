import type { Vertex } from "./graph.js";

type Direction = "dependencies" | "dependants";

/** `starts` and all that can be reached from them. */
export function spread<T>(starts: Iterable<Vertex<T>>, direction: Direction): Set<Vertex<T>> {
  const reached = new Set(starts);
  for (const vertex of reached) for (const next of vertex[direction]) reached.add(next);
  return reached;
}

/**
 * The strongly connected components, dependencies first (Kosaraju's algorithm).
 * Ops that wait for each other share one; any other op is alone in its own.
 */
export function components<T>(vertices: readonly Vertex<T>[]): Vertex<T>[][] {
  const unplaced = new Set<Vertex<T>>();
  const finished: Vertex<T>[] = [];
  for (const root of vertices.toReversed()) {
    if (unplaced.has(root)) continue;
    unplaced.add(root);
    const trail = [{ vertex: root, edge: 0 }];
    for (let top = trail.at(-1); top; top = trail.at(-1)) {
      const next = top.vertex.dependants[top.edge++];
      if (!next) {
        finished.push(top.vertex);
        trail.pop();
      } else if (!unplaced.has(next)) {
        unplaced.add(next);
        trail.push({ vertex: next, edge: 0 });
      }
    }
  }
  const found: Vertex<T>[][] = [];
  for (const root of finished.reverse()) {
    if (!unplaced.delete(root)) continue;
    const members = [root];
    for (const { dependencies } of members)
      for (const next of dependencies) if (unplaced.delete(next)) members.push(next);
    found.push(members);
  }
  return found;
}

/** The shortest way from a component's first declared op back to itself, along dependencies. Empty if there is none. */
export function cycleIn<T>(component: readonly Vertex<T>[]): Vertex<T>[] {
  const start = component.reduce((a, b) => (a.index < b.index ? a : b));
  if (component.length === 1) return start.dependencies.includes(start) ? [start] : [];
  const unvisited = new Set(component);
  const towardsStart = new Map<Vertex<T>, Vertex<T>>();
  const queue = [start];
  for (const vertex of queue) {
    for (const next of vertex.dependants) {
      if (next === vertex || !unvisited.delete(next)) continue;
      towardsStart.set(next, vertex);
      queue.push(next);
    }
  }
  const cycle = [start];
  for (let at = towardsStart.get(start); at && at !== start; at = towardsStart.get(at)) cycle.push(at);
  return cycle;
}

/** Asks whether some op beyond `from` carries `label`. */
export interface Search<T> {
  from: Vertex<T>;
  label: string;
}

/** Labels followed in one pass, as the bits of one integer an op. This bounds memory at 512 bytes an op. */
const LABELS_A_PASS = 4096;

/**
 * The searches that find nothing in `direction`. A walk for each search would be quadratic, so labels flow through
 * the graph as bit sets, thousands at a time.
 */
export function fruitless<T, S extends Search<T>>(
  searches: readonly S[],
  order: readonly Vertex<T>[][],
  direction: Direction,
  labelsOf: (op: T) => readonly string[],
): S[] {
  if (searches.length === 0) return [];
  const carriers = new Map(searches.map(({ label }): [string, Vertex<T>[]] => [label, []]));
  const vertices = order.flat();
  for (const vertex of vertices) for (const label of labelsOf(vertex.op)) carriers.get(label)?.push(vertex);
  const labels = [...carriers].filter(([, found]) => found.length > 0);
  const sweep = direction === "dependencies" ? order : order.toReversed();
  let open = [...searches];
  for (let first = 0; first < labels.length; first += LABELS_A_PASS) {
    const bits = new Map<string, bigint>();
    const carried = vertices.map(() => 0n);
    const beyond = vertices.map(() => 0n);
    for (const [label, found] of labels.slice(first, first + LABELS_A_PASS)) {
      const bit = 1n << BigInt(bits.size);
      bits.set(label, bit);
      for (const { index } of found) carried[index] = union(carried[index], bit);
    }
    for (const component of sweep) {
      let seen = 0n;
      for (const vertex of component) for (const { index } of vertex[direction]) seen = union(seen, carried[index]);
      for (const { index } of component) [beyond[index], carried[index]] = [seen, union(seen, carried[index])];
    }
    open = open.filter(({ from, label }) => ((beyond[from.index] ?? 0n) & (bits.get(label) ?? 0n)) === 0n);
  }
  return open;
}

/** Shares a set instead of copying it where the other is empty, which is the usual case. */
function union(a = 0n, b = 0n): bigint {
  return a === 0n ? b : b === 0n ? a : a | b;
}
