/** The JSON-RPC of `codex app-server`: requests each way, and their answers. */

import type { Login } from "./adapter.js";
import { Account, Envelope } from "./codex-messages.js";
import { Fault } from "./fault.js";
import { Owed, type Program } from "./program.js";

export class Rpc {
  /** Resolves to the result of a request, or to undefined if the method is not served. */
  serve: (message: Envelope) => Promise<object | undefined> = async () => undefined;
  private readonly answers = new Owed<Envelope>();
  private sent = 0;

  constructor(readonly program: Program) {
    program.onMessage(async (value) => {
      const message = Envelope.parse(value);
      const { id, method } = message;
      if (method === undefined) return this.answers.give(String(id), message);
      const result = await this.serve(message);
      if (id === undefined) return;
      program.send(
        result ? { id, result } : { id, error: { code: -32601, message: `covey does not serve ${method}` } },
      );
    });
  }

  /** Resolves to Codex's own login, or to undefined if it lacks one that its provider needs. */
  async greet(): Promise<Login | undefined> {
    await this.request("initialize", { clientInfo: { name: "covey", version: "1" } });
    this.program.send({ method: "initialized" });
    const { account, requiresOpenaiAuth } = Account.parse(await this.request("account/read", {}));
    if (account?.type === "apiKey") return { key: "the one that codex login stored" };
    return account || !requiresOpenaiAuth ? {} : undefined;
  }

  send(method: string, params: object): string {
    this.program.send({ id: ++this.sent, method, params });
    return String(this.sent);
  }

  async request(method: string, params: object): Promise<unknown> {
    const { result, error } = await this.program.until(this.answers.expect(this.send(method, params)));
    if (error) throw new Fault("error", error.message);
    return result;
  }
}
