/** Which model serves which agent. Each is opened once, before any op starts, so that a fault costs nothing. */

import { roleNamed } from "../agents/assign.js";
import { type CodingAgent, isCodingSpec, isPriced, openCodingAgent } from "../agents/coding/agent.js";
import { codingExecutor } from "../agents/coding/executor.js";
import { billingNotice, findModel, surveyCodingAgents } from "../agents/coding/survey.js";
import { ToolServer } from "../agents/coding/tool-server.js";
import { CounterTrial } from "../agents/counter-trial.js";
import type { Executor } from "../agents/executor.js";
import { modelExecutor } from "../agents/loop.js";
import { OWN_ROLES } from "../agents/roles/role.js";
import type { ProviderGate, Route } from "../agents/step.js";
import { CacheWarmer } from "../agents/warm-cache.js";
import { writtenId } from "../common/copy-names.js";
import { CoveyError, rethrowAs } from "../common/errors.js";
import { PLANNER } from "../engine/presets.js";
import type { Settings } from "../engine/settings.js";
import { keyedModels, type ProviderStatus } from "../models/detect.js";
import { isLocalSpec } from "../models/local/last-resort.js";
import type { DownloadPrompts, Model, Rates } from "../models/model.js";
import { openModel } from "../models/open.js";
import { Pacer } from "../models/pacer.js";
import { FREE } from "../models/prices.js";
import { isScriptModel, isScriptSpec, type ScriptModel } from "../models/script.js";
import { ImageWarnings } from "./image-warnings.js";
import type { Member } from "./members.js";
import type { Progress } from "./progress.js";
import type { Project } from "./project.js";

const BARE_NAMES = ["opus", "sonnet", "haiku", "inherit"];

export interface CrewOptions {
  project: Project;
  settings: Settings;
  progress: Progress;
  downloads: DownloadPrompts;
  signal: AbortSignal;
  /** The models that the caller gave ready made, and the names of those that are for one agent, by its id. */
  given: Model[];
  agentModels: Record<string, string>;
}

export interface Quote {
  spec: string;
  rates: Rates | undefined;
}

export class ModelPool {
  private readonly routes = new Map<string, Route>();
  private readonly gates = new Map<string, ProviderGate>();
  private readonly codingAgents = new Map<string, CodingAgent>();
  private readonly imageWarnings = new ImageWarnings();
  private readonly toolServer = new ToolServer();
  /** The coding agents that are logged in, once they have been looked for. */
  private loggedIn?: ProviderStatus[];
  /** The run's model, once one has been named or needed. */
  defaultSpec: string | undefined;

  constructor(private readonly options: CrewOptions) {
    this.defaultSpec = options.settings.model;
  }

  /** Opens what `members` need. Throws a `CoveyError` if a model is unusable, or has no price under a cost cap. */
  prepare(members: readonly Member[]): Promise<void> {
    return this.openFor(members).catch(rethrowAs("no-model"));
  }

  private async openFor(members: readonly Member[]): Promise<void> {
    const { progress } = this.options;
    const working = members.filter(({ spare }) => !spare);
    const unnamed = working.filter((member) => !this.namedFor(member));
    // Where the plan names every agent's model, covey's own ops use one of those.
    if (unnamed.every(({ role }) => OWN_ROLES.includes(role))) {
      this.defaultSpec ??= working.map((member) => this.namedFor(member)).find(Boolean);
    }
    if (unnamed.length > 0 && !this.defaultSpec) {
      const { spec, why, caveat } = await findModel(await this.findLoggedIn(), this.options.project.env);
      progress.info(`Using ${spec}, as ${why}. Choose another with --model.`);
      if (caveat) progress.warn("weak-model", caveat);
      this.defaultSpec = spec;
    }
    for (const member of members) {
      await this.open(this.specFor(member));
      const fallback = this.fallbackFor(member);
      if (fallback) await this.open(fallback);
    }
    // A planner that is itself a coding agent may give work to the user's others.
    const planner = members.find(({ role }) => role === PLANNER.role);
    if (planner && this.codingAgents.has(this.specFor(planner))) await this.findLoggedIn();
  }

