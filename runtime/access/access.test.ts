import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { checkedToken } from '../../profile/access.ts';
import { checkExposure } from './gate.ts';
import { flagGrants, Keyring } from './keyring.ts';
import { ServerTls } from './server-tls.ts';

const log = pino({ level: 'silent' });
const SECRET = 'q9Zr+7/kLm3=x8Tw0v';

/** Stands in for a database, to count queries and to fail them. */
async function keyringOf(flags = {}, revision = 0) {
  const database = { queries: 0, isAway: false };
  const sql = async ([text]) => {
    database.queries++;
    if (database.isAway) throw new Error('away');
    return text.includes('revision') ? [{ revision }] : [];
  };
  const keyring = await Keyring.load(sql, flagGrants(flags), log);
  onTestFinished(() => keyring.stop());
  return { keyring, database };
}

test.each([`${SECRET}\n`, ` ${SECRET}\r\n`, `${SECRET.slice(0, 9)}\n${SECRET.slice(9)}\n`, `\ufeff${SECRET}`])(
  'the secret %j is the token without its line breaks',
  (text) => expect(checkedToken(text, '--token')).toBe(SECRET),
);

test.each([
  [{ readToken: 'hunter2' }, /^--read-token must be 16/],
  [{ readToken: '\n' }, /^--read-token must be 16/],
  [{ readToken: `${SECRET}é` }, /ASCII/],
  [{ readToken: SECRET, ingestToken: `${SECRET}\n` }, /^--ingest-token and --read-token are the same/],
])('the flags %o are refused', (flags, message) => expect(() => flagGrants(flags)).toThrow(message));

test('a known token costs no query and outlasts an outage, and a thousand unknown ones share one query', async () => {
  const { keyring, database } = await keyringOf({ readToken: SECRET });
  Object.assign(database, { queries: 0, isAway: true });
  for (let i = 0; i < 1000; i++) await keyring.authenticate(SECRET);
  expect(database.queries).toBe(0);
  const guesses = await Promise.allSettled(Array.from({ length: 1000 }, (_, i) => keyring.authenticate(`guess ${i}`)));
  expect(guesses.filter(({ reason }) => reason?.refusal === 'unauthenticated')).toHaveLength(1000);
  expect(database.queries).toBe(1);
  expect(await keyring.authenticate(SECRET)).toMatchObject({ scope: 'read' });
});

test('a server that starts after its last token was revoked is closed', async () => {
  const { keyring } = await keyringOf({}, 2);
  await expect(keyring.authenticate(undefined)).rejects.toThrow('needs a token');
});

test('only loopback is served with neither a token nor --insecure', async () => {
  const [open, closed] = [(await keyringOf()).keyring, (await keyringOf({ readToken: SECRET })).keyring];
  for (const host of ['127.0.0.1', '127.8.0.1', '::1', 'localhost']) await checkExposure({ keyring: open, host }, log);
  for (const host of ['0.0.0.0', '::', '', '192.0.2.1', '::ffff:192.0.2.1']) {
    await expect(checkExposure({ keyring: open, host }, log), host).rejects.toThrow('--insecure');
    await checkExposure({ keyring: open, host, insecure: true }, log);
    await checkExposure({ keyring: closed, host }, log);
  }
});

test.each([
  [{ tlsCert: 'a' }, 'go together'],
  [{ tlsCert: 'absent', tlsKey: 'a' }, '--tls-cert cannot be read (ENOENT)'],
  [{ tlsCert: 'package.json', tlsKey: 'a' }, 'holds no certificate'],
  [{ tlsClientCa: 'package.json' }, 'needs --tls-cert'],
])('the TLS files %o are refused', (files, message) => expect(() => new ServerTls(files, log)).toThrow(message));
