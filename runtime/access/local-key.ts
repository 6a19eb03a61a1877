import { createHmac, hash, randomBytes } from 'node:crypto';
import { lookup } from 'node:dns/promises';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { get as plainGet } from 'node:http';
import { get as tlsGet } from 'node:https';
import { type AddressInfo, isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { SecureContextOptions } from 'node:tls';
import { userStatePath } from '../package.ts';

/** Carries the local key of a server without tokens, or the key that opens a browser's session cookie. */
export const KEY_HEADER = 'fleetflame-key';
/** Sent to `/healthz`, whose answer then has `PROOF_HEADER`. */
export const CHALLENGE_HEADER = 'fleetflame-challenge';
export const PROOF_HEADER = 'fleetflame-proof';
const PROOF_PATIENCE_MS = 30_000;

type Endpoint = Pick<AddressInfo, 'address' | 'port'>;

function keysFolder(): string {
  return userStatePath('keys');
}

export function keyPath({ address, port }: Endpoint): string {
  return join(keysFolder(), `${address}-${port}`);
}

/** It covers the address, so that a listener on another one gains nothing by passing the challenge on. */
function proofOf(key: string, challenge: string, { address, port }: Endpoint): string {
  return createHmac('sha256', key).update(`${address} ${port} ${challenge}`).digest('hex');
}

/** Tells the user who started a server without tokens from the machine's other users. It ends with the process. */
export class LocalKey {
  readonly text = `ffk_${randomBytes(24).toString('hex')}`;
  private readonly paths: string[] = [];

  /** Only hashes are compared, so the time that this takes says nothing of the key. */
  matches(text: string | undefined): boolean {
    return text !== undefined && hash('sha256', text) === hash('sha256', this.text);
  }

  prove(challenge: string, endpoint: Endpoint): string {
    return proofOf(this.text, challenge, endpoint);
  }

  /** Leaves the key where this user's commands look for it. */
  save(endpoints: Endpoint[]): void {
    mkdirSync(keysFolder(), { recursive: true, mode: 0o700 });
    for (const path of endpoints.map(keyPath)) {
      // A file that is already there would keep its own mode.
      rmSync(path, { force: true });
      writeFileSync(path, `${this.text}\n`, { mode: 0o600, flag: 'wx' });
      this.paths.push(path);
    }
  }

  async stop(): Promise<void> {
    for (const path of this.paths.splice(0)) rmSync(path, { force: true });
  }
}

function readKey(endpoint: Endpoint): string | undefined {
  try {
    return readFileSync(keyPath(endpoint), 'utf8').trim();
  } catch {
    return undefined;
  }
}

function askProof(url: URL, challenge: string, pems: SecureContextOptions): Promise<unknown> {
  const options = { ...pems, agent: false, signal: AbortSignal.timeout(PROOF_PATIENCE_MS) };
  const get = url.protocol === 'https:' ? tlsGet : plainGet;
  return new Promise((resolve) => {
    get(new URL('/healthz', url), { ...options, headers: { [CHALLENGE_HEADER]: challenge } }, (response) => {
      resolve(response.headers[PROOF_HEADER]);
      response.destroy();
    }).on('error', () => resolve(undefined));
  });
}

/**
 * If `url` is of a server that this user started here, and that proves that it made the key: the header with the key,
 * and the URL to send it to, through no proxy. A file may have outlived its server, and the port be another's by now.
 */
export async function findLocalKey(
  url: URL,
  pems: SecureContextOptions = {},
): Promise<{ url: URL; headers: Record<string, string> } | undefined> {
  if (!existsSync(keysFolder())) return undefined;
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  const addresses = await lookup(url.hostname.replace(/^\[|\]$/g, ''), { all: true }).catch(() => []);
  for (const { address } of addresses) {
    const key = readKey({ address, port });
    if (!key) continue;
    // A name may have two addresses, and someone else may listen on the other. With TLS the certificate tells.
    const exact = new URL(url);
    if (url.protocol === 'http:') exact.hostname = isIPv6(address) ? `[${address}]` : address;
    const challenge = randomBytes(16).toString('hex');
    if ((await askProof(exact, challenge, pems)) === proofOf(key, challenge, { address, port }))
      return { url: exact, headers: { [KEY_HEADER]: key } };
  }
  return undefined;
}
