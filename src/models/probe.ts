import * as z from "zod";
import { CoveyError } from "../common/errors.js";
import type { Endpoint, Target } from "./connection.js";
import { rootMessage } from "./failure.js";
import type { Limits } from "./limits.js";
import { textOf } from "./transport.js";

const PROBE_MS = 5000;
const EMBEDDING = /embed/i;

const CompatModels = z.object({ data: z.array(z.object({ id: z.string().min(1) })) });
const tokens = z.int().positive().optional().catch(undefined);
const Sizes = z.object({ n_ctx: tokens, context_length: tokens, max_completion_tokens: tokens });
const SizedModel = Sizes.extend({
  id: z.string(),
  owned_by: z.unknown().optional(),
  /** llama-server's. Its `n_ctx_train` is not what a request gets. */
  meta: Sizes.optional().catch(undefined),
  /** OpenRouter's. */
  top_provider: Sizes.optional().catch(undefined),
  architecture: z
    .object({ input_modalities: z.array(z.string()) })
    .optional()
    .catch(undefined),
  /** vLLM's. */
  max_model_len: tokens,
  /** Groq's. */
  context_window: tokens,
  /** Mistral's. */
  max_context_length: tokens,
  /** LM Studio's. */
  loaded_context_length: tokens,
});
const SizedModels = z.object({ data: z.array(SizedModel.optional().catch(undefined)) });
const OllamaModels = z.object({
  models: z.array(z.object({ name: z.string(), context_length: z.number().nullish() })),
});
const OllamaDetails = z.object({
  error: z.string().nullish(),
  capabilities: z.array(z.string()).nullish(),
  parameters: z.string().nullish(),
  remote_host: z.string().nullish(),
  model_info: z.record(z.string(), z.unknown()).nullish(),
});

/** The first chat model that a chat-completions server lists. `names` says where the user has set it up. */
export async function firstCompatModel(
  endpoint: Endpoint,
  signal?: AbortSignal,
  names = { provider: "compat", url: "COVEY_BASE_URL", key: "COVEY_API_KEY" },
): Promise<string> {
  const { status, data } = await ask(endpoint, "/models", CompatModels, `Check ${names.url}.`, signal);
  if (status === 401 || status === 403) {
    throw new CoveyError(`${endpoint.url} refused the key (HTTP ${status}). Check ${names.key}.`);
  }
  const id = data?.data.find((model) => !EMBEDDING.test(model.id))?.id;
  if (!id) throw new CoveyError(`${endpoint.url}/models lists no model. Name one: --model ${names.provider}/NAME.`);
  return id;
}

/** What a chat-completions server's list says of a model's size and inputs. Of its output limit, at most `wanted` is taken. */
export async function listedLimits(target: Target, wanted: number): Promise<Limits & { images?: boolean }> {
  const model = target.sized ? undefined : await listed(target, "/models");
  // LM Studio tells only in its own API, where `max_context_length` is not what the model was loaded with.
  const studio =
    model?.owned_by === "organization_owner"
      ? await listed({ ...target, url: target.url.replace(/\/v1$/, "") }, "/api/v0/models")
      : undefined;
  const { meta, top_provider: host } = model ?? {};
  return {
    context:
      (studio ?? model)?.loaded_context_length ??
      meta?.n_ctx ??
      model?.max_model_len ??
      model?.context_window ??
      host?.context_length ??
      model?.context_length ??
      model?.max_context_length,
    images: model?.architecture?.input_modalities.includes("image"),
    maxOutput: Math.min(wanted, host?.max_completion_tokens ?? model?.max_completion_tokens ?? wanted),
  };
}

async function listed(target: Target, path: string): Promise<z.infer<typeof SizedModel> | undefined> {
  // A server needs no list to work. If it is down, or the run is stopped, the first call says so.
  const answer = await ask(target, path, SizedModels, "", target.signal).catch(() => undefined);
  const models = answer?.data?.data ?? [];
  const named = (id: string) => models.find((model) => model?.id === id);
  // OpenRouter does not list suffixes such as `:nitro`, and llama-server's one model answers to any name.
  const only = models.length === 1 && models[0]?.meta ? models[0] : undefined;
  return named(target.id) ?? named(target.id.replace(/:\w+$/, "")) ?? only;
}

/** The newest of Ollama's models that can call tools. */
export async function firstOllamaModel(endpoint: Endpoint, signal?: AbortSignal): Promise<string> {
  const { data } = await askOllama(endpoint, "/api/tags", OllamaModels, signal);
  for (const { name } of data?.models ?? []) {
    if (EMBEDDING.test(name)) continue;
    const { capabilities } = await ollamaDetails(endpoint, name, signal);
    if (capabilities?.includes("tools") ?? true) return name;
  }
  throw new CoveyError(`Ollama at ${endpoint.url} has no model that can call tools. Get one: ollama pull qwen3.`);
}

export async function ollamaDetails(endpoint: Endpoint, model: string, signal?: AbortSignal) {
  return (await askOllama(endpoint, "/api/show", OllamaDetails, signal, { model })).data ?? {};
}

/** The context that Ollama gave the model, if it is in memory now. */
export async function loadedContext(
  endpoint: Endpoint,
  model: string,
  signal: AbortSignal,
): Promise<number | undefined> {
  const { data } = await askOllama(endpoint, "/api/ps", OllamaModels, signal);
  return data?.models.find(({ name }) => name === model || name === `${model}:latest`)?.context_length ?? undefined;
}

function askOllama<T>(endpoint: Endpoint, path: string, schema: z.ZodType<T>, signal?: AbortSignal, body?: object) {
  return ask(endpoint, path, schema, "Start Ollama with `ollama serve`, or set OLLAMA_HOST.", signal, body);
}

/** `data` is undefined where the server answers with something else, as gateways do for paths that they lack. */
async function ask<T>(
  { url, key, send }: Endpoint,
  path: string,
  schema: z.ZodType<T>,
  fix: string,
  signal?: AbortSignal,
  body?: object,
): Promise<{ status: number; data: T | undefined }> {
  const timeout = AbortSignal.timeout(PROBE_MS);
  try {
    const response = await send({
      url: url + path,
      headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
      body: body && JSON.stringify(body),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    const json = await textOf(response)
      .then(JSON.parse)
      .catch(() => undefined);
    return { status: response.status, data: schema.safeParse(json).data };
  } catch (error) {
    signal?.throwIfAborted();
    const cause = timeout.aborted ? `no answer in ${PROBE_MS / 1000} s` : rootMessage(error);
    throw new CoveyError(`Cannot reach ${url} (${cause}). ${fix}`);
  }
}
