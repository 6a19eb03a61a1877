import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { quote, UserError } from '../../profile/errors.ts';
import { KEY_HEADER } from './local-key.ts';

// Browsers send a cookie to every port of its host, but keep a page's storage to its origin. So the cookie holds the
// token encrypted, and the page keeps the key, which it sends as a header. Neither is of use without the other.

const COOKIE = 'fleetflame-token';
const COOKIE_OPTIONS = { path: '/', httpOnly: true, sameSite: 'strict' } as const;
const SESSION_SECONDS = 14 * 86_400;
const CIPHER = 'aes-256-gcm';
const TAG_BYTES = 16;
/** Each key encrypts one message only. */
const NONCE = Buffer.alloc(12);

/** Signs a browser in, and returns the key of its cookie. */
export function startSession(reply: FastifyReply, token: string): string {
  const key = randomBytes(32);
  const cipher = createCipheriv(CIPHER, key, NONCE);
  const session = JSON.stringify({ token, expiresMs: Date.now() + SESSION_SECONDS * 1000 });
  const sealed = Buffer.concat([cipher.update(session), cipher.final(), cipher.getAuthTag()]);
  const { protocol, headers } = reply.request;
  // Behind a proxy that ends TLS, the page's origin still tells.
  const secure = protocol === 'https' || headers.origin?.startsWith('https:');
  reply.setCookie(COOKIE, sealed.toString('base64url'), { ...COOKIE_OPTIONS, maxAge: SESSION_SECONDS, secure });
  return key.toString('base64url');
}

export function endSession(reply: FastifyReply): void {
  reply.clearCookie(COOKIE, COOKIE_OPTIONS);
}

export function tokenInSession({ cookies, headers }: FastifyRequest): string | undefined {
  const cookie = cookies[COOKIE];
  const key = headers[KEY_HEADER];
  if (!cookie || typeof key !== 'string') return undefined;
  try {
    const sealed = Buffer.from(cookie, 'base64url');
    const decipher = createDecipheriv(CIPHER, Buffer.from(key, 'base64url'), NONCE, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    const session = Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()]);
    const { token, expiresMs } = JSON.parse(session.toString()) as { token: string; expiresMs: number };
    return Date.now() < expiresMs ? token : undefined;
  } catch {
    // The key is not this cookie's.
    return undefined;
  }
}

function isCrossSite({ headers, method }: FastifyRequest, publicUrl?: string): boolean {
  const { origin, host, 'sec-fetch-site': site } = headers;
  // Following a link shows the answer to the user alone.
  if (method === 'GET' && headers['sec-fetch-dest'] === 'document') return false;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  // Over plain HTTP, browsers send Sec-Fetch headers only to loopback.
  if (origin === undefined) return false;
  const own = [host, headers['x-forwarded-host'], publicUrl && new URL(publicUrl).host];
  return !(URL.canParse(origin) && own.includes(new URL(origin).host));
}

/** Another site's page can have a browser send a request, with its cookies and from inside its network. */
export function refuseCrossSite(request: FastifyRequest, publicUrl?: string): void {
  if (!isCrossSite(request, publicUrl)) return;
  throw new UserError(
    "Requests from other sites' pages are refused. If this is the dashboard behind a proxy, set --public-url to its address.",
    'forbidden',
  );
}

/** A site can point its own name at 127.0.0.1, and its page is then of the same origin as ours. */
export function refuseRebinding({ hostname }: FastifyRequest, ownNames: string[]): void {
  const name = hostname.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  if (name === '' || isIP(name) || /(^|\.)localhost$/.test(name) || ownNames.includes(name)) return;
  throw new UserError(
    `A server without tokens does not answer to the name ${quote(name)}. Use localhost, or set --public-url or --admin-token.`,
    'forbidden',
  );
}
