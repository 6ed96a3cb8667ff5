/** covey as a user gets it: installed outside the checkout, from a tarball and from a git URL. Needs the npm registry. */
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { EXAMPLES, shop } from "../../library/examples.js";
import { ROOT } from "../../support/cli.js";
import { writeFiles } from "../../support/files.js";

const GOAL = "Review src/ and report the real defects";

const top = realpathSync(mkdtempSync(join(tmpdir(), "covey-package-")));
const source = join(top, "source");
const tarball = join(top, `covey-${manifest.version}.tgz`);
afterAll(() => rmSync(top, { recursive: true, force: true }));

const npm = (cwd, ...args) => execa("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd });
const run = (program, args, { cwd, env }) =>
  execa(program, args, { cwd, env, extendEnv: false, stripFinalNewline: false });
const tool = (name, cwd, ...args) => execa(join(ROOT, "node_modules/.bin", name), args, { cwd });
const pinned = (name) => `${name}@${manifest.devDependencies[name] ?? manifest.dependencies[name]}`;

/** A new project with these packages installed. */
async function consumer(name, ...packages) {
  const dir = join(top, name);
  writeFiles(dir, { "package.json": '{"private": true, "type": "module"}' });
  await npm(dir, "install", ...packages);
  return dir;
}

// The working tree, committed in a copy: the suite tests what is on disk, and builds nothing in the checkout.
beforeAll(async () => {
  const { stdout } = await execa("git", ["ls-files", "-zco", "--exclude-standard"], { cwd: ROOT });
  for (const file of stdout.split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(source, file));
  }
  const git = execa({ cwd: source, env: { PATH: process.env.PATH, HOME: top }, extendEnv: false });
  await git`git init -q`;
  await git`git add -A`;
  await git`git -c user.name=test -c user.email=test@example.com commit -qm source`;
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  await npm(source, "pack", "--pack-destination", top);
});

test("publint finds no fault in the tarball", async () => {
  expect((await tool("publint", top, "run", tarball, "--strict")).stdout).toContain("All good");
});

describe.each([
  {
    route: "npm pack, globally",
    async install() {
      mkdirSync(join(top, "global"));
      await npm(top, "install", "--global", "--prefix", join(top, "global"), tarball);
      return join(top, "global/bin/covey");
    },
  },
  {
    route: "a git URL, in a project",
    install: async () => join(await consumer("git", `git+${pathToFileURL(source)}`), "node_modules/.bin/covey"),
  },
])("installed from $route", ({ install }) => {
  let covey = "";
  beforeAll(async () => {
    covey = await install();
  });

  test.each([
    ["on the scripted model", ["--model", `script/${join(source, "examples/review.script.yaml")}`], 0],
    ["over HTTP", [], 11],
  ])("a flow reviews the shop %s", async (_, flags, requests) => {
    const where = await shop();
    const result = JSON.parse((await run(covey, ["flow", GOAL, "--json", ...flags], where)).stdout);
    expect(result).toMatchObject({
      status: "ok",
      result: expect.stringMatching(/^# Four defects/),
      usage: { steps: 11 },
    });
    expect(where.server.requests).toHaveLength(requests);
  });

  test("the built-in plans and ripgrep are there", async () => {
    const where = await shop();
    expect((await run(covey, ["check", "audit"], where)).stdout).toContain("0 errors, 0 warnings");
    const search = { calls: [{ tool: "search", input: { pattern: "function subtotal" } }] };
    writeFiles(where.cwd, { "replies.json": JSON.stringify({ main: [search, "Found."] }) });
    await run(covey, ["agent", "Find it", "--model", "script/replies.json"], where);
    expect((await run(covey, ["show", "last", "--op", "main"], where)).stdout).toContain("src/cart.js");
  });

  test.each(["agent Go", "worker"])("without Temporal's packages, covey %s says what to install", async (command) => {
    const where = await shop();
    // The address is the test's own model server, and is never called.
    const args = [...command.split(" "), "--temporal", new URL(where.server.url).host];
    const { exitCode, stderr } = await run(covey, args, where).catch((error) => error);
    const peers = Object.entries(manifest.peerDependencies).map(([name, version]) => `${name}@${version}`);
    expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/^error: Temporal's packages are not installed/)]);
    expect(stderr).toContain(`npm install ${peers.join(" ")}`);
    expect(existsSync(join(where.cwd, ".covey/runs"))).toBe(false);
  });

  test("covey ui serves its page, and all that the page names", async () => {
    const ui = run(covey, ["ui"], await shop());
    onTestFinished(() => void ui.kill("SIGKILL"));
    const url = String(await Promise.race([once(ui.stdout, "data"), ui])).trim();
    const links = (await (await fetch(url)).text()).match(/(?<=(?:src|href)=")[^"]+/g);
    expect(links.join()).toMatch(/\.css.*\.js/);
    for (const link of links) {
      const response = await fetch(new URL(link, url));
      expect([link, response.status, (await response.text()).length > 100]).toEqual([link, 200, true]);
    }
    ui.kill("SIGINT");
    expect((await ui).exitCode).toBe(0);
  });
});

describe("a strict TypeScript project", () => {
  const compilerOptions = {
    strict: true,
    exactOptionalPropertyTypes: true,
    skipLibCheck: false,
    module: "nodenext",
    target: "es2023",
    types: ["node"],
    rootDir: ".",
    outDir: "out",
  };
  let dir = "";
  beforeAll(async () => {
    dir = await consumer("typed", tarball, pinned("@types/node"));
  });

  async function compile(files, more = {}) {
    const tsconfig = { compilerOptions: { ...compilerOptions, ...more }, files: Object.keys(files) };
    writeFiles(dir, { ...files, "tsconfig.json": JSON.stringify(tsconfig) });
    await tool("tsc", dir);
  }

  test("type-checks with covey alone, and is told of its mistakes", async () => {
    const code = `
      export * from "covey";
      export * from "covey/testing";
      import { flow, runPlan, type RunStatus } from "covey";
      export const status: RunStatus = (await flow("Go")).status;
      // @ts-expect-error
      flow("Go", { access: "root" });
      // @ts-expect-error
      flow("Go", { model: {} });
      // @ts-expect-error
      runPlan({ agents: [] });`;
    await compile({ "alone.ts": code }, { lib: ["es2023"] });
    expect(readdirSync(join(dir, "out"))).toEqual(["alone.js"]);
  });

  test.each([
    ["AI SDK 6 and Zod 3", [pinned("ai"), pinned("@ai-sdk/openai-compatible"), "zod@3.25.76"]],
    ["AI SDK 7 and an older Zod 4", ["ai@7.1.5", "@ai-sdk/openai-compatible@3.0.103", "zod@4.1.8"]],
  ])("type-checks and runs the docs' examples with %s", async (_, packages) => {
    await npm(dir, "install", "--save-exact", ...packages);
    // The AI SDK's own declarations do not pass with exact optional properties.
    const lenient = { exactOptionalPropertyTypes: false };
    await compile(Object.fromEntries(EXAMPLES.map(({ code }, index) => [`${index}.ts`, code])), lenient);
    for (const [index, { prints }] of EXAMPLES.entries()) {
      const { stdout, stderr } = await run(process.execPath, [join(dir, `out/${index}.js`)], await shop());
      expect({ stdout, stderr }).toEqual({ stdout: expect.stringMatching(prints), stderr: "" });
    }
  });
});
