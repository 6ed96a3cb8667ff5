/** Finds changes that could make a check pass without the work being done. They may be right, so they are only named. */
import { TEST_FILE } from "../common/test-file.js";
import { listOf } from "../common/text.js";
import type { Change, Doubt } from "../engine/changes.js";
import type { Comparison } from "./compare.js";
import { namedBy } from "./named-files.js";

/** Such files may hold tests beside their code. */
const MAY_HOLD_TESTS = /\.rs$/;
const SKIP =
  /\b(?:it|test|describe|suite|context)\.(?:skip|skipIf|todo|only|fixme)\b|\bx(?:it|test|describe)\b ?[("']|\b(?:skip|todo): ?(?:true|["'])|\b(?:t|this)\.[sS]kip\w*\(|\bpytest\.(?:mark\.)?(?:skip|xfail)|@(?:unittest\.)?(?:skip|expectedFailure)|\.skipTest\(|@(?:Disabled|Ignore)\b|#\[ignore\b/g;
/** Each captures a test's name. */
const TESTS = [
  /^[ \t]*(?:await )?x?(?:it|test)(?:\.\w+)?[( ]\s{0,40}(["'`].{1,300}?["'`])/gm,
  /^[ \t]*(?:async |public )?(?:def|func|function|void) ([tT]est\w*)/gm,
  /(?:#\[(?:\w+::)?test\]|@Test\b)[^{};]{0,200}?(?:fn|void|fun) (\w+)/g,
];
const MOST_FILES_READ = 200;

/** `who` made the changes. */
export async function doubtsAbout(
  files: Change[],
  checks: string[],
  comparison: Comparison,
  who = "The run",
): Promise<Doubt[]> {
  const old = files.filter(({ status }) => status !== "added");
  const paths = old.map(({ path, old_path = path }) => old_path);
  const doubts: Doubt[] = [];
  for (const check of old.length > 0 ? new Set(checks) : []) {
    const named = await namedBy(check, paths, comparison);
    if (named.length === 0) continue;
    const message = `${who} changed ${listOf(named)}, which its check \`${check}\` names, so a pass may prove less.`;
    doubts.push({ code: "check-changed", message });
  }
  const weakened = await weakenedTests(old, comparison);
  if (weakened.length > 0) {
    doubts.push({ code: "tests-weakened", message: `${who} deleted or skipped existing tests: ${listOf(weakened)}.` });
  }
  return doubts;
}

async function weakenedTests(files: Change[], comparison: Comparison): Promise<string[]> {
  const found: string[] = [];
  let read = 0;
  for (const { path, old_path = path, status, added, removed } of files) {
    const isTest = TEST_FILE.test(old_path);
    if (isTest && (status === "deleted" || !TEST_FILE.test(path))) found.push(`${old_path} (${status})`);
    else if ((isTest || MAY_HOLD_TESTS.test(path)) && added + removed > 0 && read++ < MOST_FILES_READ) {
      const [before, after] = await comparison.texts(path, old_path);
      const kept = new Set(testsIn(after));
      const gone = testsIn(before).filter((name) => !kept.has(name));
      const skips = (text: string) => text.match(SKIP)?.length ?? 0;
      if (skips(after) > skips(before)) found.push(`${path} (skips more)`);
      if (gone.length > 0) found.push(`${path} (no longer has ${listOf(gone, 3)})`);
    }
  }
  return found;
}

function testsIn(text: string): string[] {
  return TESTS.flatMap((pattern) => Array.from(text.matchAll(pattern), ([, name = ""]) => name.replace(/['`]/g, '"')));
}
