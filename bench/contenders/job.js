/** What a peer is started with: `node PEER.js WORKLOAD.json BASE_URL`. */
import { readFileSync } from "node:fs";

export const { shape, slots, ops } = JSON.parse(readFileSync(process.argv[2], "utf8"));
export const baseUrl = process.argv[3];
