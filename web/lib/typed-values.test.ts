import { expect, test } from 'vitest';
import { formatDateTime } from './format.ts';
import { parseCount, shownTime, toApiEnd, toApiTime, withLocalTimes } from './typed-values.ts';

const nowMs = new Date('2026-12-28T15:00:00').getTime();

test.each([
  ['14:23', '14:50', '2026-12-28 14:23:00', '2026-12-28 14:50:00'],
  ['9:05:30', 'now', '2026-12-28 09:05:30', 'now'],
  ['23:30', '00:15', '2026-12-27 23:30:00', '2026-12-28 00:15:00'],
  ['2026-12-26', '2026-12-26', '2026-12-26 00:00:00', '2026-12-27 00:00:00'],
  ['2026-12-24', '2026-12-26', '2026-12-24 00:00:00', '2026-12-26 00:00:00'],
  ['2026-12-26 08:00', '09:00', '2026-12-26 08:00:00', '2026-12-26 09:00:00'],
  ['14:23', '14:00', '2026-12-28 14:23:00', '2026-12-28 14:00:00'],
  ['now-2h', '14:00', 'now-2h', '2026-12-28 14:00:00'],
  ['2026-02-30', '25:00', '2026-02-30', '25:00'],
])('%s to %s is read in local time', (fromText, toText, ...expected) => {
  const from = toApiTime(fromText, nowMs);
  expect([from, toApiEnd(toText, from, nowMs)].map(shownTime)).toEqual(expected);
});

test("the server's times are shown in the browser's zone", () => {
  const local = formatDateTime(Date.UTC(2026, 11, 26, 8));
  expect(withLocalTimes('Stopped at 2026-12-26T08:00:00.000Z.')).toBe(`Stopped at ${local}.`);
  expect(['2026-12-26T09:00:00+01:00', String(Date.UTC(2026, 11, 26, 8) / 1000)].map(shownTime)).toEqual([
    local,
    local,
  ]);
});

test('counts are read as people write them, and nothing ambiguous is guessed', () => {
  expect(['1000', '1,000', '1 000', '1k', '1e3', '2.5M'].map(parseCount)).toEqual([1e3, 1e3, 1e3, 1e3, 1e3, 2.5e6]);
  expect(['', '0', '-5', '1,5', 'many'].map(parseCount)).toEqual(Array(5).fill(undefined));
});
