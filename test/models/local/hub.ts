import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

type Send = (body: Buffer, request: IncomingMessage, response: ServerResponse) => void;

/** A hub on loopback. Like the real one, it gives a file's checksum on a redirect to storage. */
export async function startHub(files: Record<string, Buffer | string>, send: Send = (body, _, to) => to.end(body)) {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const [, stored, name] = request.url!.match(/^\/(?:(storage)|acme\/tiny\/resolve\/main)\/(.+)$/) ?? [];
    if (files[name!] === undefined) return response.writeHead(404).end();
    const body = Buffer.from(files[name!]!);
    if (!stored) {
      const sha256 = createHash("sha256").update(body).digest("hex");
      const headers = { location: `/storage/${name}`, "x-linked-etag": `"${sha256}"`, "x-linked-size": body.length };
      return response.writeHead(302, headers).end();
    }
    const from = Number(request.headers.range?.match(/\d+/)?.[0] ?? 0);
    response.writeHead(from ? 206 : 200, { "content-length": body.length - from });
    return send(body.subarray(from), request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
