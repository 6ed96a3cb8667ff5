import type { Env } from "../common/env.js";

export async function sandboxStatus(_env: Env): Promise<{ on: boolean; detail: string }> {
  return { on: false, detail: "Commands run unconfined." };
}
