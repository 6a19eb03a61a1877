import { checkedToken } from '../profile/access.ts';
import { messageOf, UserError } from '../profile/errors.ts';
import { type ClientTlsFiles, readClientPems } from '../runtime/access/tls-files.ts';

export type Parameters = Record<string, string | number | boolean | string[] | undefined>;

/** A server, and what gets a client in. */
export interface ApiTarget extends ClientTlsFiles {
  url: string;
  token?: string;
}

/** Parts a command's flags, so that the rest can become parameters and the token never does. */
export function splitTarget<Flags extends ApiTarget>(flags: Flags): [ApiTarget, Omit<Flags, keyof ApiTarget>] {
  const { url, token, tlsCa, tlsCert, tlsKey, ...rest } = flags;
  return [{ url, token, tlsCa, tlsCert, tlsKey }, rest];
}

/** Node's own fetch takes no certificates. */
async function fetcher(url: URL, files: ClientTlsFiles): Promise<(init: RequestInit) => Promise<Response>> {
  if (url.protocol === 'http:') return (init) => fetch(url, init);
  const undici = await import('undici');
  const dispatcher = new undici.Agent({ connect: readClientPems(files) });
  return (init) => undici.fetch(url, { ...(init as object), dispatcher }) as Promise<unknown> as Promise<Response>;
}

function adviceOn(cause: string, { protocol }: URL): string {
  if (/certificate/i.test(cause))
    return 'Name the authority that signed its certificate with --tls-ca, and check --url.';
  if (/wrong version number|packet length/.test(cause)) return 'It does not use TLS, so start --url with http://.';
  if (protocol === 'http:' && /closed|ECONNRESET/.test(cause)) return 'If it uses TLS, start --url with https://.';
  return 'Start "fleetflame serve", or set --url.';
}

/** Calls the HTTP API. Any failure becomes a `UserError` with the server's own explanation. */
export async function callApi(
  server: string | ApiTarget,
  route: string,
  parameters: Parameters,
  init?: RequestInit,
): Promise<Response> {
  const target = typeof server === 'string' ? { url: server } : server;
  if (!/^https?:\/\//.test(target.url) || !URL.canParse(target.url)) {
    throw new UserError(`${target.url} is not a URL. Write --url as http://HOST:4040.`);
  }
  const url = new URL(`${target.url.replace(/\/+$/, '')}/api/v1/${route}`);
  if (url.username || url.password) throw new UserError('--url holds a user or password. Use --token.');
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
  }
  const headers = new Headers(init?.headers);
  if (target.token) headers.set('authorization', `Bearer ${checkedToken(target.token, '--token')}`);
  const send = await fetcher(url, target);
  const response = await send({ ...init, headers: [...headers] }).catch((error: Error) => {
    const cause = messageOf(error.cause ?? error).trim();
    throw new UserError(`No answer from ${url.origin} (${cause}). ${adviceOn(cause, url)}`);
  });
  if (response.ok) return response;
  if (!response.headers.get('content-type')?.startsWith('application/problem+json')) {
    throw new UserError(`${url.origin} answered ${response.status}, and is not a Fleetflame server. Check --url.`);
  }
  throw new UserError(((await response.json()) as { detail: string }).detail);
}

export async function getJson<Answer>(target: ApiTarget, route: string, parameters: Parameters = {}): Promise<Answer> {
  return (await (await callApi(target, route, parameters)).json()) as Answer;
}

export async function sendJson<Answer>(
  target: ApiTarget,
  method: string,
  route: string,
  body: object,
  parameters: Parameters = {},
): Promise<Answer> {
  const init = { method, body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
  return (await (await callApi(target, route, parameters, init)).json()) as Answer;
}
