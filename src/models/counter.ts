/** Asks a provider how many input tokens a request has, before it is sent. */
import { setTimeout as sleep } from "node:timers/promises";
import type { JSONObject, LanguageModelV3 } from "@ai-sdk/provider";
import * as z from "zod";
import type { Call } from "./call.js";
import type { Endpoint } from "./connection.js";
import type { Counter } from "./dialect.js";
import { waitOf } from "./failure.js";
import { backoffMs } from "./pacer.js";
import { requestOf } from "./sdk.js";
import { type HttpRequest, textOf } from "./transport.js";

/** How the request to count is made from the one that would be sent, and the field of the reply that has the count. */
export interface Counting {
  url(url: string): string;
  body(body: JSONObject): JSONObject;
  field: string;
}

const TIMEOUT_MS = 15_000;
const NO_SUCH_ENDPOINT = [404, 405, 501];
/** A counter has a rate limit of its own, and a run may pause for want of a count. */
const BUSY = [429, 503, 529];
const MOST_TRIES = 3;

/** For a counter that refuses the fields which only concern the reply. */
export const only =
  (...fields: string[]): Counting["body"] =>
  (body) =>
    Object.fromEntries(fields.map((field) => [field, body[field]]));

export function counter(
  { send, custom }: Endpoint,
  modelWith: (fetch: typeof globalThis.fetch) => LanguageModelV3,
  counting: Counting,
): Counter {
  const Reply = z.object({ [counting.field]: z.int().positive() });
  let absent = false;
  const ask: Counter = async (call, signal) => {
    const request = await requestFor(call, modelWith);
    const sent: JSONObject = JSON.parse(String(request.body));
    const body = JSON.stringify(counting.body(custom?.amend(sent) ?? sent));
    for (let tries = 1; ; tries++) {
      const response = await (custom?.send ?? send)({ ...request, url: counting.url(request.url), body, signal });
      absent ||= NO_SUCH_ENDPOINT.includes(response.status);
      const reply = await textOf(response);
      if (response.status < 300) return Reply.parse(JSON.parse(reply))[counting.field];
      const wait = waitOf(response.headers, reply) ?? backoffMs(tries);
      if (!BUSY.includes(response.status) || tries === MOST_TRIES || wait >= TIMEOUT_MS) return undefined;
      await sleep(wait, undefined, { signal });
    }
  };
  return async (call, signal) => {
    if (absent || signal.aborted) return undefined;
    const stop = new AbortController();
    const abort = () => stop.abort();
    const timer = setTimeout(abort, TIMEOUT_MS);
    signal.addEventListener("abort", abort);
    const count = await ask(call, stop.signal).catch(() => undefined);
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
    return count;
  };
}

/** What the AI SDK would send, which only it knows. Nothing is sent. */
function requestFor(call: Call, modelWith: (fetch: typeof globalThis.fetch) => LanguageModelV3) {
  return new Promise<HttpRequest>((resolve, reject) => {
    const model = modelWith(async (url, init) => {
      resolve(requestOf(url, init));
      throw new Error("This request is only looked at.");
    });
    model.doStream(call).then(reject, reject);
  });
}