  /** For prepared members whose ops have a `max_cost`. Throws a `CoveyError` if it could not be kept. */
  async requirePrices(members: readonly Member[]): Promise<void> {
    for (const spec of new Set(
      members.flatMap((member) => [this.specFor(member), this.fallbackFor(member) ?? []].flat()),
    )) {
      const agent = this.codingAgents.get(spec);
      const priced = agent ? await isPriced(agent, this.options.project.env) : this.route(spec).model.rates(1);
      if (!priced) throw unpriced((agent ?? this.route(spec).model).spec, "An op's max_cost");
    }
  }

  /** For an estimate, so it downloads nothing. Throws a `CoveyError` if the member's model is unusable. */
  async quote(member: Member): Promise<Quote> {
    const name = this.specFor(member) || (await findModel(await this.findLoggedIn(), this.options.project.env)).spec;
    if (isLocalSpec(name) && !this.routes.has(name)) return { spec: name, rates: FREE };
    await this.open(name);
    const agent = this.codingAgents.get(name);
    const priced = agent ? await agent.pricesOf({}) : this.route(name).model;
    return { spec: (agent ?? this.route(name).model).spec, rates: priced.rates(1) };
  }

  /** `member` has been prepared. */
  executorFor(member: Member): { spec: string; executor: Executor } {
    return this.executorOf(this.specFor(member), this.fallbackFor(member));
  }

  /** Of the images among these artifacts that an open model cannot be sent. */
  warnOfImages(root: string, paths: readonly string[]): void {
    const models = Array.from(this.routes.values(), ({ model }) => model);
    this.imageWarnings.give(root, paths, models, this.options.progress.warn);
  }

  /** What a planner may choose from, the default first. Under a cost cap that is only what has been priced. */
  usableModels(): string[] {
    const { project, settings } = this.options;
    const own = this.defaultSpec && (this.routes.get(this.defaultSpec)?.model.spec ?? this.defaultSpec);
    const agents = (this.loggedIn ?? []).filter(({ doubtful }) => !doubtful).map(({ provider }) => provider);
    const others =
      settings.maxCost === undefined && !this.script
        ? [...Object.values(project.config.aliases), ...agents, ...keyedModels(project.env)]
        : [];
    return [...new Set([...(own ? [own] : []), ...others])];
  }

  /** The scripts that are in use. */
  scripts(): ScriptModel[] {
    return [...new Set(this.routes.values())].map(({ model }) => model).filter(isScriptModel);
  }

  async close(): Promise<void> {
    await Promise.all([...new Set(this.routes.values())].map(({ model }) => model.close?.()));
    await this.toolServer.close();
  }

  private executorOf(spec: string, fallbackSpec?: string): { spec: string; executor: Executor } {
    const agent = this.codingAgents.get(spec);
    if (agent) {
      const fallback = fallbackSpec ? this.executorOf(fallbackSpec) : undefined;
      const executor = codingExecutor(agent, this.toolServer, fallback?.spec === agent.spec ? undefined : fallback);
      return { spec: agent.spec, executor };
    }
    const route = this.route(spec);
    const fallback = fallbackSpec ? this.route(fallbackSpec) : undefined;
    return { spec: route.model.spec, executor: modelExecutor(route, fallback === route ? undefined : fallback) };
  }

  private async findLoggedIn(): Promise<ProviderStatus[]> {
    this.loggedIn ??= (await surveyCodingAgents(this.options.project.env)).filter(({ usable }) => usable);
    return this.loggedIn;
  }

  private resolve(name: string | undefined): string | undefined {
    if (name === undefined) return undefined;
    const { aliases } = this.options.project.config;
    const bare = name.toLowerCase();
    if (Object.hasOwn(aliases, bare)) return aliases[bare];
    return BARE_NAMES.includes(bare) ? undefined : name;
  }

  /** The script that stands in for every model, if the run has one. */
  private get script(): string | undefined {
    const spec = this.resolve(this.options.settings.model);
    return isScriptSpec(spec) ? spec : undefined;
  }

