import TinyQueue from "tinyqueue";

export interface Linked {
  id: string;
  depends_on?: readonly string[] | undefined;
}

/** An op with its edges resolved. Both lists are free of repeats. */
export interface Vertex<T> {
  op: T;
  /** Its place among the declared ops. */
  index: number;
  dependencies: Vertex<T>[];
  dependants: Vertex<T>[];
}

/** One vertex an op, in declared order. Unknown ids are ignored; an id declared twice means its last op. */
export function link<T extends Linked>(ops: readonly T[]): Vertex<T>[] {
  const vertices = ops.map((op, index): Vertex<T> => ({ op, index, dependencies: [], dependants: [] }));
  const byId = new Map(vertices.map((vertex) => [vertex.op.id, vertex]));
  for (const vertex of vertices) {
    for (const id of vertex.op.depends_on ?? []) {
      const dependency = byId.get(id);
      if (!dependency || dependency.dependants.at(-1) === vertex) continue;
      dependency.dependants.push(vertex);
      vertex.dependencies.push(dependency);
    }
  }
  return vertices;
}

/** `topologicalOrder`, for ops that are already linked. */
export function sortVertices<T>(vertices: readonly Vertex<T>[]): Vertex<T>[] {
  const met = new Map<Vertex<T>, number>();
  const roots = vertices.filter((vertex) => vertex.dependencies.length === 0);
  const free = new TinyQueue(roots, (a, b) => a.index - b.index);
  const order: Vertex<T>[] = [];
  for (let vertex = free.pop(); vertex; vertex = free.pop()) {
    order.push(vertex);
    for (const dependant of vertex.dependants) {
      const done = (met.get(dependant) ?? 0) + 1;
      met.set(dependant, done);
      if (done === dependant.dependencies.length) free.push(dependant);
    }
  }
  return order;
}

/**
 * Each op after its dependencies; among ops that are free, the first declared goes first.
 * Ops on or behind a cycle are left out.
 */
export function topologicalOrder<T extends Linked>(ops: readonly T[]): T[] {
  return sortVertices(link(ops)).map((vertex) => vertex.op);
}
