/** A provider that the user has named: a built-in one's protocol, with their own address, key, headers and fields. */
import type { JSONObject } from "@ai-sdk/provider";
import type { Env } from "../../common/env.js";
import { CoveyError, messageOf } from "../../common/errors.js";
import type { Endpoint } from "../connection.js";
import { firstCompatModel } from "../probe.js";
import { API_PROVIDERS, type ApiProvider, readKey } from "../providers.js";
import { createTransport, type HttpResponse, responseOf, type Send } from "../transport.js";
import { merged } from "./body.js";
import { headersOf, markSecrets, type ProviderEntry } from "./entry.js";
import { KeyCommand } from "./key-command.js";

const APIS = {
  chat: { like: "compat", keyHeader: "authorization" },
  responses: { like: "openai", keyHeader: "authorization" },
  anthropic: { like: "anthropic", keyHeader: "x-api-key" },
  google: { like: "google", keyHeader: "x-goog-api-key" },
};

/** Given no key, the AI SDK would send the vendor's from `process.env`. This one is taken out of each request. */
const STAND_IN_KEY = "unused";

/** Marks the entry's secrets in `env`, which comes from `withOwnSecrets`. Runs nothing. */
export function namedProvider(name: string, entry: ProviderEntry, env: Env): ApiProvider {
  const like = API_PROVIDERS.find((provider) => provider.name === APIS[entry.api].like);
  if (!like) throw new Error(`no provider speaks the API "${entry.api}"`);
  markSecrets(name, entry, env);
  const setting = `providers.${name}`;
  const command = entry.api_key_command
    ? new KeyCommand(entry.api_key_command, `${setting}.api_key_command`, env)
    : undefined;
  return {
    name,
    keys: entry.api_key_env ? [entry.api_key_env] : [],
    endpoint: () => endpointOf(name, entry, env, command),
    signIn: command && ((signal) => command.key(signal)),
    async defaultModel(endpoint, signal) {
      if (APIS[entry.api].keyHeader !== "authorization") {
        throw new CoveyError(`The ${name} provider has no default model. Name one: --model ${name}/NAME.`);
      }
      return firstCompatModel(endpoint, signal, { provider: name, url: `${setting}.base_url`, key: setting });
    },
    prices: "unknown",
    context: like.context,
    load: like.load,
  };
}

function endpointOf(name: string, entry: ProviderEntry, env: Env, command: KeyCommand | undefined): Endpoint {
  const { api, body: fields, api_key_header: keyHeader = APIS[api].keyHeader } = entry;
  const base = new URL(entry.base_url);
  const [fixedKey, ownHeaders] = [variableKey(name, entry, env), headersOf(name, entry, env)];
  const transport = createTransport(env);

  const sendAsIs: Send = async (request) => {
    const url = new URL(request.url);
    for (const [parameter, value] of base.searchParams) url.searchParams.set(parameter, value);
    const sendWith = (key: string | undefined) => {
      const headers = { ...request.headers };
      for (const each of Object.values(APIS)) headers[each.keyHeader] = undefined;
      if (key) headers[keyHeader] = keyHeader === "authorization" ? `Bearer ${key}` : key;
      for (const [header, value] of ownHeaders) headers[header.toLowerCase()] = value;
      return transport.send({ ...request, url: url.href, headers });
    };
    return command ? withFreshKey(command, sendWith) : sendWith(fixedKey);
  };
  const amend = (body: JSONObject) => merged(body, fields ?? {});
  const send: Send = (request) => {
    const body = fields && request.body ? JSON.stringify(amend(JSON.parse(request.body))) : request.body;
    return sendAsIs({ ...request, body });
  };
  const path = base.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|responses|messages)$/, "");
  return { ...transport, send, url: base.origin + path, key: STAND_IN_KEY, custom: { amend, send: sendAsIs } };
}

function variableKey(name: string, { api_key_env: variable }: ProviderEntry, env: Env): string | undefined {
  if (!variable) return undefined;
  const key = readKey(env, [variable]);
  if (key) return key;
  // What is not in capitals may be the key itself, pasted in the wrong place.
  const shown =
    variable === variable.toUpperCase() ? variable : `the variable that providers.${name}.api_key_env names`;
  throw new CoveyError(`The ${name} provider needs a key. Set ${shown}.`);
}

/** A 401 is not billed, so the request is sent once more if the command now prints another key. */
async function withFreshKey(command: KeyCommand, send: (key: string) => Promise<HttpResponse>): Promise<HttpResponse> {
  // A command that fails in the middle of a run pauses it, as a rejected key does.
  const sendWith = (key: Promise<string>) =>
    key.then(send, (error) => responseOf(401, JSON.stringify({ error: { message: messageOf(error) } })));
  const used = command.key();
  const response = await sendWith(used);
  if (response.status !== 401) return response;
  const fresh = command.renew(used);
  const [before, now] = await Promise.allSettled([used, fresh]);
  if (before.status === "fulfilled" && now.status === "fulfilled" && before.value === now.value) return response;
  response.body.cancel();
  return sendWith(fresh);
}
