import { CoveyError } from "../../common/errors.js";
import { chatStream } from "../chat/client.js";
import { CHAT_WORKAROUNDS } from "../chat/workarounds.js";
import type { Connection, Target } from "../connection.js";
import { loadedContext, ollamaDetails } from "../probe.js";
import { shapeChat } from "./chat.js";

/** What Ollama gives a model on a machine with under 24 GiB of video memory, unless told otherwise. */
const SMALLEST_DEFAULT_CONTEXT = 4096;

export async function connect(target: Target): Promise<Connection> {
  const { id, url, env, signal } = target;
  const [details, loaded] = await Promise.all([ollamaDetails(target, id, signal), loadedContext(target, id, signal)]);
  if (/model.*not found/i.test(details.error ?? "")) {
    throw new CoveyError(`Ollama has no model "${id}". Get it: ollama pull ${id}.`);
  }
  if (details.capabilities?.includes("tools") === false) {
    throw new CoveyError(`Ollama's "${id}" cannot call tools, which agents need. Choose another, such as qwen3.`);
  }

  // Ollama cuts a long prompt without a word, so what counts is the context that it allots, not the model's own.
  const trained = Number(
    Object.entries(details.model_info ?? {}).find(([key]) => key.endsWith(".context_length"))?.[1],
  );
  const allotted =
    Number(/^num_ctx\s+(\d+)/m.exec(details.parameters ?? "")?.[1]) || loaded || Number(env.OLLAMA_CONTEXT_LENGTH);
  // A copy of a cloud model can have any name, and on Ollama's own servers none has the suffix.
  const hosted =
    /[-:]cloud$/i.test(id) || Boolean(details.remote_host) || /(^|\.)ollama\.com$/.test(new URL(url).hostname);
  const context = trained ? Math.min(trained, hosted ? trained : allotted || SMALLEST_DEFAULT_CONTEXT) : allotted;

  const thinks = details.capabilities?.includes("thinking") ?? true;
  return {
    stream: chatStream({ ...target, url: `${url}/v1` }),
    dialect: {
      workarounds: CHAT_WORKAROUNDS,
      truncatesAt: context,
      shape(call, effort, { sparing, seed }) {
        const shaped = shapeChat(call, thinks ? effort : undefined, { seed });
        // Only gpt-oss has levels. For the others, any level turns thinking fully on.
        const off = sparing && thinks && effort && !id.includes("gpt-oss");
        return off ? { ...shaped, providerOptions: { members: { reasoning_effort: "none" } } } : shaped;
      },
    },
    hosted,
    images: details.capabilities?.includes("vision"),
    context: context > 0 ? context : undefined,
  };
}
