import { expect, test } from 'vitest';
import { parseDurationMs, parseRange, parseTimeMs } from './time.ts';

const nowMs = Date.parse('2030-03-10T12:34:56.789Z');
const inText = ({ fromMs, toMs }) => [fromMs, toMs].map((timeMs) => new Date(timeMs).toISOString());

test.each([
  ['now', nowMs],
  [' now - 1h30m ', nowMs - 5_400_000],
  ['"NOW-2 Hours"\r\n', nowMs - 7_200_000],
  ['0', 0],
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
  '20261231',
  '31122026',
  '261231',
  '2026',
  '31.12',
  '1231',
  '3600',
  '202612310900',
  '20261231090000',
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

test.each(['90s', ' 90 S\r', '"1m30s"', '1 min 30 sec', '1.5 minutes', 'PT1M30S'])('%j is a duration', (text) => {
  expect(parseDurationMs(text)).toBe(90_000);
});

test.each(['', '90', '1M', '1,5m', '-1s', '1 month', 'PT'])('%j is no duration', (text) => {
  expect(() => parseDurationMs(text)).toThrow('is not a duration');
});
