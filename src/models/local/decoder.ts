import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { CoveyError, messageOf } from "../../common/errors.js";
import { VARIED_TEMPERATURE } from "../model.js";
import { drafted } from "./drafting.js";
import type { Llama, LlamaCpp, LlamaModel, Sequence } from "./llama-cpp.js";
import { chatTemplate, type Turn } from "./prompt.js";
import { BINARY } from "./runtime.js";

/** A longer context costs gigabytes of memory, so the user has to ask for it. */
const DEFAULT_CONTEXT = 8192;
/** A prompt is read in pieces, as only between them can an abort be noticed. */
const PIECE = 32;
const PENALISED_TOKENS = 64;
/** How a byte-level vocabulary spells a space. */
const SPACE = "\u0120";

export interface Sampling {
  /** GBNF that the new text must match. With none, the model is expected to copy much of its prompt. */
  grammar?: string;
  /** Whether to vary and to steer away from repetition. Names, paths and code take the likeliest token instead. */
  prose: boolean;
  /** Whether to vary all the same, as one of several attempts does. */
  varied?: boolean;
  signal: AbortSignal;
}

/** A loaded model, as tokens in and text out. One `generate` at a time. */
export interface Decoder {
  readonly context: number;
  /** A conversation in the model's own chat format, up to where its reply starts. */
  prompt(turns: Turn[]): number[];
  tokenize(text: string): number[];
  /** How many of the first `tokens` need not be read again. */
  cached(tokens: number[]): number;
  /** Yields the text of each token after `tokens`, which is empty for one that ends inside a character. */
  generate(tokens: number[], sampling: Sampling): AsyncGenerator<string>;
  close(): Promise<void>;
}

export async function loadDecoder(
  runtime: LlamaCpp,
  path: string,
  options: { context?: number; signal?: AbortSignal },
): Promise<Decoder> {
  let firstError: string | undefined;
  let llama: Llama | undefined;
  try {
    llama = await runtime.getLlama({
      gpu: BINARY?.endsWith("metal") ? "metal" : false,
      build: "never",
      skipDownload: true,
      progressLogs: false,
      logLevel: "error",
      logger: (_level, message) => {
        firstError ??= message.trim();
      },
    });
    const model = await llama.loadModel({ modelPath: path, loadSignal: options.signal });
    const contextSize = options.context ?? Math.min(model.trainContextSize, DEFAULT_CONTEXT);
    const threads = Math.min(llama.cpuMathCores, availableParallelism());
    const sequence = (await model.createContext({ contextSize, threads })).getSequence();
    return decoderOf(runtime, llama, model, sequence, contextSize);
  } catch (error) {
    await llama?.dispose();
    options.signal?.throwIfAborted();
    throw new CoveyError(`Could not load ${path}: ${firstError ?? messageOf(error)}`);
  }
}

function decoderOf(runtime: LlamaCpp, llama: Llama, model: LlamaModel, sequence: Sequence, context: number): Decoder {
  const source = model.fileInfo.metadata.tokenizer?.chat_template;
  if (source === undefined) throw new Error("it has no chat template. Use an instruction-tuned model.");
  const { bos, bosString, eosString, shouldPrependBosToken } = model.tokens;
  const render = chatTemplate(source, { bos_token: bosString ?? "", eos_token: eosString ?? "" });

  /** Reads all of `tokens` but the last, starting where the cache stops matching. */
  async function read(tokens: number[], signal: AbortSignal): Promise<void> {
    const known = tokens.slice(0, -1);
    await sequence.adaptStateToTokens(known, false);
    for (let at = sequence.nextTokenIndex; at < known.length; at += PIECE) {
      signal.throwIfAborted();
      await sequence.evaluateWithoutGeneratingNewTokens(known.slice(at, at + PIECE));
    }
  }

  /** For some tokenizers the runtime drops the space before `!?.,` as if in prose, which would break `cd ..`. */
  function textOf(tokens: number[], before: number[]): string {
    const text = model.detokenize(tokens, false, before);
    const spelling = model.fileInfo.metadata.tokenizer?.ggml?.tokens?.[tokens[0] ?? -1];
    return spelling?.startsWith(SPACE) && !text.startsWith(" ") ? ` ${text}` : text;
  }

  return {
    context,
    prompt(turns) {
      const tokens = render(turns).flatMap(({ text, markup }) => model.tokenize(text, markup, "trimLeadingSpace"));
      return shouldPrependBosToken && bos !== null && tokens[0] !== bos ? [bos, ...tokens] : tokens;
    },
    tokenize: (text) => model.tokenize(text, false, "trimLeadingSpace"),
    cached: (tokens) => sequence.compareContextTokens(tokens).firstDifferentIndex,
    async *generate(tokens, { grammar, prose, varied, signal }) {
      await read(tokens, signal);
      const written: number[] = [];
      const options = () => ({
        temperature: varied ? VARIED_TEMPERATURE : prose ? 0.3 : 0,
        minP: 0.05,
        seed: randomInt(2 ** 31),
      });
      const stream =
        grammar === undefined
          ? drafted(sequence, tokens, context, options)
          : sequence.evaluate(tokens.slice(-1), {
              ...options(),
              grammarEvaluationState: new runtime.LlamaGrammarEvaluationState({
                model,
                grammar: await llama.createGrammar({ grammar }),
              }),
              ...(prose && {
                repeatPenalty: { punishTokens: () => written.slice(-PENALISED_TOKENS), penalty: 1.08 },
                // `lastTokens` is needed: with its default, this runtime applies no penalty.
                dryRepeatPenalty: { strength: 0.8, allowedLength: 6, lastTokens: 512, sequenceBreakers: [] },
              }),
            });
      let shown = 0;
      for await (const token of stream) {
        signal.throwIfAborted();
        if (model.isEogToken(token)) return;
        written.push(token);
        const before = [...tokens.slice(-3), ...written.slice(0, shown)].slice(-3);
        const text = textOf(written.slice(shown), before);
        const whole = !text.endsWith("\uFFFD");
        if (whole) shown = written.length;
        yield whole ? text : "";
      }
    },
    close: () => llama.dispose(),
  };
}
