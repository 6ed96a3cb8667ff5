/** What is installed and usable, and how to fix what is not. It calls no model. */
import { CoveyError } from "../common/errors.js";
import { count } from "../common/text.js";
import { detectModel, surveyProviders } from "../models/detect.js";
import { tryGit } from "../workspace/git.js";
import type { ProjectOptions } from "./options.js";
import { openProject, type Project, projectDir } from "./project.js";

export interface Finding {
  name: string;
  /** `absent`: optional and not there. `broken`: a run will fail until it is fixed. */
  status: "ok" | "absent" | "warning" | "broken";
  /** What was found, or how to fix it. */
  detail: string;
}

const optional = (name: string, usable: boolean, detail: string): Finding => ({
  name,
  status: usable ? "ok" : "absent",
  detail,
});

async function attempt(name: string, look: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await look();
  } catch (error) {
    if (!(error instanceof CoveyError)) throw error;
    return [{ name, status: "broken", detail: error.message }];
  }
}

export async function doctor(options: ProjectOptions = {}): Promise<Finding[]> {
  const { env = process.env } = options;
  const dir = projectDir(options);
  const [{ localStatus }, { surveyCodingAgents }, { sandboxStatus }] = await Promise.all([
    import("../models/local/open.js"),
    import("../agents/coding/survey.js"),
    import("../workspace/sandbox.js"),
  ]);
  const [project, agents, providers, local, git, sandbox] = await Promise.all([
    attempt("config", async () => projectFindings(await openProject(options))),
    surveyCodingAgents(env),
    surveyProviders(env),
    localStatus(env),
    tryGit(["--version"], { cwd: dir, env }),
    sandboxStatus(env),
  ]);
  return [
    { name: "node", status: "ok", detail: process.version },
    optional(
      "git",
      git !== undefined,
      git ?? "Not on PATH. Install it for --diff, and for agents to edit side by side.",
    ),
    optional("sandbox", sandbox.on, sandbox.detail),
    ...project,
    ...[...agents, ...providers].map(({ provider, usable, spec, detail }) =>
      optional(provider, usable, spec ? `${spec}: ${detail}` : detail),
    ),
    optional("local", local.usable, local.detail),
  ];
}

async function projectFindings(project: Project): Promise<Finding[]> {
  return [
    { name: "config", status: "ok", detail: count(project.roles.size, "role") },
    ...project.warnings.map((detail): Finding => ({ name: "config", status: "warning", detail })),
    await modelFinding(project),
  ];
}

async function modelFinding({ config, env }: Project): Promise<Finding> {
  const { model } = config.settings;
  const { spec, why } = model ? { spec: model, why: "your settings name it" } : await detectModel(env);
  return { name: "model", status: "ok", detail: `Runs use ${spec}, as ${why}.` };
}
