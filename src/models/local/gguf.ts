/** The header of a GGUF file, version 3: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md */

const ALIGNMENT = 32;
const TYPE = { u32: 4, i32: 5, f32: 6, bool: 7, string: 8, array: 9 };

/** A plain number is a uint32, and a list of numbers holds int32s. */
export type Metadata = Record<string, string | number | boolean | { float: number } | string[] | Int32Array>;

export interface TensorInfo {
  name: string;
  /** Outermost dimension first. */
  shape: number[];
  /** ggml's number for its encoding. */
  type: number;
  bytes: number;
}

/** The zeros that must follow a header or tensor of this size. */
export function padding(bytes: number): Buffer {
  return Buffer.alloc((ALIGNMENT - (bytes % ALIGNMENT)) % ALIGNMENT);
}

/** All that comes before the data of `tensors`, which must follow in this order, each with its padding. */
export function ggufHeader(metadata: Metadata, tensors: TensorInfo[]): Buffer {
  const entries = Object.entries(metadata);
  const parts = [Buffer.from("GGUF"), u32(3), u64(tensors.length), u64(entries.length)];
  for (const [key, value] of entries) parts.push(text(key), ...typed(value));
  let offset = 0;
  for (const { name, shape, type, bytes } of tensors) {
    parts.push(text(name), u32(shape.length), ...shape.toReversed().map(u64), u32(type), u64(offset));
    offset += bytes + padding(bytes).length;
  }
  const header = Buffer.concat(parts);
  return Buffer.concat([header, padding(header.length)]);
}

function typed(value: Metadata[string]) {
  if (typeof value === "string") return [u32(TYPE.string), text(value)];
  if (typeof value === "number") return [u32(TYPE.u32), u32(value)];
  if (typeof value === "boolean") return [u32(TYPE.bool), Buffer.of(Number(value))];
  if ("float" in value) return [u32(TYPE.f32), Buffer.from(Float32Array.of(value.float).buffer)];
  if (Array.isArray(value))
    return [u32(TYPE.array), u32(TYPE.string), u64(value.length), Buffer.concat(value.map(text))];
  return [u32(TYPE.array), u32(TYPE.i32), u64(value.length), Buffer.copyBytesFrom(value)];
}

function u32(value: number) {
  return Buffer.from(Uint32Array.of(value).buffer);
}

function u64(value: number) {
  return Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
}

function text(value: string) {
  return Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
}
