import { Agent, type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import { isLoopbackHost } from '../profile/control/settings.ts';
import { UserError } from '../profile/errors.ts';
import { type ClientTlsFiles, readClientPems } from './access/tls-files.ts';

const dispatchers = new Map<string, Dispatcher>();

function newDispatcher({ protocol, hostname }: URL, files: ClientTlsFiles, isLocal: boolean): Dispatcher {
  const options = protocol === 'https:' ? { connect: readClientPems(files) } : {};
  // A proxy's loopback is not ours, whether or not NO_PROXY says so.
  if (isLocal || isLoopbackHost(hostname)) return new Agent(options);
  try {
    // Many proxies tunnel only to port 443.
    return new EnvHttpProxyAgent({ ...options, proxyTunnel: false });
  } catch {
    // The error would show the proxy's password.
    throw new UserError('HTTPS_PROXY or HTTP_PROXY is not a URL. Write it as http://HOST:PORT.');
  }
}

/** A `fetch` that follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY, and trusts the system's authorities or those given. */
export async function send(
  address: URL | string,
  init: RequestInit,
  files: ClientTlsFiles = {},
  { isLocal } = { isLocal: false },
): Promise<Response> {
  const url = new URL(address);
  const key = JSON.stringify([url.origin, isLocal, files.tlsCa, files.tlsCert, files.tlsKey]);
  const dispatcher = dispatchers.get(key) ?? newDispatcher(url, files, isLocal);
  dispatchers.set(key, dispatcher);
  return fetch(url, { ...(init as object), dispatcher }) as Promise<unknown> as Promise<Response>;
}
