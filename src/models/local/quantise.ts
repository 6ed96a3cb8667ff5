/** Weights that share one scale. */
export const BLOCK = 32;

/** One of ggml's ways to store weights. */
export interface Encoding {
  type: number;
  bytesPerWeight: number;
  encode(weights: Float32Array): Uint8Array;
}

export const F32: Encoding = { type: 0, bytesPerWeight: 4, encode: (weights) => Buffer.copyBytesFrom(weights) };

/** Each block is a half-precision scale and 32 signed bytes. */
export const Q8_0: Encoding = {
  type: 8,
  bytesPerWeight: 34 / BLOCK,
  encode(weights) {
    const out = Buffer.alloc(weights.length * this.bytesPerWeight);
    for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += 34) {
      const scale = Math.abs(extreme(weights, from)) / 127;
      const inverse = scale === 0 ? 0 : 1 / scale;
      out.writeUInt16LE(half(scale), to);
      for (let i = 0; i < BLOCK; i++) out[to + 2 + i] = Math.floor((weights[from + i] ?? 0) * inverse + 0.5);
    }
    return out;
  },
};

/** Each block is a half-precision scale and 32 levels from -8 to 7: the first 16 in low nibbles, the rest in high. */
export const Q4_0: Encoding = {
  type: 2,
  bytesPerWeight: 18 / BLOCK,
  encode(weights) {
    const out = Buffer.alloc(weights.length * this.bytesPerWeight);
    for (let from = 0, to = 0; from < weights.length; from += BLOCK, to += 18) {
      const inverse = -8 / (extreme(weights, from) || 1);
      let [product, square] = [0, 0];
      for (let i = 0; i < BLOCK / 2; i++) {
        const first = weights[from + i] ?? 0;
        const second = weights[from + i + BLOCK / 2] ?? 0;
        const low = Math.min(15, (first * inverse + 8.5) | 0);
        const high = Math.min(15, (second * inverse + 8.5) | 0);
        out[to + 2 + i] = low | (high << 4);
        product += first * (low - 8) + second * (high - 8);
        square += (low - 8) * (low - 8) + (high - 8) * (high - 8);
      }
      // The scale with the least squared error for these levels.
      out.writeUInt16LE(half(product / (square || 1)), to);
    }
    return out;
  },
};

/** A bfloat16 is the upper half of a float32. */
export function fromBfloat16(bytes: Uint8Array): Float32Array {
  const bits = new Uint32Array(bytes.length / 2);
  for (let i = 0; i < bits.length; i++) bits[i] = ((bytes[2 * i] ?? 0) << 16) | ((bytes[2 * i + 1] ?? 0) << 24);
  return new Float32Array(bits.buffer);
}

/** The weight in a block that is farthest from zero. */
function extreme(weights: Float32Array, from: number): number {
  let found = 0;
  for (let i = from; i < from + BLOCK; i++) {
    const weight = weights[i] ?? 0;
    if (Math.abs(weight) > Math.abs(found)) found = weight;
  }
  return found;
}

/** The bits of the nearest finite half-precision float. */
function half(value: number): number {
  const units = Math.min(Math.abs(value), 65504) * 2 ** 24;
  const shift = Math.max(0, 31 - Math.clz32(units / 1024));
  return (value < 0 ? 0x8000 : 0) | ((shift << 10) + Math.round(units / (1 << shift)));
}
