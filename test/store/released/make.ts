/**
 * Stores the scenarios of a built release's journal version, with that release. A fixture that exists is kept.
 * It needs the `temporal` program, as the Temporal suite does.
 *
 *     RELEASE=path/to/built/covey npx vitest run --config test/store/released/vitest.config.ts
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startTemporal } from "../../heavy/temporal/servers.js";
import { tempDir, writeFiles } from "../../support/files.js";
import { project } from "../../support/project.js";
import { git, hide, type Places, pack } from "./archive.js";
import { ending, userFiles, views } from "./observe.js";
import { FIXTURES, moveIn, STORED } from "./restore.js";
import { modelOf } from "./scenarios.js";

if (!process.env.RELEASE) throw new Error("Set RELEASE to the folder of a built release.");
const release = resolve(process.env.RELEASE);
const library = await import(join(release, "dist/lib/index.js"));
const version = `v${(await import(join(release, "dist/lib/engine/events.js"))).JOURNAL_VERSION}`;

test.for(Object.entries(STORED[version]))("%s", async ([name, scenario], { skip }) => {
  const folder = join(FIXTURES, version, name);
  if (existsSync(folder)) skip();
  const asked = {};
  let child;
  const kill = () => new Promise<never>(() => child.kill("SIGKILL"));
  const { cwd, env, server } = await project(modelOf(scenario, asked, kill), scenario.files);
  moveIn(env, scenario);
  const covey = async (...args: string[]) => {
    const started = spawn(process.execPath, [join(release, "dist/cli/main.js"), ...args], { cwd, env });
    child = started;
    onTestFinished(() => void started.kill("SIGKILL"));
    started.stdin.end();
    const [stdout, stderr] = await Promise.all([text(started.stdout), text(started.stderr), once(started, "close")]);
    return { stdout, stderr };
  };

  if (scenario.git) {
    git(cwd, ["init", "-q", "-b", "main"]);
    git(cwd, ["add", "."]);
    git(cwd, ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Start"]);
    writeFiles(cwd, { "untracked.txt": "The user's own work.\n" });
  }
  const places: Places = { PROJECT: cwd, HOME: env.HOME, PACKAGE: release };
  const flags = ["--model", "compat/test"];
  if (scenario.temporal) {
    const { address, stop } = await startTemporal();
    onTestFinished(stop);
    Object.assign(places, { ADDRESS: address, QUEUE: "queue-of-the-fixture" });
    Object.assign(env, { TEMPORAL_TASK_QUEUE: places.QUEUE });
    flags.push("--temporal", address);
    void covey("worker", "--temporal", address, "--access", "edit");
  }
  let said = "";
  for (const command of scenario.commands) {
    if (Array.isArray(command)) said += (await covey(...command, ...flags)).stderr;
    else await command(library, { cwd, env });
  }

  const show = (await covey("show", "last", "--json")).stdout;
  expect(show, said).toContain(`"status": "${scenario.status[0]}"`);

  const json = (value: object) => `${JSON.stringify(value, null, 1)}\n`;
  const files: Record<string, string> = {
    "project.yaml": pack(places),
    "show.json": show,
    "diff.patch": (await covey("diff", "last")).stdout,
    "views.json": json(await views(library, { cwd, env })),
  };
  const next: any = { asked: { ...asked } };
  if (files["diff.patch"]) {
    const copy = tempDir();
    cpSync(cwd, copy, { recursive: true });
    await library.applyRun("last", { cwd: copy, env });
    next.applied = userFiles(copy);
  }
  next.ending = await ending(library, { cwd, env }, scenario.resume, server);
  expect(next.ending.status, json([next.ending, server.requests.at(-1)?.last])).toBe(scenario.status[1]);
  files["next.json"] = json(next);

  for (const [file, content] of Object.entries(files)) {
    files[file] = hide(content, places);
    expect(files[file].match(`.{0,80}${tmpdir()}/.{0,80}`)?.[0]).toBeUndefined();
  }
  writeFiles(folder, files);
});
