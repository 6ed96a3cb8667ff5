import { expect, test } from "vitest";
import { CoveyError } from "../../src/common/errors.js";
import { drawGraph, graphOf } from "../../src/plan/draw.js";
import { op, planOf, times } from "./plans.js";

const node = (id, depends_on = [], rest = {}) => ({ id, depends_on, agent: "w", role: "r", ...rest });

test("synthesis follows the last ops", () => {
  const ops = [op("a"), op("b", ["a"]), op("c")];
  expect(graphOf(planOf(ops))).toHaveLength(3);
  expect(graphOf(planOf(ops, { synthesis: true })).at(-1)).toMatchObject({ id: "_synthesis", depends_on: ["b", "c"] });
});

test("text draws edges as rails", async () => {
  const nodes = [node("d", ["b", "c"], { control: true }), node("a"), node("b", ["a"]), node("c", ["a"])];
  expect((await drawGraph(nodes, "text")).split("\n")).toEqual([
    "●    a  w (r)",
    "│",
    "├─●  b  w (r)            after a",
    "│ │",
    "● │  c  w (r)            after a",
    "│ │",
    "◆─╯  d  w (r) [control]  after b, c",
  ]);
});

test.each([
  ["a chain", times(10_000, (i) => node(`o${i}`, [`o${i - 1}`]))],
  [
    "a fan",
    [
      ...times(10_000, (i) => node(`o${i}`)),
      node(
        "join",
        times(10_000, (i) => `o${i}`),
      ),
    ],
  ],
])("text stays linear on %s", async (_, nodes) => {
  const text = await drawGraph(nodes, "text");
  expect(text.match(/●/g)).toHaveLength(nodes.length);
  expect(text.length).toBeLessThan(nodes.length * 60);
});

test("Mermaid keeps keywords, dots and markup from being syntax", async () => {
  const nodes = [node("end"), node("a.w1", ["end"], { model: '"]<b>' }), node("a-w1", ["a.w1"], { control: true })];
  expect((await drawGraph(nodes, "mermaid")).split("\n  ")).toEqual([
    "flowchart TD",
    'op_end["end<br/>w (r)"]',
    'op1_a_w1["a.w1<br/>w (r, #34;#93;#60;b#62;)"]',
    'op2_a_w1{{"a-w1<br/>w (r)"}}',
    "op_end --> op1_a_w1",
    "op1_a_w1 --> op2_a_w1",
  ]);
});

test("SVG is escaped and coloured by status", async () => {
  const svg = await drawGraph(
    [node("constructor", [], { status: "ok" }), node("<b>&", ["constructor"], { status: "failed" })],
    "svg",
  );
  expect(svg).toContain("&#60;b&#62;&#38;");
  expect(svg).toMatch(/#dafbe1.*>constructor<.*\n.*#ffebe9/);
  expect(svg.match(/marker-end/g)).toHaveLength(1);
  expect(svg).not.toMatch(/NaN|undefined/);
});

test("SVG refuses too many ops, and too many long edges", async () => {
  await expect(
    drawGraph(
      times(501, (i) => node(`o${i}`)),
      "svg",
    ),
  ).rejects.toThrow(CoveyError);
  await expect(
    drawGraph(
      times(100, (i) => node(`o${i}`, ["o0", `o${i - 1}`].slice(i ? 0 : 2))),
      "svg",
    ),
  ).rejects.toThrow("--format text");
});

test("SVG's frame holds an edge that goes round the boxes", async () => {
  const svg = await drawGraph([node("a"), node("b", ["a"]), node("c", ["a", "b"])], "svg");
  const [left, , width] = svg
    .match(/viewBox="([^"]+)"/)[1]
    .split(" ")
    .map(Number);
  const xs = [...svg.matchAll(/Q(-?[\d.]+)/g)].map(([, x]) => Number(x));
  expect(Math.min(...xs)).toBeGreaterThan(left);
  expect(Math.max(...xs)).toBeLessThan(left + width);
});
