import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { describe, expect, onTestFinished, test } from "vitest";
import { identify } from "../../src/common/process-identity.js";
import { runCommand } from "../../src/workspace/command.js";
import { tableFromPs } from "../../src/workspace/process-table.js";
import { endProcesses } from "../../src/workspace/processes.js";
import { sandboxStatus } from "../../src/workspace/sandbox.js";
import { ownerStamp } from "../../src/workspace/stamp.js";
import { tempDir } from "../support/files.js";

const linux = process.platform === "linux";

function setUpWith(confined, files = {}) {
  const cwd = tempDir({ "stubborn.sh": "trap '' TERM; echo $$ > $1; exec sleep 600", ...files });
  const runId = randomUUID();
  onTestFinished(async () => void (await endProcesses({ runId })));
  const env = { PATH: process.env.PATH, HOME: cwd };
  const sandbox = confined ? { writable: [cwd] } : undefined;
  const run = (command, { opId = "op", ...options } = {}) =>
    runCommand(command, {
      cwd,
      env,
      owner: { runId, opId },
      signal: new AbortController().signal,
      sandbox,
      ...options,
    });
  /** Waits until `stubborn.sh NAME` is running. */
  const pidOf = async (name) => {
    const read = () => (existsSync(join(cwd, name)) ? Number(readFileSync(join(cwd, name), "utf8")) : 0);
    await expect.poll(read, { timeout: 30_000 }).toBeGreaterThan(0);
    return read();
  };
  return { cwd, env, runId, run, pidOf };
}

/** A program that runs `code` with runCommand and endProcesses in scope: a second covey process. */
async function buildProgram(code) {
  const source = join(import.meta.dirname, "../../src/workspace");
  const dir = tempDir({
    "main.js": `import { runCommand } from "${source}/command.ts"; import { endProcesses } from "${source}/processes.ts";
      const options = { cwd: ".", env: process.env, signal: new AbortController().signal };
      const owner = { runId: process.argv[2], opId: "op" };
      ${code}`,
  });
  await build({ input: join(dir, "main.js"), platform: "node", output: { file: join(dir, "out.mjs") } });
  return join(dir, "out.mjs");
}

const { on } = await sandboxStatus({ PATH: process.env.PATH });

