/** A coding agent's own memory is on one machine. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runPlan } from "../../../src/index.js";
import { useCli } from "../../support/cli.js";
import { tempDir } from "../../support/files.js";
import { artifact, planOf } from "../../support/project.js";
import { cluster } from "./cluster.js";
import { commitAll, eventsOf } from "./scenes.js";

const covey = useCli();

/** Starts a worker whose agent makes these moves, a list for each prompt. */
async function addAgent(site, moves: object[][], env = {}) {
  const LOG = join(tempDir(), "log");
  const args = [join(import.meta.dirname, "../../coding/acp-agent.mjs")];
  const acp = { scripted: { command: process.execPath, args, env: { LOG, MOVES: JSON.stringify(moves), ...env } } };
  const XDG_CONFIG_HOME = tempDir({ "covey/config.yaml": JSON.stringify({ acp }) });
  const logged = (key: string) =>
    (existsSync(LOG) ? readFileSync(LOG, "utf8").trim().split("\n") : []).flatMap(
      (line) => JSON.parse(line)[key] ?? [],
    );
  return { ...(await site.addWorker(["--access", "edit"], { XDG_CONFIG_HOME })), logged };
}

test("an agent's ops stay with its memory, and go on elsewhere from what covey kept once that worker is killed", async () => {
  const site = await cluster(covey, () => "No model is called.", { files: { "a.txt": "base\n" } });
  const git = commitAll(site);
  const edit = (path: string) => ({ kind: "edit", paths: [path], content: `${path}\n` });
  const home = await addAgent(site, [
    [{ covey: "ask_user", args: { question: "Ready?" } }],
    [edit("one.txt"), { artifact: "coder/notes.md", content: "Noted at home." }, { say: "The first is done." }],
    [{ say: "The second is done." }],
    [{ say: "The third is done." }],
    [edit("four.txt"), { covey: "write_artifact", args: { name: "draft.md", content: "Half." } }, { hang: true }],
  ]);
  // As on any other machine, its agent cannot load the conversation.
  let away: Awaited<ReturnType<typeof addAgent>>;
  const moves = [[edit("rest.txt"), { say: "The fourth is done." }], [{ say: "The fifth is done." }]];
  const ask = async () => {
    away = await addAgent(site, moves, { FORGETS: "1" });
    return "Yes, purple.";
  };
  const ids = ["first", "second", "third", "fourth", "fifth"];
  const ops = ids.map((id, n) => [id, { agent_id: "coder", depends_on: ids.slice(0, n).slice(-1) }]);
  const options = { ...site.options, model: "acp/scripted", access: "edit" as const, user: { ask } };
  const running = runPlan(planOf(Object.fromEntries(ops)), options);
  await expect.poll(() => home.logged("result")).toContainEqual(expect.stringContaining("draft.md"));
  expect([home.logged("opened"), away.logged("opened")]).toEqual([["new", "load", "load", "load", "load"], []]);
  home.child.kill("SIGKILL");

  const result = await running;
  expect(result).toMatchObject({ status: "ok", result: expect.stringContaining("The fifth is done.") });
  expect(eventsOf(result, "op.placed").map(({ worker }) => worker)).toEqual([
    ...Array(5).fill(home.name),
    ...Array(2).fill(away.name),
  ]);
  expect(away.logged("prompt")[0]).toMatch(
    /Do first.*purple.*The first is done.*The third is done.*Do fourth.*draft\.md/s,
  );
  expect(away.logged("prompt")[0]).not.toContain(home.env.HOME);
  expect([artifact(result, "coder/notes.md"), artifact(result, "coder/draft.md")]).toEqual(["Noted at home.", "Half."]);
  expect(git("diff", "--name-only", "HEAD", result.branch)).toBe("four.txt\none.txt\nrest.txt\n");
});
