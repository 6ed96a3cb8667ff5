/** Who may use the dashboard: only a page that it served, to someone who has its token. */
import { createHash, timingSafeEqual } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import type { MiddlewareHandler } from "hono";

const LOOPBACK_NAMES = ["127.0.0.1", "localhost"];

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  // The token is in the address, and an artifact may link to any site.
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** The token is never a cookie: browsers send those to every port of a host, and with other sites' requests. */
export function guard(token: string): MiddlewareHandler<{ Bindings: HttpBindings }> {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  const expected = digest(token);
  return async (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
    const { host = "", origin } = c.env.incoming.headers;
    // Any other name could be one that a site has pointed at this machine. Any port will do, as it may be forwarded.
    if (!LOOPBACK_NAMES.includes(host.replace(/:\d+$/, ""))) {
      return c.text("The dashboard answers only at 127.0.0.1 and localhost.", 403);
    }
    if (origin !== undefined && origin !== `http://${host}`) {
      return c.text("The dashboard does not answer other sites.", 403);
    }
    if (!timingSafeEqual(digest(c.req.query("token") ?? ""), expected)) {
      return c.text("This link's token is missing or out of date. Open the URL that covey ui printed.", 401);
    }
    return next();
  };
}
