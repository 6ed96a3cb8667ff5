import * as z from "zod";
import { CoveyError } from "../../common/errors.js";
import type { Metadata } from "./gguf.js";
import type { Repository } from "./hub.js";
import { BLOCK } from "./quantise.js";

const size = z.int().positive();
const width = size.multipleOf(BLOCK);

const Config = z.object({
  model_type: z.literal("llama"),
  hidden_act: z.literal("silu"),
  rope_scaling: z.null().optional(),
  rope_theta: z.number().default(10_000),
  rms_norm_eps: z.number(),
  hidden_size: width,
  intermediate_size: width,
  max_position_embeddings: size,
  num_hidden_layers: size,
  num_attention_heads: size,
  num_key_value_heads: size,
  vocab_size: size.max(1_000_000),
  bos_token_id: z.int().nonnegative(),
  eos_token_id: z.int().nonnegative(),
});

/** llama.cpp knows the ways to split text by name only. This is the one that it calls "smollm". */
const Tokenizer = z.object({
  normalizer: z.null(),
  pre_tokenizer: z.object({
    pretokenizers: z.tuple([
      z.object({ type: z.literal("Digits"), individual_digits: z.literal(true) }),
      z.object({ type: z.literal("ByteLevel"), add_prefix_space: z.literal(false) }),
    ]),
  }),
  added_tokens: z.array(z.object({ id: z.int().nonnegative(), content: z.string(), special: z.boolean() })),
  model: z.object({
    type: z.literal("BPE"),
    vocab: z.record(z.string(), z.int().nonnegative()),
    merges: z.array(z.union([z.string(), z.tuple([z.string(), z.string()]).transform((pair) => pair.join(" "))])),
  }),
});

const TokenizerConfig = z.object({ chat_template: z.string() });

const TOKEN = { normal: 1, control: 3, added: 4, unused: 5 };

/** What a publisher's repository says about its weights. */
export interface Checkpoint {
  metadata: Metadata;
  /** The rows of one attention head. */
  headSize: number;
}

export function unconvertible(cause: string): CoveyError {
  return new CoveyError(
    `This model cannot be converted (${cause}). Covey converts only Llama models with one bfloat16 ` +
      "model.safetensors and a tokenizer like SmolLM2's. Name a GGUF build of it: local/OWNER/REPO/FILE.gguf.",
  );
}

export function parseOrRefuse<T>(schema: z.ZodType<T>, file: string, data: unknown): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw unconvertible(`${file}: ${issue?.path.join(".")}: ${issue?.message}`);
}

export async function readCheckpoint(repository: Repository): Promise<Checkpoint> {
  const read = async <T>(schema: z.ZodType<T>, file: string) =>
    parseOrRefuse(schema, file, await repository.json(file));
  const config = await read(Config, "config.json");
  const tokenizer = await read(Tokenizer, "tokenizer.json");
  const { chat_template } = await read(TokenizerConfig, "tokenizer_config.json");
  const headSize = config.hidden_size / config.num_attention_heads;
  if (headSize % 2 !== 0) throw unconvertible(`config.json: a head of ${headSize} rows`);
  const metadata = {
    "general.architecture": "llama",
    "general.quantization_version": 2,
    "llama.vocab_size": config.vocab_size,
    "llama.context_length": config.max_position_embeddings,
    "llama.block_count": config.num_hidden_layers,
    "llama.embedding_length": config.hidden_size,
    "llama.feed_forward_length": config.intermediate_size,
    "llama.attention.head_count": config.num_attention_heads,
    "llama.attention.head_count_kv": config.num_key_value_heads,
    "llama.attention.layer_norm_rms_epsilon": { float: config.rms_norm_eps },
    "llama.rope.dimension_count": headSize,
    "llama.rope.freq_base": { float: config.rope_theta },
    "tokenizer.chat_template": chat_template,
    "tokenizer.ggml.bos_token_id": config.bos_token_id,
    "tokenizer.ggml.eos_token_id": config.eos_token_id,
    ...vocabulary(tokenizer, config.vocab_size),
  };
  return { metadata, headSize };
}

function vocabulary({ model, added_tokens }: z.output<typeof Tokenizer>, length: number): Metadata {
  const tokens = Array.from({ length }, (_, id) => `[PAD${id}]`);
  const types = new Int32Array(length).fill(TOKEN.unused);
  const define = (id: number, text: string, type: number) => {
    if (id >= length) throw unconvertible(`tokenizer.json: token ${id} is outside the vocabulary`);
    tokens[id] = text;
    types[id] = type;
  };
  for (const [text, id] of Object.entries(model.vocab)) define(id, text, TOKEN.normal);
  for (const { id, content, special } of added_tokens) define(id, content, special ? TOKEN.control : TOKEN.added);
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
    "tokenizer.ggml.merges": model.merges,
  };
}
