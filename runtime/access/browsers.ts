import { isIP } from 'node:net';
import type { FastifyRequest } from 'fastify';
import { quote, UserError } from '../../profile/errors.ts';

export const COOKIE = 'fleetflame-token';
const COOKIE_VALUE = new RegExp(`(?:^|;) *${COOKIE}=([\\w-]+)`);
const COOKIE_SECONDS = 14 * 86_400;

export function tokenInCookie({ headers }: FastifyRequest): string | undefined {
  const value = COOKIE_VALUE.exec(headers.cookie ?? '')?.[1];
  return value && Buffer.from(value, 'base64url').toString();
}

/** The Set-Cookie header that signs a browser in or, with no token, out. */
export function sessionCookie({ protocol, headers }: FastifyRequest, token = ''): string {
  // Behind a proxy that ends TLS, the page's origin still tells.
  const isSecure = protocol === 'https' || headers.origin?.startsWith('https:');
  const lifetime = `Max-Age=${token ? COOKIE_SECONDS : 0}`;
  const value = Buffer.from(token).toString('base64url');
  return `${COOKIE}=${value}; Path=/; ${lifetime}; HttpOnly; SameSite=Strict${isSecure ? '; Secure' : ''}`;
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
