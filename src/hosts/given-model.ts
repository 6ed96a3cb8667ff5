/** A model that the caller gives as an object, and not as a spec. */
import type { LanguageModelV3 } from "@ai-sdk/provider";
import { CoveyError } from "../common/errors.js";
import type { Model } from "../models/model.js";
import type { Project } from "./project.js";

export type GivenModel = LanguageModelV3 | Model;

/** The AI SDK names a provider with its API, as in `anthropic.messages`. */
const vendorOf = ({ provider }: LanguageModelV3) => provider.split(".")[0] ?? provider;

/** Its name in results, and under `models:` in config. */
export function specOfModel(model: GivenModel): string {
  return "doStream" in model ? `${vendorOf(model)}/${model.modelId}` : model.spec;
}

export async function givenModel(model: GivenModel, { config, env }: Project): Promise<Model> {
  if (!("doStream" in model)) return model;
  if (String(model.specificationVersion) !== "v3") {
    throw new CoveyError(`${specOfModel(model)} is not a version 3 language model. Pass one from AI SDK 6.`);
  }
  const [{ fromLanguageModel }, { configuredRates, lookUp }] = await Promise.all([
    import("../models/language-model.js"),
    import("../models/prices.js"),
  ]);
  const [spec, provider] = [specOfModel(model), vendorOf(model)];
  const own = config.models[spec] ?? {};
  const listing = await lookUp(provider, model.modelId);
  const rates = (inputTokens: number) => configuredRates(own) ?? listing?.rates(inputTokens);
  return fromLanguageModel(model, {
    spec,
    provider,
    env,
    rates,
    context: own.context ?? listing?.context,
    maxOutput: own.max_output,
  });
}
