export interface Transport {
  fetch: typeof fetch;
  /** Calls `onBytes` whenever anything arrives for the request that carries `signal`, even a keep-alive comment. */
  watch(signal: AbortSignal, onBytes: () => void): void;
}

/** A `fetch` without Node's 300 s limits, so that only the idle timeout ends a slow reply. */
export async function createTransport(): Promise<Transport> {
  const { Agent } = await import("undici");
  // Node's types describe its own copy of undici, which takes this Agent all the same.
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 }) as unknown as RequestInit["dispatcher"];
  const watchers = new WeakMap<AbortSignal, () => void>();
  return {
    watch: (signal, onBytes) => watchers.set(signal, onBytes),
    async fetch(url, init) {
      const response = await fetch(url, { ...init, dispatcher });
      const onBytes = init?.signal && watchers.get(init.signal);
      if (!onBytes || !response.ok || !response.body) return response;
      onBytes();
      const watched = new TransformStream<Uint8Array, Uint8Array>({
        transform(chunk, controller) {
          onBytes();
          controller.enqueue(chunk);
        },
      });
      return new Response(response.body.pipeThrough(watched), response);
    },
  };
}
