import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { useCli } from "../support/cli.js";
import { call, project } from "../support/project.js";

const covey = useCli();

test("the summary compares the attempts, and a loser can be applied", async () => {
  const place = await project(
    ({ op, turn }) => {
      if (op === "main.pick") return call("submit_result", { attempt: 2, reason: "it is neater" });
      return turn === 0 ? call("write_file", { path: "a.txt", content: `by ${op}\n` }) : "Done.";
    },
    { "a.txt": "base\n" },
  );
  execFileSync(
    "sh",
    ["-ec", "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm a"],
    place,
  );
  const { code, stderr } = await covey(
    ["agent", "Do it.", "--access", "edit", "--attempts", "compat/a, compat/b"],
    place,
  );
  expect([code, stderr]).toEqual([0, expect.stringMatching(/main\.1 +compat\/a +ok .*\nmain\.2 +compat\/b +won /)]);
  expect(stderr).toContain("main.2 won: it is neater");
  expect((await covey(["diff", "last", "--op", "main.1"], place)).stdout).toContain("+by main.1");
  expect((await covey(["apply", "last", "--op", "main.1"], place)).code).toBe(0);
  expect(readFileSync(join(place.cwd, "a.txt"), "utf8")).toBe("by main.1\n");
  expect((await covey(["apply", "last", "--op", "main.1", "--undo"], place)).code).toBe(0);
  expect((await covey(["apply", "last"], place)).code).toBe(0);
  expect(readFileSync(join(place.cwd, "a.txt"), "utf8")).toBe("by main.2\n");
});

test("models with no comma between them are refused", async () => {
  const place = await project(() => "unused");
  const { code, stderr } = await covey(["agent", "Do it.", "--attempts", "compat/a compat/b"], place);
  expect([code, stderr]).toEqual([2, expect.stringContaining("comma between the models: compat/a,compat/b")]);
  expect(place.server.requests).toEqual([]);
});

test("when the picker refuses all, each command that is advised does something new", async () => {
  const place = await project(({ op, body, text }) => {
    if (op === "main.pick") return call("submit_result", { attempt: null, reason: "both are thin" });
    return body.model === "strong" || text.includes("YOUR HINT") ? "Thorough." : `Reply of ${op}.`;
  });
  const { code, stderr } = await covey(["agent", "Do it.", "--model", "compat/a", "--attempts", "2"], place);
  const advised = [...stderr.matchAll(/^ +covey (.*)$/gm)].map(([, words]) => words.match(/"[^"]*"|\S+/g) ?? []);
  expect([code, advised.map(([name]) => name)]).toEqual([1, ["redo", "show", "resume"]]);
  for (const words of advised) {
    const { stdout } = await covey(
      words.map((word) => word.replace("MODEL", "compat/strong")),
      place,
    );
    expect(stdout).toContain(words[0] === "show" ? "Reply of main.1." : "Thorough.");
  }
});
