import type {
  JSONSchema7,
  LanguageModelV3Message,
  LanguageModelV3ReasoningPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
} from "@ai-sdk/provider";
import type { Effort } from "../common/levels.js";
import type { ImageRule } from "./images.js";

/** A model behind an API, in process or scripted, ready to call. */
export interface Model {
  /** `provider/model`, with the provider's default model filled in. */
  readonly spec: string;
  readonly provider: string;
  /** Tokens that one request may hold, input and output together. Like `maxOutput`, a refusal can lower it. */
  readonly context: number;
  /** Output tokens to ask for when the budget is ample. */
  readonly maxOutput: number;
  /** Absent if it takes none. */
  readonly images?: ImageRule;
  /** It reads files without line numbers. */
  readonly plainFiles?: boolean;
  /** The prices for a request of this many input tokens. Undefined where unknown, which is never the same as free. */
  rates(inputTokens: number): Rates | undefined;
  /** Makes at most one request that is billed: only a refused one is put another way. Never rejects. */
  call(request: ModelRequest): Promise<ModelReply | ModelFailure>;
  /** The provider's estimate of the request's input tokens, which is free. Undefined if it gave none. Never rejects. */
  count?(request: ModelRequest): Promise<number | undefined>;
  /** It heeds `uncached`. */
  readonly optionalCache?: boolean;
  /** Frees what the model holds, when the run ends. */
  close?(): Promise<void>;
}

/** For a request that has a `seed`: the usual choice for drawing several samples of code. */
export const VARIED_TEMPERATURE = 0.8;

/** US dollars per million tokens. */
export interface Rates {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JSONSchema7;
}

export interface ModelRequest {
  runId: string;
  opId: string;
  /** How many replies this op has had so far. */
  turn: number;
  /** Which of the op's requests this is, from 1, counting those that failed. */
  step?: number;
  system: string;
  messages: LanguageModelV3Message[];
  tools: ToolSpec[];
  /** For a model that covey steers by a grammar. Others never ask for them. A request for a summary has none. */
  facts?(): OpFacts;
  effort?: Effort;
  /** The budget leaves little output, so the model should think as little as it can. `effort` is then low. */
  sparing?: boolean;
  /** Others are sent the same request, so the model should sample, with this seed, even if it would not otherwise. */
  seed?: number;
  /** Under a cost cap: the rates that were reserved for. A gateway that chooses among hosts must keep to them. */
  ceiling?: Rates;
  /** The budget cannot pay for a write to the cache, so the request must make none. */
  uncached?: boolean;
  /** The most output tokens that may be billed, reasoning included. The budget rests on this. */
  maxOutput: number;
  /** Give up when the model sends nothing for this long, or only keep-alives for a few times as long. */
  idleMs: number;
  signal: AbortSignal;
  /** Called once the model has read the request and begun to reply. */
  onStart?(): void;
}

/** What `messages` say of an op, as data. */
export interface OpFacts {
  role?: string;
  /** The brief and all that the agent was told since, but for what its check said. */
  task: string;
  /** What the op must still do before it can end. */
  owed: { tool?: string; files: string[] };
  /** For a run's first plan: its goal, and the roles on offer. */
  planning?: { goal: string; roles: { name: string; description: string }[] };
  /** For a later plan: the ids that the run's ops already have. */
  takenIds?: string[];
  /** The paths of the inputs that the messages hold whole. */
  shown: string[];
  /** The calls since the agent was last told anything. */
  calls: PastCall[];
}

export interface PastCall {
  tool: string;
  input: Record<string, unknown>;
  failed: boolean;
  /** It ran a command or a check, which failed. */
  commandFailed?: boolean;
  /** Its result, less any closing remark of the tool's own. */
  text: string;
  /** The result is one page, and another follows. */
  hasMore: boolean;
}

/** A tool call's `input` is the text that the model wrote, which may not be valid JSON. */
export type ReplyPart =
  | LanguageModelV3TextPart
  | LanguageModelV3ReasoningPart
  | (Omit<LanguageModelV3ToolCallPart, "input"> & { input: string });

/** `input` includes the tokens read from and written to the cache. `output` includes reasoning. */
export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface ModelReply {
  ok: true;
  /** Each part carries, as `providerOptions`, what its provider needs to be sent back. */
  parts: ReplyPart[];
  /** `cut`: stopped by the output limit. `filtered`: refused by the model, or stopped by a content filter. */
  finish: "done" | "cut" | "filtered";
  /** Why a `filtered` reply was stopped, in the provider's words. */
  category?: string;
  /** Undefined if the provider sent no usage, or one that cannot be true. */
  tokens: Tokens | undefined;
  /** US dollars, where the provider says what it billed. */
  cost?: number;
  /** What the user should know of how the request had to be changed. */
  warning?: string;
}

export interface ModelFailure {
  ok: false;
  /**
   * - `rate-limit`, `transient`: may pass (429; 5xx, overload, a dropped, cut or silent stream).
   * - `exhausted`: the quota is spent or the key is rejected, so no call to this provider can succeed.
   * - `context`: the request is too long.
   * - `filtered`: a content filter turned the request away.
   * - `fatal`: this request can never succeed.
   * - `aborted`: the request's signal fired.
   */
  kind: "rate-limit" | "transient" | "exhausted" | "context" | "filtered" | "fatal" | "aborted";
  /** It is `exhausted` because the provider does not accept the key. */
  unauthorized?: true;
  /** Names the cause and holds no key. */
  message: string;
  /**
   * - `nothing`: turned away before a model saw it (4xx, no connection).
   * - `step`: the provider said that it failed (500, 503, 529), so no tokens are billed.
   * - `unknown`: the model may have run, and only `tokens` or `cost` can say for how much.
   */
  billed: "nothing" | "step" | "unknown";
  tokens?: Tokens;
  /** US dollars, where the provider says what it billed all the same. */
  cost?: number;
  retryAfterMs?: number;
}

/** How a model that needs a download asks first and shows progress. */
export interface DownloadPrompts {
  /** Resolves to whether the user agrees. */
  confirm(message: string): Promise<boolean>;
  /** `total` is absent where the size is not known. */
  progress(update: { label: string; done: number; total?: number }): void;
}
