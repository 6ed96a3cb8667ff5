/** Calls to a chat-completions server. The AI SDK's package for them spends most of a call's CPU on web streams. */
import { APICallError } from "@ai-sdk/provider";
import * as z from "zod";
import { VERSION } from "../../common/package.js";
import type { StreamCall } from "../call.js";
import type { Target } from "../connection.js";
import { type HttpResponse, textOf } from "../transport.js";
import { bodyOf } from "./request.js";
import { type Gatherer, partsOf } from "./stream.js";

const Refusal = z.object({ error: z.object({ message: z.string() }) });

/** `gather` is called for each reply. */
export function chatStream({ id, url: base, key, send }: Target, gather?: () => Gatherer): StreamCall {
  const url = `${base}/chat/completions`;
  const authorization = key ? `Bearer ${key}` : undefined;
  return async (call) => {
    const headers = {
      authorization,
      "content-type": "application/json",
      "user-agent": `covey/${VERSION}`,
      ...call.headers,
    };
    const response = await send({ url, headers, body: JSON.stringify(bodyOf(id, call)), signal: call.abortSignal });
    if (response.status >= 300) throw await refusalOf(response, url);
    return partsOf(response.body, gather?.());
  };
}

/** In the form that the other providers throw. The status counts even if the body does not arrive. */
async function refusalOf(response: HttpResponse, url: string): Promise<APICallError> {
  const responseBody = await textOf(response).catch(() => undefined);
  return new APICallError({
    message: responseBody === undefined ? "Its reason could not be read." : messageIn(responseBody),
    statusCode: response.status,
    responseHeaders: response.headers,
    responseBody,
    url,
    requestBodyValues: undefined,
  });
}

/** Empty for a body of any other form, which is then shown whole. */
function messageIn(body: string): string {
  try {
    return Refusal.parse(JSON.parse(body)).error.message;
  } catch {
    return "";
  }
}
