import { type IncomingHttpHeaders, request as plainRequest } from 'node:http';
import { type RequestOptions, request as tlsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { Client, credentials, Metadata, status } from '@grpc/grpc-js';
import { sendJson } from '../../cli/api-client.ts';
import type { NewToken } from '../../services/query/api/tokens-schema.ts';

export const ADMIN = 'an admin token: with spaces, and + signs=';

export const bearer = (token?: string) => (token ? { authorization: `Bearer ${token}` } : {});

export interface Reply {
  status: number;
  text: string;
  headers: IncomingHttpHeaders;
}

/** Unlike `fetch`, this can send any header and takes certificates. An object is sent as JSON. */
export function call(url: string, { body, ...options }: RequestOptions & { body?: unknown } = {}): Promise<Reply> {
  const isJson = body instanceof Object && !(body instanceof Uint8Array);
  const headers = { ...(isJson && { 'content-type': 'application/json' }), ...options.headers };
  return new Promise((resolve, reject) => {
    (url.startsWith('https') ? tlsRequest : plainRequest)(url, { ...options, headers }, async (reply) =>
      resolve({ status: reply.statusCode, headers: reply.headers, text: await text(reply) }),
    )
      .on('error', reject)
      .end(isJson ? JSON.stringify(body) : body);
  });
}

/** Sends one message to an RPC of any kind. Gives `OK` once there is an answer, else the name of its status. */
export function callRpc(
  address: string,
  path: string,
  headers = {},
  message: Uint8Array = Buffer.of(),
): Promise<string> {
  const client = new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  const stream = client.makeBidiStreamRequest(path, Buffer.from, Buffer.from, Metadata.fromHttp2Headers(headers));
  stream.on('error', () => {}).end(message);
  return new Promise<string>((resolve) => {
    stream.on('data', () => resolve('OK')).on('status', ({ code }) => resolve(status[code]));
  }).finally(() => {
    stream.cancel();
    client.close();
  });
}

export async function newToken(url: string, name: string, scope: string, services?: string[]): Promise<string> {
  return (await sendJson<NewToken>({ url, token: ADMIN }, 'POST', 'tokens', { name, scope, services })).token;
}

export async function revoke(url: string, name: string): Promise<void> {
  const reply = await call(`${url}/api/v1/tokens/${name}`, { method: 'DELETE', headers: bearer(ADMIN) });
  if (reply.status !== 204) throw new Error(reply.text);
}
