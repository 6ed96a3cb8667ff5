import { expect, test } from "vitest";
import { choices } from "../../../src/models/local/choices.js";

const tools = ["read_file", "edit_file", "run_check"].map((name) => ({ name, description: "", inputSchema: {} }));
const call = (tool: string, input = {}) => ({ tool, input, text: "", failed: false });

function offered(text: string, ...calls: object[]) {
  const request: any = { tools, messages: [{ role: "user", content: [{ type: "text", text }] }] };
  return choices(request, { owed: { files: [] }, shown: [], calls } as any, true).tools;
}

test("a method that a task quotes is not a file to read", () => {
  const [read] = offered("Fix a.js (see b.js), as t.same(load(c.json), 1) fails.");
  expect(read!.inputSchema.properties).toEqual({ path: { enum: ["a.js", "b.js", "c.json"] } });
});

test("the check is offered again only after a change", () => {
  const names = (...calls: object[]) => offered("Fix it.", ...calls).map(({ name }) => name);
  expect(names()).toEqual(["edit_file", "run_check"]);
  expect(names(call("run_check"))).toEqual(["edit_file"]);
  expect(names(call("run_check"), call("edit_file"))).toEqual(["edit_file", "run_check"]);
});

test("a call that repeats costs the model its tools, unless something changed in between", () => {
  const [read, edit] = [call("read_file", { path: "a.js" }), call("edit_file", { path: "b.js" })];
  expect(offered("Fix it.", read, read)).toEqual([]);
  expect(offered("Fix it.", edit, edit)).toEqual([]);
  expect(offered("Fix it.", read, edit, read)).not.toEqual([]);
});
