import * as z from "zod";
import { messageOf } from "../common/errors.js";
import { categoriesIn } from "./categories.js";
import type { ModelFailure } from "./model.js";

/** A wait this long is a spent quota under another name: the run should pause, not hang. */
const LONGEST_WAIT_MS = 15 * 60_000;

const anyOf = (...patterns: string[]) => new RegExp(patterns.join("|"), "i");

// Statuses mislead: a bad Google key and an empty Anthropic account are 400s, and an empty OpenAI account is a 429.
const BAD_KEY = anyOf(
  "authentication_error",
  "invalid_api_key",
  "API_KEY_INVALID",
  "API key (not valid|expired)",
  "(invalid|incorrect) API key",
);
const SPENT = anyOf(
  "insufficient[_ ](quota|credits|balance)",
  "billing_(error|hard_limit|not_active)",
  "credit balance is too low",
  "reached your specified.{0,20} usage limits",
  "spend(ing)?[_ ](cap|limit)",
  "PerDay|per-day",
  "limit: 0\\b",
);
const ABOUT_MONEY = anyOf("quota", "limit", "credit", "balance", "billing", "payment");
const TOO_LONG = anyOf(
  "context[_ ](length|window|size|limit)",
  "(prompt|input) (is )?too long",
  "input token count.{0,30} exceeds",
  "maximum (prompt|model) length",
  "reduce the length of the messages",
  "request_too_large",
);
const RATE_LIMITED = anyOf("rate[_ ]limit", "RESOURCE_EXHAUSTED", "too many requests");
const FILTERED = anyOf("content[_ ](filter|policy|management)", "moderation", "flagged", "data_inspection_failed");
// These stand in for the status of an error that came under a 200 with none of its own.
const DENIED = anyOf("permission_(error|denied)", "UNAUTHENTICATED", "unauthorized", "payment required");
const REFUSED = anyOf(
  "invalid_(request|prompt|argument)",
  "bad ?request",
  "FAILED_PRECONDITION",
  "not[_ ]?found",
  "does not (exist|support)",
  "unsupported|unrecogni[sz]ed|not (supported|permitted|allowed)|must be passed back",
  "unexpected endpoint",
  "not_a_stream",
);
const NO_CONNECTION = anyOf(
  "\\b(connect|getaddrinfo) E[A-Z_]+",
  "ECONNREFUSED",
  "Connect Timeout",
  "bad port",
  "certificate",
  "SSL routines",
  "before secure TLS connection",
);

