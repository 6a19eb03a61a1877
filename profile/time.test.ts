import { expect, test } from 'vitest';
import { parseRange, parseTimeMs } from './time.ts';

const nowMs = Date.parse('2030-03-10T12:34:56.789Z');
const inText = ({ fromMs, toMs }) => [fromMs, toMs].map((timeMs) => new Date(timeMs).toISOString());

test.each([
  ['now', nowMs],
  [' now - 1h30m ', nowMs - 5_400_000],
  ['now+5m', nowMs + 300_000],
  ['1900000000', 1_900_000_000_000],
  ['1900000000.5', 1_900_000_000_500],
  ['1900000000123', 1_900_000_000_123],
  ['2030-03-10t14:34:56.789+02:00', nowMs],
  ['2030-03-10T14:34:56.789 02:00', nowMs],
])('%s is a time', (text, timeMs) => {
  expect(parseTimeMs('from', text, nowMs)).toBe(timeMs);
});

test.each([
  '',
  'yesterday',
  'now-1',
  'now-1M',
  '2030-03-10',
  '2030-03-10T12:00:00',
  '2030-02-30T00:00:00Z',
  '-5',
  '1900000000000000',
])('"%s" is refused, by name', (text) => {
  expect(() => parseTimeMs('from', text, nowMs)).toThrow(`The time "${text}" in "from" is not valid`);
});

test('only a long relative start is rounded down', () => {
  expect(inText(parseRange(undefined, undefined, nowMs))).toEqual([
    '2030-03-10T11:34:00.000Z',
    '2030-03-10T12:34:56.789Z',
  ]);
  expect(inText(parseRange('now-59m', 'now', nowMs))[0]).toBe('2030-03-10T11:35:56.789Z');
  expect(inText(parseRange('now-1d', undefined, nowMs))[0]).toBe('2030-03-09T12:00:00.000Z');
  expect(inText(parseRange('2030-03-01T01:02:03Z', undefined, nowMs))[0]).toBe('2030-03-01T01:02:03.000Z');
  expect(() => parseRange('now', 'now-1h', nowMs)).toThrow('must be before "to"');
});