describe.each(on ? [false, true] : [false])("sandbox: %s", (confined) => {
  const setUp = (files = {}) => setUpWith(confined, files);

  describe("runCommand", () => {
    test("gives output in order and the exit code, with no input", async () => {
      const result = await setUp().run("echo 1; echo 2 >&2; cat; echo 3 > /dev/stderr; printf 'é\\0'; exit 7");
      expect(result).toEqual({ output: "1\n2\n3\né\0", exitCode: 7, timedOut: false });
    });

    test("keeps the two ends of a flood", async () => {
      const { output } = await setUp().run("echo first; yes | head -c 20000000; echo last");
      expect(output).toMatch(/^first\n[y\n]+\[18,951,435 bytes left out\][y\n]+last\n$/);
    });

    test("keeps the output of a script that signals its own group", async () => {
      expect(await setUp().run("trap '' TERM; echo done; kill 0")).toMatchObject({ output: "done\n", exitCode: 0 });
    });

    test("returns while a background process holds its output", async () => {
      const { run, pidOf } = setUp();
      expect(await run("sh stubborn.sh a & echo started")).toMatchObject({ output: "started\n", exitCode: 0 });
      expect(identify(await pidOf("a"))).toBeDefined();
    });

    test("a timeout is a result", async () => {
      expect(await setUp().run("sleep 600", { timeoutMs: 50 })).toMatchObject({ exitCode: undefined, timedOut: true });
    });

    test("an abort ends that command's processes and no others", async () => {
      const { run, pidOf } = setUp();
      await run("sh stubborn.sh earlier &");
      const stop = new AbortController();
      const running = run("(env -i sh stubborn.sh a &); sh stubborn.sh b", { signal: stop.signal });
      const pids = await Promise.all(["a", "b", "earlier"].map(pidOf));
      stop.abort(new Error("stopped"));
      await expect(running).rejects.toThrow("stopped");
      expect(pids.map((pid) => identify(pid) !== undefined)).toEqual([false, false, true]);
    });
  });

  describe("endProcesses", () => {
    test("ends one op's processes, or the whole run's", async () => {
      const { run, pidOf, runId } = setUp();
      const other = setUp();
      await Promise.all([run("sh stubborn.sh a &"), run("sh stubborn.sh b &", { opId: "op2" })]);
      await other.run("sh stubborn.sh c &");
      const pids = await Promise.all([pidOf("a"), pidOf("b"), other.pidOf("c")]);
      const alive = () => pids.map((pid) => identify(pid) !== undefined);
      expect(await endProcesses({ runId, opId: "op" })).toBeGreaterThan(0);
      expect(alive()).toEqual([false, true, true]);
      await endProcesses({ runId });
      expect(alive()).toEqual([false, false, true]);
      expect(await endProcesses({ runId })).toBe(0);
    });

    test.runIf(linux)("ends a daemon with a new session, a new parent and no environment", async () => {
      const { run, pidOf, runId } = setUp();
      await run("(env -i setsid sh stubborn.sh a > /dev/null 2>&1 &)");
      const pid = await pidOf("a");
      await endProcesses({ runId });
      expect(identify(pid)).toBeUndefined();
    });

    test("ends what a killed covey left running", async () => {
      const { cwd, env, pidOf, runId } = setUp();
      const program = await buildProgram(`const sandbox = ${confined} ? { writable: ["."] } : undefined;
 await runCommand("sh stubborn.sh a", { ...options, owner, sandbox });`);
      const covey = spawn(process.execPath, [program, runId], { cwd, env, stdio: "ignore" });
      const pid = await pidOf("a");
      covey.kill("SIGKILL");
      await once(covey, "exit");
      expect(identify(pid)).toBeDefined();
      await endProcesses({ runId });
      expect(identify(pid)).toBeUndefined();
    });

    test("ends the commands of a nested run, which exits without waiting for them", async () => {
      const { run, pidOf, runId } = setUp();
      const program = await buildProgram('await runCommand("sh stubborn.sh a &", { ...options, owner });');
      expect(await run(`"${process.execPath}" "${program}" ${randomUUID()}`)).toMatchObject({ exitCode: 0 });
      const pid = await pidOf("a");
      await endProcesses({ runId });
      expect(identify(pid)).toBeUndefined();
    });

    test("spares the caller, even if the run started it", async () => {
      const { run, runId } = setUp();
      const program = await buildProgram(
        'await endProcesses(owner); (await import("node:fs")).writeFileSync("ok", "");',
      );
      await run(`"${process.execPath}" "${program}" ${runId}`);
      await expect.poll(async () => (await run("test -e ok", { opId: "look" })).exitCode, { timeout: 30_000 }).toBe(0);
    });

    test.runIf(existsSync("/bin/ps"))("ps shows the stamps too, for systems with no /proc", async () => {
      const { run, pidOf, runId } = setUp();
      await run("sh stubborn.sh a &");
      const pid = await pidOf("a");
      const stamps = () => tableFromPs(linux ? "e" : "-E").find((each) => each.pid === pid)?.stamps;
      await expect.poll(stamps, { timeout: 30_000 }).toEqual([expect.stringMatching(`^${ownerStamp({ runId })}`)]);
    });
  });
});

test("identify is steady for a live process, and undefined for none", () => {
  expect(identify(process.pid)).toEqual(expect.any(String));
  expect(identify(process.pid)).toBe(identify(process.pid));
  expect([0, -1, 1.5].map(identify)).toEqual([undefined, undefined, undefined]);
});
