import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CoveyError } from "../../src/common/errors.js";
import { ArtifactCopy } from "../../src/store/shared/artifact-copy.js";
import { SharedRun } from "../../src/store/shared/shared-run.js";
import { addContext } from "../../src/workspace/context.js";
import { tempDir, writeFiles } from "../support/files.js";
import { project } from "../tools/support.js";

describe("files", () => {
  test("keep their paths; the user may add secrets by name and files from outside", async () => {
    const { context, call, outer } = project({ ".env": "KEY=1", "src/a.ts": "a", "src/.env": "", "src/lib/b.ts": "" });
    writeFiles(outer, { "x/notes.md": "x", "y/notes.md": "y", "docs/c.md": "", "docs/id_rsa": "" });
    const paths = ["src", "src/a.ts", ".env", "../x/notes.md", join(outer, "y/notes.md"), "../docs"];
    expect(await addContext({ paths, diff: false, by: "user" }, context)).toEqual([
      ...["src/a.ts", "src/lib/b.ts", ".env", "notes.md", "notes-2.md", "docs/c.md"],
    ]);
    expect(await call("read_file", { path: "../_context/.env" })).toBe("1\tKEY=1");
    expect(await call("read_file", { path: "../_context/notes-2.md" })).toBe("1\ty");
  });

  test("a secret one stays off shared storage, whatever its copy is called", async () => {
    const { context, call, dir, artifactRoot } = project({ ".npmrc": "KEY" });
    const named = [".kube/config", ".docker/config.json", ".aws/config", "a/credentials", "b/credentials", ".npmrc"];
    const home = tempDir({ "app/config": "plain", "vault/token": "KEY" });
    writeFiles(home, Object.fromEntries([...named, ".ssh/keys/deploy"].map((name) => [name, "KEY"])));
    symlinkSync(join(home, ".ssh/keys/deploy"), join(dir, "link"));
    symlinkSync(join(home, "vault"), join(home, ".gnupg"));
    const outside = [...named, ".ssh/keys", ".gnupg/token", "app/config"].map((name) => join(home, name));
    await addContext({ paths: [".npmrc", "link", ...outside], diff: false, by: "user" }, context);
    const sent = await new ArtifactCopy(artifactRoot, new SharedRun("r1", tempDir(), {})).send("_context");
    expect(Object.keys(sent)).toEqual(["_context/config-3"]);
    expect(await call("read_file", { path: "../_context/_secret/config" })).toBe("1\tKEY");
  });

  test("a refused request copies nothing", async () => {
    const { context, artifactRoot } = project({ "a.ts": "" });
    const request = addContext({ paths: ["a.ts", "b.ts"], diff: false, by: "user" }, context);
    await expect(request).rejects.toThrow(new CoveyError('b.ts does not exist. Did you mean "a.ts"?'));
    expect(existsSync(join(artifactRoot, "_context"))).toBe(false);
  });
});

describe("the diff", () => {
  async function diffOf(context, base?: string) {
    const [name] = await addContext({ paths: [], diff: true, base, by: "user" }, context);
    return readFileSync(join(context.artifactRoot, "_context", name), "utf8");
  }
  const filesOf = (diff) => Array.from(diff.matchAll(/^diff --git a\/(.*) b\//gm), (match) => match[1]);

  function branch() {
    const made = project({ ".gitignore": "*.log", ".env": "OLD_KEY", kept: "1\n", edited: "1\n", gone: "bye\n" });
    made.git("init", "-b", "main");
    made.git("add", ".");
    made.git("commit", "-m", "first");
    made.git("switch", "-c", "feature");
    writeFiles(made.dir, { committed: "c\n" });
    made.git("add", ".");
    made.git("commit", "-m", "second");
    writeFiles(made.dir, { edited: "2\n", "new é*": "n\n", "a.log": "l", ".env": "NEW_KEY", "k/tls.pem": "NEW_KEY" });
    rmSync(join(made.dir, "gone"));
    return made;
  }

  test("holds all work since the fork, without secrets, and leaves the index alone", async () => {
    const { context, dir } = branch();
    const index = readFileSync(join(dir, ".git/index"));
    const diff = await diffOf(context);
    expect(filesOf(diff)).toEqual(["committed", "edited", "gone", "new é*"]);
    expect(diff).not.toContain("_KEY");
    expect(readFileSync(join(dir, ".git/index"))).toEqual(index);
  });

  test.for(["", "sub"])("lacks what .worktreeinclude lists and git no longer has, in the folder '%s'", async (sub) => {
    const files = { "sub/local.json": "KEY\n", "sub/local.old": "KEY\n", "sub/local.kept": "1\n", "sub/gone": "1\n" };
    const { context, git, dir } = project({ ...files, ".worktreeinclude": "/sub/local.*\n" });
    git("init", "-b", "main");
    git("add", ".");
    git("commit", "-m", "first");
    git("switch", "-c", "feature");
    git("rm", "--cached", "sub/local.json");
    git("rm", "sub/local.old", "sub/gone");
    git("commit", "-m", "second");
    writeFiles(dir, { "sub/.gitignore": "local.*\n", "sub/local.kept": "2\n" });
    const diff = await diffOf({ ...context, projectDir: join(dir, sub) });
    expect(filesOf(diff)).toEqual([".gitignore", "gone", "local.kept"].map((name) => (sub ? name : `sub/${name}`)));
  });

  test("takes a base, and never replaces an earlier diff", async () => {
    const { context, call } = branch();
    expect(filesOf(await diffOf(context, "HEAD"))).toEqual(["edited", "gone", "new é*"]);
    expect(await call("add_context", { diff: true })).toBe("Added ../_context/diff-2.patch, ../_context/commits.txt");
    expect(await call("add_context", { diff: true })).toBe("Added ../_context/diff-2.patch, ../_context/commits.txt");
    await expect(diffOf(context, "--cached")).rejects.toThrow(/"--cached" is not a branch/);
  });

  test("runs no diff, text conversion or monitor program", async () => {
    const { context, git, outer, dir } = branch();
    writeFiles(dir, { ".git/info/attributes": "* diff=mine" });
    for (const key of ["diff.external", "diff.mine.textconv", "core.fsmonitor"]) {
      git("config", key, `touch '${outer}/ran' #`);
    }
    expect(await diffOf(context)).toContain("-1\n+2\n");
    expect(existsSync(join(outer, "ran"))).toBe(false);
  });

  test("covers only the project, in a subfolder of a repository with no commits", async () => {
    const { context, git, outer } = project({ a: "a\n", ".npmrc": "token" });
    git("init", outer);
    writeFiles(outer, { other: "o\n" });
    git("add", outer);
    writeFiles(context.projectDir, { b: "b\n" });
    expect(filesOf(await diffOf(context))).toEqual(["a", "b"]);
  });

  test("says when there is no repository, or no change", async () => {
    const { context, git } = project();
    await expect(diffOf(context)).rejects.toThrow(/not in a git repository/);
    git("init");
    expect(await diffOf(context)).toBe("No changes.\n");
  });
});
