export interface Transport {
  fetch: typeof fetch;
  /** Calls `onBytes` whenever anything arrives for the request that carries `signal`, even a keep-alive comment. */
  watch(signal: AbortSignal, onBytes: () => void): void;
}

/**
 * A `fetch` without Node's 300 s limits, so that only the idle timeout ends a slow reply.
 *
 * Each request has an agent to itself, which is reused if the response ends and destroyed if the request is aborted.
 * A shared agent would open a new connection in place of the aborted one.
 */
export async function createTransport(): Promise<Transport> {
  const { Agent } = await import("undici");
  const spare: InstanceType<typeof Agent>[] = [];
  const watchers = new WeakMap<AbortSignal, () => void>();
  return {
    watch: (signal, onBytes) => watchers.set(signal, onBytes),
    async fetch(url, init) {
      const signal = init?.signal;
      const onBytes = signal && watchers.get(signal);
      const agent = spare.pop() ?? new Agent({ headersTimeout: 0, bodyTimeout: 0 });
      const destroy = () => void agent.destroy();
      signal?.addEventListener("abort", destroy);
      // Node's types describe its own copy of undici, which takes this agent all the same.
      const response = await fetch(url, { ...init, dispatcher: agent as unknown as RequestInit["dispatcher"] });
      onBytes?.();
      const watched = new TransformStream<Uint8Array, Uint8Array>({
        transform(chunk, controller) {
          onBytes?.();
          controller.enqueue(chunk);
        },
        flush() {
          signal?.removeEventListener("abort", destroy);
          if (!signal?.aborted) spare.push(agent);
        },
      });
      const { status, headers } = response;
      return response.body ? new Response(response.body.pipeThrough(watched), { status, headers }) : response;
    },
  };
}