  private namedFor({ id = "", role, model, instead, only }: Member): string | undefined {
    if (only) return this.resolve(only);
    const { settings, project, agentModels } = this.options;
    const own = Object.hasOwn(agentModels, writtenId(id)) ? agentModels[writtenId(id)] : model;
    const replaced = Object.hasOwn(settings.roleModels, role) ? settings.roleModels[role] : undefined;
    const chosen = instead ?? own ?? replaced;
    if (this.script) return isScriptSpec(chosen) && this.given(chosen) ? chosen : this.script;
    return this.resolve(chosen ?? roleNamed(project.roles, role).model);
  }

  private given(spec: string | undefined): Model | undefined {
    return this.options.given.find((model) => model.spec === spec);
  }

  private specFor(member: Member): string {
    return this.namedFor(member) ?? this.resolve(this.defaultSpec) ?? this.defaultSpec ?? "";
  }

  private fallbackFor(member: Member): string | undefined {
    if (this.script) return undefined;
    const { roles, config } = this.options.project;
    const agent = this.codingAgents.get(this.specFor(member));
    const { spec } = agent ?? this.route(this.specFor(member)).model;
    const named = roleNamed(roles, member.role).fallback ?? config.models[spec]?.fallback ?? config.fallback;
    const fallback = this.resolve(named);
    // A model hands over in the middle of a step, which only another model can take up.
    if (agent || !fallback || !isCodingSpec(fallback)) return fallback;
    this.options.progress.warn(
      "no-fallback",
      `${spec} has no fallback: ${fallback} is a coding agent, which cannot take over from a model.`,
    );
    return undefined;
  }

  private route(spec: string): Route {
    const route = this.routes.get(spec);
    if (!route) throw new Error(`the model "${spec}" was not opened`);
    return route;
  }

  private async open(spec: string): Promise<void> {
    if (this.routes.has(spec) || this.codingAgents.has(spec)) return;
    const given = this.given(spec);
    if (isCodingSpec(spec) && !given) return this.openAgent(spec);
    const { project, settings, progress, downloads, signal } = this.options;
    const { env, dir: cwd, config, providers } = project;
    const model = given ?? (await openModel(spec, { env, cwd, models: config.models, providers, downloads, signal }));
    const gate = this.gates.get(model.provider) ?? {
      pacer: new Pacer(),
      warmer: new CacheWarmer(),
      trial: new CounterTrial(),
    };
    this.gates.set(model.provider, gate);
    const route = { model, gate };
    this.routes.set(spec, route).set(model.spec, route);
    if (model.provider === "script") progress.info(`Replies are scripted (${model.spec}): no model is called.`);
    if (settings.maxCost !== undefined && !model.rates(1)) throw unpriced(model.spec);
  }

  private async openAgent(spec: string): Promise<void> {
    const { project, settings, progress } = this.options;
    const { maxCost, maxTokens, maxSteps, concurrency } = settings;
    const agent = await openCodingAgent(spec, project.env, project.config);
    if (maxCost !== undefined && !(await isPriced(agent, project.env))) throw unpriced(agent.spec);
    if (this.codingAgents.size === 0 && (maxCost ?? maxTokens ?? maxSteps) !== undefined) {
      progress.warn(
        "loose-cap",
        "Coding agents make their own model calls, and covey can stop them only between calls. A cap can be passed " +
          `by one call (two for Codex) for each agent at work, and up to ${concurrency} work at once.`,
      );
    }
    if (![...this.codingAgents.values()].some(({ provider }) => provider === agent.provider)) {
      const billing = await billingNotice(agent, project.env, this.loggedIn);
      if (billing) progress.info(billing);
    }
    this.codingAgents.set(spec, agent);
  }
}

function unpriced(spec: string, cap = "--max-cost"): CoveyError {
  return new CoveyError(
    `${cap} cannot be kept, as the price of ${spec} is unknown. ` +
      "Give it in .covey/config.yaml, in US dollars per million tokens:\n" +
      `  models:\n    ${spec}: {price: {input: 3, output: 15}}`,
    { code: "unknown-price" },
  );
}
