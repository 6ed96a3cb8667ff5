import { join } from "node:path";
import { expect, test } from "vitest";
import { scriptedModel } from "../../src/models/script.js";
import { tempDir } from "../support/files.js";
import { open, request } from "./wire.js";

const SCRIPT = `
survey:
  - text: Looking.
    calls: [{tool: read_file, input: {path: a.txt}}, {tool: list_files}]
  - Found it.
"*": Done.
`;

test.each([SCRIPT, `\uFEFF${SCRIPT.replaceAll("\n", "\r\n")}`])(
  "replies by op and turn, in any order (%#)",
  async (text) => {
    const model = await open("script/in/s.yaml", {}, { cwd: tempDir({ "in/s.yaml": text }) });
    expect(await model.call(request({ turn: 1 }))).toMatchObject({ parts: [{ text: "Found it." }] });
    expect(await model.call(request())).toMatchObject({
      parts: [
        { text: "Looking." },
        { toolName: "read_file", input: '{"path":"a.txt"}' },
        { toolName: "list_files", input: "{}" },
      ],
    });
    expect(await model.call(request({ opId: "constructor" }))).toMatchObject({ parts: [{ text: "Done." }] });
    expect(await model.call(request({ turn: 2 }))).toMatchObject({
      kind: "fatal",
      message: 'The script in/s.yaml has 2 replies for the op "survey", which needs reply 3. Add one.',
    });
  },
);

test("takes JSON at an absolute path, and an object", async () => {
  const path = join(tempDir({ "s.json": '{"survey": "Hi"}' }), "s.json");
  for (const model of [await open(`script/${path}`, {}), scriptedModel({ survey: "Hi" })]) {
    expect(await model.call(request())).toMatchObject({ ok: true, parts: [{ text: "Hi" }] });
    expect(model.rates(1)!.output).toBe(0);
  }
});

test.each([
  [undefined, "no such file"],
  ["", "must map each op's id"],
  ["a: [", "line 1"],
  ["*: Done.", 'needs quotes: "*"'],
  ["a: 42", "a[0]: expected text"],
  ["a: {calls: [{name: x}]}", "a[0].calls[0]"],
])("the script %j is refused with its cause", async (text, cause) => {
  const cwd = tempDir(text === undefined ? {} : { "s.yaml": text });
  await expect(open("script/s.yaml", {}, { cwd })).rejects.toThrow(cause);
});
