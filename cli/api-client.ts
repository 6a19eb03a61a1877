import { checkedToken } from '../profile/access.ts';
import { messageOf, UserError } from '../profile/errors.ts';
import { findLocalKey } from '../runtime/access/local-key.ts';
import {
  type ClientTlsFiles,
  isCertificateFailure,
  isNotTls,
  type Pems,
  readClientPems,
} from '../runtime/access/tls-files.ts';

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

const pemsByFiles = new Map<string, Pems>();

/** A command may make many calls, and the system's authorities take a while to read. */
function pemsOf(files: ClientTlsFiles): Pems {
  const key = JSON.stringify([files.tlsCa, files.tlsCert, files.tlsKey]);
  const pems = pemsByFiles.get(key) ?? readClientPems(files);
  pemsByFiles.set(key, pems);
  return pems;
}

function adviceOn(code: string, { protocol }: URL): string {
  if (isCertificateFailure(code))
    return 'Name the authority that signed its certificate with --tls-ca, and check --url.';
  if (isNotTls(code)) return 'It does not use TLS, so start --url with http://.';
  if (protocol === 'http:' && /UND_ERR_SOCKET|ECONNRESET/.test(code))
    return 'If it uses TLS, start --url with https://.';
  return 'Start "fleetflame serve", or set --url. Behind a proxy, check HTTPS_PROXY and NO_PROXY.';
}

/** Calls the HTTP API. Any failure becomes a `UserError` with the server's own explanation. */
export async function callApi(
  server: string | ApiTarget,
  route: string,
  parameters: Parameters,
  init?: RequestInit,
): Promise<Response> {
  const target = typeof server === 'string' ? { url: server } : server;
  const url = new URL(`${target.url.replace(/\/+$/, '')}/api/v1/${route}`);
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
  }
  const headers = new Headers(init?.headers);
  if (target.token) headers.set('authorization', `Bearer ${checkedToken(target.token, '--token')}`);
  const local = await findLocalKey(url, url.protocol === 'https:' ? pemsOf(target) : {});
  for (const [name, value] of Object.entries(local?.headers ?? {})) headers.set(name, value);
  const request: RequestInit = { ...init, headers: [...headers], ...(local && { redirect: 'error' }) };
  const { send } = await import('../runtime/outbound.ts');
  const response = await send(local?.url ?? url, request, target, { isLocal: Boolean(local) }).catch((error: Error) => {
    if (error instanceof UserError) throw error;
    const cause = (error.cause ?? error) as NodeJS.ErrnoException;
    const advice = adviceOn(String(cause.code), url);
    throw new UserError(`No answer from ${url.origin} (${messageOf(cause).trim() || cause.code}). ${advice}`);
  });
  if (response.ok) return response;
  if (!response.headers.get('content-type')?.startsWith('application/problem+json')) {
    throw new UserError(`${url.origin} answered ${response.status}, and is not a Fleetflame server. Check --url.`);
  }
  const { detail, nearest } = (await response.json()) as { detail: string; nearest?: string[] };
  throw new UserError(detail, 'invalid', nearest);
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
