import { unescape as decoded } from 'node:querystring';
import { messageOf } from '../../../profile/errors.ts';
import type { ChannelFormat } from '../../../profile/findings/notifications.ts';
import { printable } from '../../../profile/printable.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import type { Secrets } from '../../../store/notification-queue.ts';
import { BODIES, type Message } from './channel-messages.ts';

export const TIMEOUT_MS = 10 * SECOND_MS;
/** More is read than is shown, so that no secret is cut in two before it is hidden. */
const READ_BYTES = 16 << 10;
const SHOWN_LETTERS = 400;
/** Shorter parts of a URL are words, such as `hooks`. */
const LEAST_SECRET_PART = 8;
const ALERTS_PATH = '/api/v2/alerts';

type Target = Secrets & { format: ChannelFormat };

function urlOf({ url, format }: Target): URL {
  const address = new URL(url);
  const path = address.pathname.replace(/\/+$/, '');
  if (format === 'alertmanager') address.pathname = path.endsWith(ALERTS_PATH) ? path : path + ALERTS_PATH;
  return address;
}

/** Error pages often repeat the request's path or its headers: whole or in part, escaped or not. */
export function withoutSecrets(text: string, { url, authorization }: Secrets): string {
  const { pathname, search, searchParams } = new URL(url);
  const credentials = authorization.replace(/^\S+ +/, '');
  const login = /^basic /i.test(authorization) ? Buffer.from(credentials, 'base64').toString() : '';
  const wholes = [pathname, search, credentials, login].filter(({ length }) => length > 1);
  const values = [...pathname.split('/'), ...search.split(/[?&][^=&]*=/), ...searchParams.values()];
  // An escape changes only what lies between these.
  const words = wholes.flatMap((whole) => [whole, decoded(whole)]).flatMap((whole) => whole.split(/[^\w-]/));
  const secrets = [...wholes, ...[...values, ...words].filter(({ length }) => length >= LEAST_SECRET_PART)];
  const spellings = secrets.flatMap((secret) => [
    secret,
    decoded(secret),
    encodeURIComponent(secret),
    secret.replaceAll('/', '\\/'),
  ]);
  return spellings.sort((a, b) => b.length - a.length).reduce((rest, secret) => rest.replaceAll(secret, '…'), text);
}

async function startOf({ body }: Response): Promise<string> {
  let start = Buffer.alloc(0);
  for await (const chunk of body ?? []) {
    start = Buffer.concat([start, chunk]);
    if (start.length >= READ_BYTES) break;
  }
  return start.toString('utf8', 0, READ_BYTES);
}

async function failureOf(target: Target, message: Message): Promise<string> {
  // Most servers have no channel, and need not load an HTTP client.
  const { send } = await import('../../../runtime/outbound.ts');
  const { event, finding } = message;
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await send(urlOf(target), {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'idempotency-key': `fleetflame-${finding.foundMs}-${finding.id}${event === 'ended' ? '-ended' : ''}`,
        ...(target.authorization && { authorization: target.authorization }),
      },
      body: JSON.stringify(BODIES[target.format](message)),
      redirect: 'manual',
      signal: timeout,
    });
    const { ok, status } = response;
    if (status >= 400) return `It answered ${status}. ${await startOf(response).catch(() => '')}`;
    // The message has arrived, whatever becomes of the reply.
    await response.body?.cancel().catch(() => {});
    return ok ? '' : `It answered ${status}, a redirect, which is not followed. Give the final URL.`;
  } catch (error) {
    if (timeout.aborted) return `It did not answer within ${TIMEOUT_MS / SECOND_MS} s.`;
    const cause = error instanceof Error && error.cause ? error.cause : error;
    return `It could not be reached: ${messageOf(cause instanceof AggregateError ? cause.errors[0] : cause)}`;
  }
}

/** Returns why the message did not arrive, in words that are safe to show and to log, or '' if it did. */
export async function post(target: Target, message: Message): Promise<string> {
  const failure = withoutSecrets(await failureOf(target, message), target);
  return [...printable(failure.replace(/\s+/g, ' ').trim())].slice(0, SHOWN_LETTERS).join('');
}
