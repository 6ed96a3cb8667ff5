import fc from "fast-check";
import { expect, test } from "vitest";
import { link, topologicalOrder } from "../../src/plan/graph.js";
import { components, cycleIn, fruitless, spread } from "../../src/plan/reach.js";
import { op, times } from "./plans.js";

const ids = (ops) => topologicalOrder(ops).map(({ id }) => id);

test("among free ops the first declared goes first", () => {
  expect(ids([op("c", ["b"]), op("b"), op("a")])).toEqual(["b", "c", "a"]);
});

test("unknown and repeated dependencies are ignored", () => {
  expect(ids([op("b", ["a", "ghost", "a"]), { id: "a" }])).toEqual(["a", "b"]);
});

test("ops on or behind a cycle are left out", () => {
  expect(ids([op("a", ["b"]), op("b", ["a"]), op("c", ["a"]), op("d"), op("e", ["e"])])).toEqual(["d"]);
});

test("orders a chain of 100,000 declared in reverse", () => {
  const chain = times(100_000, (i) => op(`o${i}`, [`o${i + 1}`]));
  expect(ids(chain).join()).toBe(
    chain
      .map(({ id }) => id)
      .reverse()
      .join(),
  );
});

test("searches and cycles agree with a plain walk on any graph", () => {
  const graphs = fc.array(fc.array(fc.nat(11), { maxLength: 3 }), { maxLength: 12 });
  const property = fc.property(graphs, fc.constantFrom("dependencies", "dependants"), (edges, direction) => {
    const vertices = link(edges.map((to, i) => op(String(i), to.map(String))));
    const order = components(vertices);
    const searches = vertices.flatMap((from) => vertices.map((to) => ({ from, to, label: to.op.id })));
    const name = ({ from, label }) => `${from.op.id}>${label}`;
    const unreached = searches.filter(({ from, to }) => !spread(from[direction], direction).has(to));
    expect(fruitless(searches, order, direction, ({ id }) => [id]).map(name)).toEqual(unreached.map(name));
    const cycles = order.map(cycleIn).filter((cycle) => cycle.length > 0);
    expect(cycles.length > 0).toBe(ids(vertices.map((vertex) => vertex.op)).length < vertices.length);
    for (const cycle of cycles) {
      expect(cycle.every((vertex, i) => vertex.dependencies.includes(cycle[(i + 1) % cycle.length]))).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
