import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { Repository } from "../../../src/models/local/hub.js";
import { localStatus, openLocalModel } from "../../../src/models/local/open.js";
import { fetchWeights, locateWeights } from "../../../src/models/local/weights.js";
import { tempDir } from "../../support/files.js";
import { startHub } from "./hub.js";

const GGUF = Buffer.concat([Buffer.from("GGUF"), randomBytes(200_000)]);
const FILES = { "m.gguf": GGUF };

function download(url: string, path: string, progress = (_: any) => {}, signal?: AbortSignal) {
  return fetchWeights(new Repository("acme/tiny", { HF_ENDPOINT: url }, signal), "m.gguf", path, progress);
}

describe("downloading", () => {
  test("two at once leave one whole file, and report progress to the end", async () => {
    const [hub, dir, updates] = [await startHub(FILES), tempDir(), [] as any[]];
    await Promise.all([download(hub.url, `${dir}/m.gguf`, (u) => updates.push(u)), download(hub.url, `${dir}/m.gguf`)]);
    expect(readdirSync(dir)).toEqual(["m.gguf"]);
    expect(readFileSync(`${dir}/m.gguf`).equals(GGUF)).toBe(true);
    expect(updates.at(-1)).toMatchObject({ done: GGUF.length, total: GGUF.length });
  });

  test("goes on after a dropped connection", async () => {
    let drop = () => {};
    const hub = await startHub(FILES, (body, request, response) => {
      if (request.headers.range) return void response.end(body);
      response.write(body.subarray(0, 1000));
      drop = () => response.destroy();
    });
    const path = join(tempDir(), "m.gguf");
    await download(hub.url, path, () => drop());
    expect(readFileSync(path).equals(GGUF)).toBe(true);
    expect(hub.requests.filter((line) => line === "GET /storage/m.gguf")).toHaveLength(2);
  });

  test("keeps nothing of a corrupt file", async () => {
    const [hub, dir] = [await startHub(FILES, (body, _, response) => response.end(body.reverse())), tempDir()];
    await expect(download(hub.url, `${dir}/m.gguf`)).rejects.toThrow("did not match its checksum");
    expect(readdirSync(dir)).toEqual([]);
  });

  test("keeps nothing when interrupted", async () => {
    const hub = await startHub(FILES, (body, _, response) => response.write(body.subarray(0, 1000)));
    const [dir, stop] = [tempDir(), new AbortController()];
    await expect(download(hub.url, `${dir}/m.gguf`, () => stop.abort(), stop.signal)).rejects.toThrow(/abort/);
    expect(readdirSync(dir)).toEqual([]);
  });

  test("clears what a killed process left long ago, but not a draft in use", async () => {
    const [hub, dir] = [await startHub(FILES), tempDir()];
    for (const name of [".partial-old", ".partial-new"]) mkdirSync(join(dir, name));
    utimesSync(join(dir, ".partial-old"), 0, 0);
    await download(hub.url, `${dir}/m.gguf`);
    expect(readdirSync(dir)).toEqual([".partial-new", "m.gguf"]);
  });
});

describe("opening", () => {
  async function setUp(agree: boolean) {
    const hub = await startHub(FILES);
    const cwd = tempDir({ "notes.gguf": "not a model" });
    const env = { HF_ENDPOINT: hub.url, HOME: cwd, PATH: cwd };
    const asked: string[] = [];
    const downloads = { confirm: async (message: string) => asked.push(message) > 0 && agree, progress() {} };
    const options = { env, cwd, models: {}, downloads, signal: new AbortController().signal };
    return { hub, cwd, env, asked, open: (name?: string) => openLocalModel(name, options) };
  }

  test("asks before it touches the network or the disk, and a refusal says how to get a model", async () => {
    const { hub, cwd, env, asked, open } = await setUp(false);
    await expect(open()).rejects.toThrow(/--yes[\s\S]*API_KEY[\s\S]*Ollama[\s\S]*local\/FILE.gguf[\s\S]*script\/FILE/);
    expect(asked).toEqual([expect.stringMatching(/runtime.*3\.4 GB.*SmolLM2.*\.cache.covey/)]);
    expect(hub.requests).toEqual([]);
    expect(existsSync(join(cwd, ".cache"))).toBe(false);
    expect(await localStatus(env)).toEqual({ usable: false, detail: expect.stringContaining("--yes") });
  });

  test.each([
    ["acme/tiny/other.gguf", "answered 404. Check the name"],
    ["acme/tiny/m.gguf", "npm is not on PATH"],
    ["missing.gguf", "There is no model file at"],
    ["models/missing.GGUF", "There is no model file at"],
    ["acme/../../m.gguf", "There is no model file at"],
    ["notes.gguf", "is not a GGUF file"],
  ])("%s: %s", async (name, message) => {
    const { open } = await setUp(true);
    await expect(open(name)).rejects.toMatchObject({ name: "CoveyError", message: expect.stringContaining(message) });
  });

  test("a file that exists comes before a name on the hub", () => {
    const home = tempDir({ "a/b/c.gguf": "GGUF" });
    const path = join(home, "a/b/c.gguf");
    expect(locateWeights("a/b/c.gguf", home, {})).toEqual({ path });
    expect(locateWeights("~/a/b/c.gguf", dirname(path), { HOME: home })).toEqual({ path });
    expect(locateWeights("a/b/d.gguf", home, { HOME: home }).source).toEqual({ repository: "a/b", file: "d.gguf" });
  });
});
