/** Joins the AI SDK's models, which fetch and give web streams, to covey's transport and feeds. */
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { StreamCall } from "./call.js";
import type { HttpRequest, Send } from "./transport.js";

export function streamOf(model: LanguageModelV3): StreamCall {
  return async (call) => {
    const reader = (await model.doStream(call)).stream.getReader();
    return {
      async read(each) {
        // A model of the caller's own may ignore the signal.
        for (let next = await reader.read(); !next.done && !call.abortSignal?.aborted; next = await reader.read()) {
          each(next.value);
        }
      },
      // A stream that has failed gives its error to whoever reads it.
      cancel: () => void reader.cancel().catch(() => {}),
    };
  };
}

/** What a provider package means by a call of `fetch`. */
export function requestOf(
  target: Parameters<typeof fetch>[0],
  { headers, body, signal }: RequestInit = {},
): HttpRequest {
  return {
    url: String(target),
    headers: Object.fromEntries(new Headers(headers)),
    body: body as string | undefined,
    signal: signal ?? undefined,
  };
}

export function fetchOver(send: Send): typeof fetch {
  return async (target, init) => {
    const { status, headers, body } = await send(requestOf(target, init));
    const stream = new ReadableStream<Uint8Array>({
      start(controller) {
        body
          .read((bytes) => controller.enqueue(bytes))
          .then(() => controller.close())
          .catch((error) => controller.error(error));
      },
      cancel: () => body.cancel(),
    });
    return new Response(stream, { status, headers });
  };
}