/** A refusal may quote the request, whose words say nothing of the server's reason. */
const QUOTED_INPUT = /"(flagged_)?input":\s*"[^"\\]*(\\.[^"\\]*)*"/g;

/** What the AI SDK's errors and the providers' error events may hold. */
const Thrown = z
  .object({
    message: z.string().optional().catch(undefined),
    statusCode: z.number().optional().catch(undefined),
    code: z.unknown().optional(),
    type: z.unknown().optional(),
    responseHeaders: z.record(z.string(), z.string()).optional().catch(undefined),
    responseBody: z.string().optional().catch(undefined),
  })
  .catch({});

/** How far a call had got: `open` once the server has taken it, and `writing` once the model has begun. */
export type Stage = "sent" | "open" | "writing";

/** What a failed call means for the run. */
export function classify(error: unknown, stage: Stage): ModelFailure {
  const {
    message = String(error),
    statusCode,
    code,
    type,
    responseHeaders = {},
    responseBody = "",
  } = Thrown.parse(error);
  const reported = statusCode ?? Number(code);
  const status = reported >= 400 && reported < 600 ? reported : undefined;
  const serverSpoke = status || (responseBody && statusCode === undefined);
  if (!serverSpoke && error instanceof Error) return broken(error, stage !== "sent");

  const wording = [message, code, type, responseBody].join(" ").replace(QUOTED_INPUT, "");
  const retryAfterMs = waitOf(responseHeaders, responseBody);
  let kind = kindOf(status, wording, retryAfterMs !== undefined);
  let advice = "";
  if (retryAfterMs !== undefined && retryAfterMs > LONGEST_WAIT_MS && (kind === "rate-limit" || kind === "transient")) {
    kind = "exhausted";
    advice = ` The provider asks for a wait of ${Math.ceil(retryAfterMs / 60_000)} minutes.`;
  }
  const badKey = status === 401 || BAD_KEY.test(wording);
  // Some providers report a spent account as forbidden.
  const forbidden = (status === 403 || (!status && DENIED.test(wording))) && !ABOUT_MONEY.test(wording);
  if (badKey) advice = " The key was rejected.";
  if (status === 404) advice = " Check the model's name and the base URL.";
  const categories = categoriesIn(responseBody).join(", ");
  if (kind === "fatal" && (categories || FILTERED.test(wording)) && status !== 404) kind = "filtered";
  if (kind === "filtered") advice = ` A content filter stopped the request${categories && ` (${categories})`}.`;

  // Where the SDK could not read the body, its message is only the status text.
  const said = responseBody && !responseBody.includes(message.slice(0, 8) || "\0") ? responseBody : message;
  return {
    ok: false,
    kind,
    message:
      `${status ? `HTTP ${status}.` : "The stream failed."}${advice} ${said.replace(/[\s\p{Cc}]+/gu, " ")}`.trim(),
    billed: stage === "writing" ? "unknown" : billedFor(status ?? (kind === "transient" ? 500 : 400)),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
    ...(kind === "exhausted" && (badKey || forbidden) && { unauthorized: true }),
  };
}

function kindOf(status: number | undefined, wording: string, asksToWait: boolean): ModelFailure["kind"] {
  if ((!status || status === 403) && FILTERED.test(wording)) return "filtered";
  // OpenRouter's 402 can mean that the requests in flight hold all of the account's credit, for now.
  if (status === 402 && (asksToWait || /in_flight_budget/.test(wording))) return "rate-limit";
  if (status === 401 || status === 402 || status === 403) return "exhausted";
  if (BAD_KEY.test(wording) || SPENT.test(wording)) return "exhausted";
  // Google says this of its per-minute limits too.
  if (/exceeded your current quota/i.test(wording) && !/RESOURCE_EXHAUSTED/.test(wording)) return "exhausted";
  // One request that is over a whole minute's allowance can pass only by shrinking.
  if (status === 429) return /request too large/i.test(wording) ? "context" : "rate-limit";
  if (status === 413 || TOO_LONG.test(wording)) return "context";
  if (RATE_LIMITED.test(wording)) return "rate-limit";
  if (!status && DENIED.test(wording)) return "exhausted";
  if (!status) return REFUSED.test(wording) ? "fatal" : "transient";
  return status >= 500 || status === 408 || status === 409 ? "transient" : "fatal";
}

/** A gateway's 502 or 504 says nothing of what the model behind it did. */
function billedFor(status: number | undefined): ModelFailure["billed"] {
  if (status && status < 500) return "nothing";
  return status === 500 || status === 503 || status === 529 ? "step" : "unknown";
}

/** A failure that the provider did not report: the network, a garbled stream, or a request that could not be built. */
function broken(error: Error, streaming: boolean): ModelFailure {
  const cause = rootMessage(error).replace(/[\s\p{Cc}]+/gu, " ");
  if (streaming) {
    return { ok: false, kind: "transient", message: `The reply did not arrive whole. ${cause}`, billed: "unknown" };
  }
  if (NO_CONNECTION.test(cause)) {
    const kind = /certificate|bad port|SSL routines/i.test(cause) ? "fatal" : "transient";
    return { ok: false, kind, message: `Cannot reach the server (${cause}).`, billed: "nothing" };
  }
  if (/^AI_(Invalid(Argument|Prompt)|UnsupportedFunctionality)Error$/.test(error.name)) {
    return { ok: false, kind: "fatal", message: error.message, billed: "nothing" };
  }
  return { ok: false, kind: "transient", message: `The request failed (${cause}).`, billed: "unknown" };
}

/** The system's own words for a network failure, which `fetch` wraps as "fetch failed". */
export function rootMessage(error: unknown): string {
  if (error instanceof Error && /^AI_(TypeValidation|JSONParse)Error$/.test(error.name)) return error.message;
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error && error.cause;
  return inner instanceof Error ? rootMessage(inner) : messageOf(error);
}

export function waitOf(headers: Record<string, string>, body: string): number | undefined {
  const after = headers["retry-after"] ?? "";
  const wait = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    /[a-z]{3}/i.test(after) ? Date.parse(after) - Date.now() : Number.parseFloat(after) * 1000,
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ].find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}
