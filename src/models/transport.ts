/** HTTP to a model's server: text goes up, and a stream comes down. */
import type { Dispatcher } from "undici";
import type { Env } from "../common/env.js";
import { hasCode, messageOf } from "../common/errors.js";
import { ConnectionError } from "../common/network/connection-error.js";
import { lazyDispatcher } from "../common/network/fetch.js";
import { Channel, type Feed } from "./feed.js";
import type { ModelFailure } from "./model.js";

export interface HttpRequest {
  url: string;
  /** By their names in lower case. */
  headers: Record<string, string | undefined>;
  /** A request with one is a POST, and any other a GET. */
  body?: string;
  signal?: AbortSignal;
}

interface Head {
  status: number;
  headers: Record<string, string>;
}

export interface HttpResponse extends Head {
  body: Feed<Uint8Array>;
}

/** Only its signal ends a slow reply, and it follows no redirect. */
export type Send = (request: HttpRequest) => Promise<HttpResponse>;

/** A response's head, or a piece of its body. */
export type Arrival = Head | Uint8Array;
type Watcher = (arrival: Arrival) => void;

export interface Transport {
  send: Send;
  /** Calls `onBytes` whenever anything arrives for the request that carries `signal`, even a keep-alive comment. */
  watch(signal: AbortSignal, onBytes: Watcher): void;
}

/** The most of a response that is held at once: one event of a stream, or a whole body. */
export const MOST_HELD_BYTES = 64 * 1024 * 1024;
const NO_BODY = [204, 205];

/** It is built on undici's `dispatch`, as `fetch` is much slower and refuses ports such as 6000. */
export function createTransport(env: Env): Transport {
  const dispatcher = lazyDispatcher(env, { silenceMs: 0 });
  const watchers = new WeakMap<AbortSignal, Watcher>();
  return {
    send: async (request) => exchange(await dispatcher(), request, request.signal && watchers.get(request.signal)),
    watch: (signal, onBytes) => watchers.set(signal, onBytes),
  };
}

function exchange(dispatcher: Dispatcher, request: HttpRequest, onBytes?: Watcher): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const { signal } = request;
    signal?.throwIfAborted();
    const { origin, pathname, search } = new URL(request.url);
    // Undici gives a way to hang up only once it has a connection.
    let hangUp: (() => void) | undefined;
    let unwanted = false;
    const body = new Channel<Uint8Array>(() => {
      signal?.removeEventListener("abort", onAbort);
      unwanted = true;
      hangUp?.();
    });
    const onError = (error: unknown) => {
      reject(error);
      body.fail(error);
    };
    const onAbort = () => onError(signal?.reason);
    signal?.addEventListener("abort", onAbort);

    const method = request.body === undefined ? "GET" : "POST";
    // A proxy's agent adds to the headers that it is given.
    const headers = { ...request.headers };
    dispatcher.dispatch(
      { origin, path: pathname + search, method, headers, body: request.body },
      {
        onConnect(abort) {
          hangUp = abort;
          if (unwanted) abort();
        },
        onHeaders(status, lines) {
          if (status < 200) return true;
          if (status > 599) throw new Error(`the server answers ${status}, which is no HTTP status`);
          const head = { status, headers: headersIn(lines) };
          onBytes?.(head);
          const replies = !NO_BODY.includes(status) && (status < 300 || status >= 400);
          resolve(replies ? { status, headers: head.headers, body } : misdirected(head));
          if (!replies) body.cancel();
          return true;
        },
        onData(bytes) {
          onBytes?.(bytes);
          body.write(bytes);
          return true;
        },
        onComplete() {
          signal?.removeEventListener("abort", onAbort);
          body.close();
        },
        onError,
      },
    );
  });
}

/** `lines` has each name, and then its value. */
function headersIn(lines: Buffer[]): Record<string, string> {
  const headers = new Map<string, string>();
  for (let at = 0; at < lines.length; at += 2) {
    const [name, value] = [String(lines[at]).toLowerCase(), lines[at + 1]?.toString("latin1") ?? ""];
    headers.set(name, headers.has(name) ? `${headers.get(name)},${value}` : value);
  }
  return Object.fromEntries(headers);
}

/** A key is sent only to the server that the user named. */
function misdirected({ status, headers }: Head): HttpResponse {
  const moved = headers.location ? `, and points to ${headers.location}` : "";
  return responseOf(421, `The server answers ${status} with no reply${moved}. Check the base URL.`);
}

/** A response that covey gives in the server's place. */
export function responseOf(status: number, text: string): HttpResponse {
  return { status, headers: {}, body: { read: async (each) => each(Buffer.from(text)), cancel() {} } };
}

export async function textOf({ body }: HttpResponse): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  await body.read((chunk) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MOST_HELD_BYTES) throw new Error(`The response is over ${MOST_HELD_BYTES} bytes long.`);
  });
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** The failure that `error` is, if its request never reached the server. */
export function unsent(error: unknown): ModelFailure | undefined {
  // Undici's code for a request that it will not send, and for plain HTTP that a proxy wants a password for.
  const refused = hasCode(error, "UND_ERR_INVALID_ARG");
  if (!refused && !(error instanceof ConnectionError)) return undefined;
  const kind = error instanceof ConnectionError && !error.lasting ? "transient" : "fatal";
  return { ok: false, kind, message: `Cannot reach the server (${messageOf(error)}).`, billed: "nothing" };
}
