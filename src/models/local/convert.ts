import * as z from "zod";
import { decode } from "../../common/text.js";
import { type Checkpoint, parseOrRefuse, unconvertible } from "./checkpoint.js";
import { ggufHeader, padding, type TensorInfo } from "./gguf.js";
import { type Encoding, F32, fromBfloat16, Q4_0, Q8_0 } from "./quantise.js";

const LONGEST_HEADER = 16 * 2 ** 20;
/** Smaller models are fast enough at eight bits, and lose too much at four. */
const FOUR_BITS_FROM = 1e9;

/** llama.cpp's name for each of the transformers library's. */
const NAMES = new Map([
  ["embed_tokens", "token_embd"],
  ["norm", "output_norm"],
  ["lm_head", "output"],
  ["input_layernorm", "attn_norm"],
  ["post_attention_layernorm", "ffn_norm"],
  ["self_attn.q_proj", "attn_q"],
  ["self_attn.k_proj", "attn_k"],
  ["self_attn.v_proj", "attn_v"],
  ["self_attn.o_proj", "attn_output"],
  ["mlp.gate_proj", "ffn_gate"],
  ["mlp.up_proj", "ffn_up"],
  ["mlp.down_proj", "ffn_down"],
]);

const Header = z.object({ __metadata__: z.unknown().optional() }).catchall(
  z.object({
    dtype: z.literal("BF16"),
    shape: z.array(z.int().positive()).min(1).max(2),
    data_offsets: z.tuple([z.int(), z.int()]),
  }),
);

interface Tensor extends TensorInfo {
  encoding: Encoding;
  rows: number;
  columns: number;
}

/** Turns the bytes of a safetensors file into those of a quantised GGUF, holding a few rows at a time. */
export async function* convert(source: AsyncGenerator<Uint8Array>, model: Checkpoint): AsyncGenerator<Uint8Array> {
  try {
    const take = reader(source);
    const tensors = await readTensors(take);
    yield ggufHeader(model.metadata, tensors);
    for (const { name, rows, columns, encoding, bytes } of tensors) {
      for (let row = 0; row < rows; row += model.headSize) {
        const weights = fromBfloat16(await take(Math.min(model.headSize, rows - row) * columns * 2));
        yield encoding.encode(/attn_[qk]\./.test(name) ? interleave(weights, columns) : weights);
      }
      yield padding(bytes);
    }
    // The source checks its checksum when it ends.
    if (!(await source.next()).done) throw unconvertible("model.safetensors goes on past its last tensor");
  } finally {
    await source.return(undefined);
  }
}

/** The tensors in the order of their data. */
async function readTensors(take: (bytes: number) => Promise<Buffer>): Promise<Tensor[]> {
  const length = Number((await take(8)).readBigUInt64LE());
  if (length > LONGEST_HEADER) throw unconvertible("model.safetensors has no valid header");
  const json = JSON.parse(decode(await take(length)));
  const { __metadata__, ...header } = parseOrRefuse(Header, "model.safetensors", json);
  const stored = Object.entries(header).sort(([, a], [, b]) => a.data_offsets[0] - b.data_offsets[0]);
  const parameters = (stored.at(-1)?.[1].data_offsets[1] ?? 0) / 2;
  return stored.map(([original, { shape }]) => {
    const name = rename(original);
    const [columns = 1, rows = 1] = shape.toReversed();
    const encoding = shape.length === 1 ? F32 : parameters >= FOUR_BITS_FROM && name.startsWith("blk.") ? Q4_0 : Q8_0;
    return {
      name,
      shape,
      rows,
      columns,
      encoding,
      type: encoding.type,
      bytes: rows * columns * encoding.bytesPerWeight,
    };
  });
}

function rename(original: string): string {
  const [, layer, part = ""] = original.match(/^(?:model\.)?(?:layers\.(\d+)\.)?(.+)\.weight$/) ?? [];
  const name = NAMES.get(part);
  if (name === undefined) throw unconvertible(`model.safetensors has the unknown tensor ${original}`);
  return layer === undefined ? `${name}.weight` : `blk.${layer}.${name}.weight`;
}

/** For rotary positions, transformers pairs row i of a head with row i + half, and llama.cpp pairs neighbours. */
function interleave(head: Float32Array, columns: number): Float32Array {
  const half = head.length / columns / 2;
  const out = new Float32Array(head.length);
  for (let row = 0; row < 2 * half; row++) {
    const to = row < half ? 2 * row : 2 * (row - half) + 1;
    out.set(head.subarray(row * columns, (row + 1) * columns), to * columns);
  }
  return out;
}

/** A function that takes an exact number of bytes from `source`. */
function reader(source: AsyncIterator<Uint8Array>): (bytes: number) => Promise<Buffer> {
  let rest: Uint8Array = new Uint8Array();
  return async (bytes) => {
    const out = Buffer.alloc(bytes);
    for (let filled = 0; filled < bytes; ) {
      if (rest.length === 0) {
        const next = await source.next();
        if (next.done) throw unconvertible("model.safetensors ends early");
        rest = next.value;
      }
      const part = rest.subarray(0, bytes - filled);
      out.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return out;
  };
}
