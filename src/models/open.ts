import { CoveyError } from "../common/errors.js";
import { didYouMean } from "../common/nearest.js";
import type { ModelOptions } from "./config.js";
import { imageRuleOf } from "./images.js";
import { fromLanguageModel, fromStream } from "./language-model.js";
import type { Model } from "./model.js";
import { configuredRates, FREE, type Listing, lookUp } from "./prices.js";
import { API_PROVIDERS, type ApiProvider, OTHER_PROVIDERS } from "./providers.js";

export { fromLanguageModel, type ModelOptions };

/** Makes `provider/model`, or a provider's default model, ready to call. It makes no model call itself. */
export async function openModel(spec: string, options: ModelOptions): Promise<Model> {
  const [first = "", ...rest] = spec.trim().split("/");
  const prefix = first.toLowerCase();
  const name = rest.join("/") || undefined;
  if (prefix === "local") return (await import("./local/open.js")).openLocalModel(name, options);
  if (prefix === "script") return (await import("./script.js")).openScript(name, options);

  const providers = [...API_PROVIDERS, ...(options.providers ?? [])];
  const provider = providers.find((candidate) => candidate.name.toLowerCase() === prefix);
  if (provider) return openApiModel(provider, name, options);
  const known = [...providers.map((candidate) => candidate.name), ...OTHER_PROVIDERS];
  throw new CoveyError(
    `Unknown provider "${first}" in the model "${spec}".${didYouMean(prefix, known)} ` +
      `A model is written as provider/model, where the provider is one of ${known.join(", ")}.`,
  );
}

async function openApiModel(provider: ApiProvider, name: string | undefined, options: ModelOptions): Promise<Model> {
  const { env, signal } = options;
  const endpoint = provider.endpoint(env);
  await provider.signIn?.(signal);
  const id =
    name ??
    (typeof provider.defaultModel === "string" ? provider.defaultModel : await provider.defaultModel(endpoint, signal));
  const spec = `${provider.name}/${id}`;
  const config = options.models[spec] ?? options.models[provider.name] ?? {};

  const { connect } = await provider.load();
  const connection = await connect({
    ...endpoint,
    id,
    env,
    signal,
    sized: Boolean(config.context && config.max_output),
  });
  const listing: Listing | undefined = provider.prices === "listed" ? await lookUp(provider.name, id, env) : undefined;
  const fixed = configuredRates(config) ?? (provider.prices === "free" && !connection.hosted ? FREE : undefined);
  const context = connection.context ?? listing?.context ?? provider.context;
  // On a server of the user's own, any model can go by a vendor's name.
  const assumed = provider.name === "compat" || provider.name === "ollama" ? false : undefined;

  return fromStream(connection.stream, {
    spec,
    provider: provider.name,
    context: config.context,
    maxOutput: config.max_output,
    listed: { context, maxOutput: connection.maxOutput },
    images: imageRuleOf(id, config.images ?? connection.images ?? assumed),
    rates: (inputTokens) => fixed ?? listing?.rates(inputTokens),
    env,
    dialect: connection.dialect,
    transport: endpoint,
  });
}
