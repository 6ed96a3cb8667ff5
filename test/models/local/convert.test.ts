import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Repository } from "../../../src/models/local/hub.js";
import { Q4_0, Q8_0 } from "../../../src/models/local/quantise.js";
import { fetchWeights } from "../../../src/models/local/weights.js";
import { tempDir } from "../../support/files.js";
import { startHub } from "./hub.js";

const CONFIG = {
  model_type: "llama",
  hidden_act: "silu",
  rms_norm_eps: 1e-5,
  hidden_size: 32,
  intermediate_size: 32,
  max_position_embeddings: 128,
  num_hidden_layers: 1,
  num_attention_heads: 8,
  num_key_value_heads: 2,
  vocab_size: 4,
  bos_token_id: 0,
  eos_token_id: 0,
};
const TOKENIZER = {
  normalizer: null,
  pre_tokenizer: {
    pretokenizers: [
      { type: "Digits", individual_digits: true },
      { type: "ByteLevel", add_prefix_space: false },
    ],
  },
  added_tokens: [{ id: 0, content: "<end>", special: true }],
  model: { type: "BPE", vocab: { a: 1, é: 2 }, merges: [["a", "é"]] },
};

/** Every weight in row r is r + 1. */
function safetensors(shapes: Record<string, number[]>, dtype = "BF16") {
  const [header, values]: [any, number[]] = [{ __metadata__: { format: "pt" } }, []];
  for (const [name, shape] of Object.entries(shapes)) {
    const start = values.length * 2;
    for (let i = 0; i < shape.reduce((a, b) => a * b); i++) values.push(Math.floor(i / 32) + 1);
    header[name] = { dtype, shape, data_offsets: [start, values.length * 2] };
  }
  const json = Buffer.from(JSON.stringify(header));
  const halves = new Uint16Array(Float32Array.from(values).buffer).filter((_, i) => i % 2);
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(json.length)).buffer), json, Buffer.from(halves.buffer)]);
}

const WEIGHTS = safetensors({
  "model.layers.0.self_attn.k_proj.weight": [8, 32],
  "model.layers.0.self_attn.v_proj.weight": [5, 32],
  "model.norm.weight": [32],
});

async function converted(dir: string, changes = {}) {
  const hub = await startHub({
    "config.json": JSON.stringify(CONFIG),
    "tokenizer.json": JSON.stringify(TOKENIZER),
    "tokenizer_config.json": JSON.stringify({ chat_template: "{{ messages }}" }),
    "model.safetensors": WEIGHTS,
    ...changes,
  });
  const repository = new Repository("acme/tiny", { HF_ENDPOINT: hub.url }, undefined);
  await fetchWeights(repository, "model.safetensors", `${dir}/out.gguf`, () => {});
  return readGguf(readFileSync(`${dir}/out.gguf`));
}

function readGguf(file: Buffer) {
  let at = 8;
  const take = (bytes: number) => {
    at += bytes;
    return file.subarray(at - bytes, at);
  };
  const u32 = () => take(4).readUInt32LE();
  const u64 = () => Number(take(8).readBigUInt64LE());
  const text = () => take(u64()).toString();
  const list = (length: number, item: () => any) => Array.from({ length }, item);
  const array = (type = u32()) => list(u64(), readers[type]);
  const readers: any = {
    4: u32,
    5: u32,
    6: () => take(4).readFloatLE(),
    7: () => take(1)[0],
    8: text,
    9: () => array(),
  };
  const [tensorCount, keyCount] = [u64(), u64()];
  const metadata = Object.fromEntries(list(keyCount, () => [text(), readers[u32()]()]));
  const infos = list(tensorCount, () => ({ name: text(), shape: list(u32(), u64), type: u32(), offset: u64() }));
  const data = file.subarray(Math.ceil(at / 32) * 32);
  return { metadata, tensors: infos.map((info) => ({ ...info, data: data.subarray(info.offset) })) };
}

function scaleAt(data: Uint8Array, at: number) {
  const bits = data[at]! | (data[at + 1]! << 8);
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  return (bits >> 15 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}
const q8 = (data: Uint8Array, i: number) => scaleAt(data, 0) * ((data[2 + i]! << 24) >> 24);
const q4 = (data: Uint8Array, i: number) => scaleAt(data, 0) * (((data[2 + (i % 16)]! >> (i < 16 ? 0 : 4)) & 15) - 8);

test("writes the names, shapes, vocabulary and row order that llama.cpp expects", async () => {
  const { metadata, tensors } = await converted(tempDir());
  expect(metadata).toMatchObject({
    "llama.attention.head_count_kv": 2,
    "llama.rope.freq_base": 10_000,
    "tokenizer.chat_template": "{{ messages }}",
    "tokenizer.ggml.tokens": ["<end>", "a", "é", "[PAD3]"],
    "tokenizer.ggml.token_type": [3, 1, 1, 5],
    "tokenizer.ggml.merges": ["a é"],
  });
  expect(tensors).toMatchObject([
    { name: "blk.0.attn_k.weight", shape: [32, 8], type: 8 },
    { name: "blk.0.attn_v.weight", shape: [32, 5], type: 8 },
    { name: "output_norm.weight", shape: [32], type: 0 },
  ]);
  const rows = ({ shape, data }: any) =>
    Array.from({ length: shape[1] }, (_, r) => Math.round(q8(data.subarray(r * 34), 0)));
  expect(rows(tensors[0])).toEqual([1, 3, 2, 4, 5, 7, 6, 8]);
  expect(rows(tensors[1])).toEqual([1, 2, 3, 4, 5]);
  expect(tensors[2].data.readFloatLE(124)).toBe(1);
});

test.each([0, 0.002, 0.3, -7, 900])("quantised weights of size %d are within a step of the originals", (size) => {
  const weights = Float32Array.from({ length: 32 }, (_, i) => size * Math.sin(i * 1.7));
  for (const [i, weight] of weights.entries()) {
    expect(Math.abs(q8(Q8_0.encode(weights), i) - weight)).toBeLessThanOrEqual(Math.abs(size) / 127);
    expect(Math.abs(q4(Q4_0.encode(weights), i) - weight)).toBeLessThanOrEqual(Math.abs(size) / 8);
  }
});

test.each([
  ["model_type", { "config.json": JSON.stringify({ ...CONFIG, model_type: "gpt2" }) }],
  ["rope_scaling", { "config.json": JSON.stringify({ ...CONFIG, rope_scaling: { factor: 8 } }) }],
  ["pre_tokenizer", { "tokenizer.json": JSON.stringify({ ...TOKENIZER, pre_tokenizer: null }) }],
  ["chat_template", { "tokenizer_config.json": "{}" }],
  ["dtype", { "model.safetensors": safetensors({ "model.norm.weight": [32] }, "F16") }],
  ["unknown tensor", { "model.safetensors": safetensors({ "model.layers.0.mlp.up_proj.bias": [32] }) }],
  ["ends early", { "model.safetensors": WEIGHTS.subarray(0, -2) }],
  ["no valid header", { "model.safetensors": "<html>Sign in</html>" }],
])("refuses what it cannot convert, and keeps nothing: %s", async (cause, changes) => {
  const dir = tempDir();
  await expect(converted(dir, changes)).rejects.toThrow(new RegExp(`${cause}.*local/OWNER/REPO/FILE.gguf`));
  expect(readdirSync(dir)).toEqual([]);
});
