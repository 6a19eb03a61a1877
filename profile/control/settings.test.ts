import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkedToken } from '../access.ts';
import { formatLabel, parseLabelList, parseServiceName } from '../labels.ts';
import { parseSizeBytes, parseSwitch, postgresUrl, redisUrl, splitAgentOptions } from './settings.ts';

test('a switch is on or off as it is written, and anything else is refused', () => {
  for (const text of ['off', 'false\r', ' False ', '"false"', "'no'", '0']) expect(parseSwitch(text)).toBe(false);
  for (const text of ['on', 'TRUE\r', '"yes"', '1']) expect(parseSwitch(text)).toBe(true);
  expect(() => parseSwitch('flase')).toThrow('neither on nor off');
});

test('a size needs a unit', () => {
  for (const text of ['512MB', '512m', '512 MiB\r', '"0.5Gi"']) expect(parseSizeBytes(text)).toBe(512 << 20);
  for (const text of ['500', '0MB', '1,5GB', 'MB']) expect(() => parseSizeBytes(text)).toThrow('and a unit');
});

test('space and quotes make no second service, and are no part of a token', () => {
  for (const text of ['checkout ', 'checkout\r', '"checkout"']) expect(parseServiceName(text)).toBe('checkout');
  expect(checkedToken('"0123456789abcdef"\r\n', '--token')).toBe('0123456789abcdef');
});

test.each(['env=prod, region=eu', 'env=prod;region = eu;', 'env="prod",\r\nregion=\'eu\'\r\n', '"env=prod,region=eu"'])(
  '%j is two labels',
  (text) => expect(Object.fromEntries(parseLabelList(text))).toEqual({ env: 'prod', region: 'eu' }),
);

test('a label keeps a separator that no key follows, and a doubt is refused', () => {
  expect(parseLabelList('team=Bob\'s, east,dn="a=1,b=2 c=3"')).toEqual([
    ['team', "Bob's, east"],
    ['dn', 'a=1,b=2 c=3'],
  ]);
  expect(parseLabelList('team=<img src=x>')).toEqual([['team', '<img src=x>']]);
  expect(() => parseLabelList('env=prod region=eu')).toThrow('one label or several');
  expect(() => parseLabelList('env=prod,app-name=x')).toThrow('label name "app-name"');
  expect(() => parseLabelList('')).toThrow('has no value');
});

test('a label is read back as it was written', () => {
  const values = fc.string({ unit: fc.constantFrom(...'ab=,; "') }).map((value) => value.trim());
  const readsBack = fc.property(values, (value) => {
    expect(parseLabelList(formatLabel(['key', value]))).toEqual([['key', value]]);
  });
  fc.assert(readsBack, { seed: 1, numRuns: 500 });
});

test("the agent's options are split at a semicolon or space before a key", () => {
  expect(splitAgentOptions('service = my shop;interval=20ms window=5s, reason=a;b;')).toEqual([
    'service = my shop',
    'interval=20ms',
    'window=5s',
    'reason=a;b',
  ]);
});

test.each([
  'postgres://app@db/app',
  'postgresql://app:p%2Fw@a:5432,[::1]:5433/app?sslmode=require',
  'postgres:///app?host=/var/run/postgresql',
  'postgres://db:5432/app?user=app@corp',
])('%s stays as it is', (url) => expect(postgresUrl(` "${url}"\r`)).toBe(url));

test('a password is taken whole or refused, and never shown', () => {
  const passwords = fc.string({ unit: fc.constantFrom(...'aZ7+/?#=:@'), minLength: 1 }).map((rest) => `s3cret${rest}`);
  const staysSecret = fc.property(passwords, (password) => {
    const read = () => new URL(redisUrl(`redis://:${password}@cache:6379/2`));
    if (!password.includes('@')) expect(read().host).toBe('cache:6379');
    try {
      expect([decodeURIComponent(read().password), read().host]).toEqual([password, 'cache:6379']);
    } catch (error) {
      expect(error.message).toMatch(/^Write it as redis:(?!.*s3cret)/);
    }
  });
  fc.assert(staysSecret, { seed: 1, numRuns: 2000 });
  expect(postgresUrl('postgres://app:/a+b=@db/app')).toBe('postgres://app:%2Fa%2Bb%3D@db/app');
  expect(() => postgresUrl('postgres://app:12/ab@db/app')).toThrow('write / as %2F');
});

test.each([':6379', '<host>', 'cache:99999'])('a Redis URL at %s is refused without its password', (address) => {
  expect(() => redisUrl(`redis://:s3cret@${address}`)).toThrow(/^Its host or port(?!.*s3cret)/);
});
