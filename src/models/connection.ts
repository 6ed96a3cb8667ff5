/** What each provider is given, and what it gives back. */
import type { JSONObject } from "@ai-sdk/provider";
import type { Env } from "../common/env.js";
import type { StreamCall } from "./call.js";
import type { Dialect } from "./dialect.js";
import type { Send, Transport } from "./transport.js";

export interface Endpoint extends Transport {
  /** With no trailing slash. */
  url: string;
  key?: string;
  /** Where `send` adds the user's own fields to each body: how it does that, and a `send` that does not. */
  custom?: { amend(body: JSONObject): JSONObject; send: Send };
}

/** One model at an endpoint. */
export interface Target extends Endpoint {
  id: string;
  env: Env;
  signal: AbortSignal;
  /** The user has set its limits, so the server need not be asked. */
  sized?: boolean;
}

export interface Connection {
  stream: StreamCall;
  dialect: Dialect;
  /** Only where the server itself says. */
  context?: number;
  /** An output limit that the model accepts. */
  maxOutput?: number;
  /** Whether it takes images, where the server itself says. */
  images?: boolean;
  /** It runs on a paid service, though its provider's models are otherwise free. */
  hosted?: boolean;
}
