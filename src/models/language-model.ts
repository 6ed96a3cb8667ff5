import type { LanguageModelV3, LanguageModelV3Usage } from "@ai-sdk/provider";
import type { Env } from "../common/env.js";
import { redactKeys } from "../common/secrets.js";
import { head } from "../common/text.js";
import type { StreamCall } from "./call.js";
import type { Dialect } from "./dialect.js";
import { classify, type Stage } from "./failure.js";
import { Learner, type Prepared, refusalIn, type Sent } from "./learner.js";
import type { Limits } from "./limits.js";
import type { Model, ModelRequest } from "./model.js";
import { Received } from "./received.js";
import { billOf, categoryOf, isProgress, readReply } from "./reply.js";
import { streamOf } from "./sdk.js";
import { sealed } from "./thinking.js";
import { type Transport, unsent } from "./transport.js";
import { startWatchdog } from "./watchdog.js";

export interface LanguageModelSettings extends Partial<Omit<Model, "call" | "count" | "optionalCache">> {
  /** Stands in for a `context` or `maxOutput` that is not set, until a refusal names a lower one. */
  listed?: Limits;
  /** Its keys are kept out of failure messages. */
  env?: Env;
  dialect?: Dialect;
  /** The one that the model sends with. Without it, only stream parts count as signs of life. */
  transport?: Transport;
}

const LONGEST_MESSAGE = 1000;
/** The stream parts that show a model at work. */
const BEGINS = /^(text|reasoning|tool-input)-start$|^tool-call$/;

/** A Model over any AI SDK language model. */
export function fromLanguageModel(model: LanguageModelV3, settings: LanguageModelSettings = {}): Model {
  const { provider = model.provider, spec = `${provider}/${model.modelId}` } = settings;
  return fromStream(streamOf(model), { ...settings, provider, spec });
}

export function fromStream(
  stream: StreamCall,
  settings: LanguageModelSettings & Pick<Model, "provider" | "spec">,
): Model {
  const { provider, spec, env = {}, rates = () => undefined } = settings;
  const learner = new Learner(spec, settings.dialect, settings, settings.listed ?? {});

  async function send(request: ModelRequest, prepared: Prepared): Promise<Sent> {
    const { result, refusal } = await callOnce(stream, request, prepared, settings);
    if (result.ok) {
      const { tokens, cost } = result;
      if (!tokens || tokens.input !== settings.dialect?.truncatesAt) return { result };
      // The model never saw part of the prompt, perhaps its instructions.
      const message = `${spec}: the server cut the prompt to its context of ${tokens.input} tokens.`;
      return { result: { ok: false, kind: "context", message, billed: "unknown", tokens, cost } };
    }
    const advice = settings.dialect?.advise?.(result.message, request);
    const message = `${spec}: ${head(redactKeys(result.message, env), LONGEST_MESSAGE)}${advice ? `\n${advice}` : ""}`;
    return { result: { ...result, message }, refusal };
  }

  const { count, optionalCache } = settings.dialect ?? {};
  return {
    spec,
    provider,
    get context() {
      return learner.limits.context;
    },
    get maxOutput() {
      return learner.limits.maxOutput;
    },
    images: settings.images,
    rates,
    optionalCache,
    count: count && ((request) => count(learner.firstCall(request), request.signal)),
    call: (request) => learner.call(request, (prepared) => send(request, prepared)),
  };
}

async function callOnce(
  stream: StreamCall,
  request: ModelRequest,
  { call, seal }: Prepared,
  { dialect, transport }: LanguageModelSettings,
): Promise<Sent> {
  if (request.signal.aborted) return { result: { ok: false, kind: "aborted", message: "Stopped.", billed: "nothing" } };
  const watchdog = startWatchdog(request);
  const received = new Received();
  transport?.watch(watchdog.signal, (arrival) => {
    watchdog.feed();
    received.add(arrival);
  });
  let stage: Stage = "sent";
  let finalUsage: LanguageModelV3Usage | undefined;

  const exchange = async () => {
    const parts = await stream({ ...call, abortSignal: watchdog.signal });
    stage = "open";
    const { reply, metadata } = await readReply(parts, (part) => {
      watchdog.feed();
      if (isProgress(part)) watchdog.progress();
      if (part.type === "finish") finalUsage = part.usage;
      if (!BEGINS.test(part.type)) return;
      stage = "writing";
      request.onStart?.();
    });
    if (reply.finish === "filtered") reply.category = categoryOf(reply, JSON.stringify(metadata) + received.text);
    return { ...reply, parts: sealed([...(dialect?.lateParts?.(metadata) ?? []), ...reply.parts], seal) };
  };
  const failed = (error: unknown) => ({
    result: unsent(error) ?? classify(error, received.unstreamed ? "writing" : stage),
    refusal: refusalIn(error),
  });

  let sent: Sent = await Promise.race([watchdog.stopped, exchange()]).then((result) => ({ result }), failed);
  watchdog.end();
  // The server's own words come before whatever was made of them.
  const reported = request.signal.aborted ? undefined : received.error(sent.result.ok);
  if (reported) sent = failed(reported);
  if (sent.result.ok) return sent;

  watchdog.hangUp();
  const usage = transport ? received.usage() : finalUsage;
  const bill = usage && billOf(usage, false);
  if (!bill?.tokens && !bill?.cost) return sent;
  return { ...sent, result: { ...sent.result, ...bill, billed: "unknown" } };
}
