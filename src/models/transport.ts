import type { Agent, IncomingMessage, request } from "node:http";

export interface Transport {
  fetch: typeof fetch;
  /** Calls `onBytes` whenever anything arrives for the request that carries `signal`, even a keep-alive comment. */
  watch(signal: AbortSignal, onBytes: () => void): void;
}

interface Client {
  request: typeof request;
  agent: Agent;
}

/** Servers close idle connections from 5 s on, and a request that meets a closing one counts as paid for. */
const IDLE_CONNECTION_MS = 4000;
const NO_BODY = [204, 205];

/**
 * The `fetch` that providers call: text goes up, and a stream comes down. Node's own gives up after 300 s, where only
 * the idle timeout may end a slow reply, and is slow to load and to call.
 */
export function createTransport(): Transport {
  const clients = new Map<string, Promise<Client>>();
  const watchers = new WeakMap<AbortSignal, () => void>();
  return {
    watch: (signal, onBytes) => watchers.set(signal, onBytes),
    async fetch(target, { method, headers: given, body, signal } = {}) {
      const url = new URL(String(target));
      const client = clients.get(url.protocol) ?? openClient(url.protocol);
      clients.set(url.protocol, client);
      const { request, agent } = await client;
      const headers = Object.fromEntries(new Headers(given));
      const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
        const outgoing = request(url, { method, headers, agent, signal: signal ?? undefined }, resolve);
        outgoing.on("error", reject).end(body ?? undefined);
      });
      return responseOf(incoming, (signal && watchers.get(signal)) ?? undefined);
    },
  };
}

async function openClient(protocol: string): Promise<Client> {
  const { request, Agent } = protocol === "https:" ? await import("node:https") : await import("node:http");
  return { request, agent: new Agent({ keepAlive: true, timeout: IDLE_CONNECTION_MS }) };
}

function responseOf(incoming: IncomingMessage, onBytes?: () => void): Response {
  const { statusCode: status = 500 } = incoming;
  const headers = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  onBytes?.();
  if (NO_BODY.includes(status) || (status >= 300 && status < 400)) {
    incoming.resume();
    // A key is sent only to the server that the user named.
    const moved = incoming.headers.location ? `, and points to ${incoming.headers.location}` : "";
    return new Response(`The server answers ${status} with no reply${moved}. Check the base URL.`, { status: 421 });
  }
  const stream = new ReadableStream<Uint8Array>({
    start(controller) {
      incoming.on("data", (chunk) => {
        onBytes?.();
        controller.enqueue(chunk);
      });
      incoming.on("end", () => controller.close()).on("error", (error) => controller.error(error));
    },
    cancel: () => void incoming.removeAllListeners("data").removeAllListeners("end").destroy(),
  });
  return new Response(stream, { status, headers });
}
