import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { JOURNAL_VERSION } from "../../src/engine/events.js";
import { resume, showOp, showRun } from "../../src/index.js";
import { tempDir } from "../support/files.js";
import { cleanEnv } from "../support/project.js";

/** vN/ is a run that covey stored at journal version N, stopped at a question. Never make one again. */
const FIXTURES = join(import.meta.dirname, "../fixtures/runs");

test.for(Array.from({ length: JOURNAL_VERSION }, (_, i) => `v${i + 1}`))(
  "a run stored as %s opens whole and goes on",
  async (version) => {
    const cwd = tempDir({
      "script.yaml": readFileSync(join(FIXTURES, "script.yaml")),
      ".covey/roles/lead.md": "---\ntools: swarm_spawn\n---\nLead.",
    });
    cpSync(join(FIXTURES, version), join(cwd, ".covey/runs"), { recursive: true });
    const options = { cwd, env: cleanEnv() };
    expect(await showRun("last", options)).toMatchObject({
      run_id: readdirSync(join(FIXTURES, version))[0],
      status: "needs_user_input",
      questions: [{ id: "plums-q1", options: ["one", "six"] }],
      verdicts: [{ op_id: "review", approved: false }],
      usage: { steps: 9 },
    });
    expect(await showOp("last", "lead.w2", options)).toContainEqual({ type: "reply", text: "Two pears." });
    expect(await resume("last", { ...options, answers: { "plums-q1": "six" } })).toMatchObject({
      status: "ok",
      result: "Eleven pieces of fruit.",
      usage: { steps: 13 },
    });
  },
);
