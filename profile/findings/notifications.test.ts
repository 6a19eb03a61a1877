import { expect, test } from 'vitest';
import { MINUTE_MS } from '../time.ts';
import { afterFailure, afterSuccess, FLAG_CHANNEL, isRoutedTo, nextMessage } from './notifications.ts';

/** What a channel is told in each of some minutes, as `minute event`. */
function told(channel: object, minutes: number, stateAt: (minute: number) => object, isDown = (_: number) => false) {
  const whole = { name: 'c', services: [], kinds: [], createdMs: 0, ...channel };
  const log = [];
  let delivery = {};
  for (let minute = 1; minute <= minutes; minute++) {
    const nowMs = minute * MINUTE_MS;
    const due = nextMessage(whole, { foundMs: MINUTE_MS, ...stateAt(minute) }, delivery, nowMs, 30_000);
    if (!due || due.atMs > nowMs) continue;
    log.push(`${minute} ${isDown(minute) ? 'failed' : due.event}`);
    delivery = isDown(minute)
      ? afterFailure(delivery, whole.format, nowMs, 30_000)
      : afterSuccess(delivery, due.event, nowMs);
  }
  return log.join(', ');
}
const endsAt3 = (minute: number) => (minute >= 3 ? { endedMs: 3 * MINUTE_MS } : {});

test("a chat hears of a start and an end once, and the flag's JSON of the start alone", () => {
  expect(told({ format: 'chat' }, 20, endsAt3)).toBe('1 found, 3 ended');
  expect(told({ format: 'json', name: FLAG_CHANNEL }, 20, endsAt3)).toBe('1 found');
  expect(told({ format: 'chat', createdMs: 2 * MINUTE_MS }, 20, endsAt3)).toBe('');
  expect(told({ format: 'chat' }, 20, () => ({ mutedUntilMs: 1e12 }))).toBe('');
});

test('a chat hears of a finding that outlasts its mute, and not of one that ends within it', () => {
  const muted = (minute: number) => (minute < 3000 ? { mutedUntilMs: 3000 * MINUTE_MS } : {});
  expect(told({ format: 'chat' }, 3100, muted)).toBe('3000 found');
  expect(told({ format: 'chat' }, 3100, (minute) => ({ ...muted(minute), ...endsAt3(minute) }))).toBe('');
  const due = nextMessage({ services: [], kinds: [], createdMs: 0 }, { foundMs: 1, ...muted(1) }, {}, 2, 30_000);
  expect(due).toEqual({ event: 'found', atMs: 3000 * MINUTE_MS });
});

test('a failure is tried again at gaps that double, for a day', () => {
  expect(told({ format: 'chat' }, 20, endsAt3, (minute) => minute < 6)).toBe(
    '1 failed, 2 failed, 3 failed, 5 failed, 9 found, 10 ended',
  );
  expect(told({ format: 'chat' }, 2000, endsAt3, () => true)).toMatch(/, 1[34]\d\d failed$/);
});

test('an alert is repeated while it lasts, and resolved for five minutes after its end or a mute', () => {
  const alerts = { format: 'alertmanager', createdMs: 1e12 };
  expect(told(alerts, 20, endsAt3)).toBe('1 found, 2 found, 3 ended, 4 ended, 5 ended, 6 ended, 7 ended');
  const muted = (minute: number) => (minute >= 2 && minute < 9 ? { mutedUntilMs: 9 * MINUTE_MS } : {});
  expect(told(alerts, 10, muted)).toBe('1 found, 2 ended, 3 ended, 4 ended, 5 ended, 6 ended, 9 found, 10 found');
});

test.each([
  ['pay', 'pay', true],
  ['pay', 'payments', false],
  ['pay*', 'payments', true],
  ['*-api', 'shop-api-2', false],
  ['a*b*c', 'a.b.c', true],
  ['ab*ba', 'aba', false],
  ['a.c', 'abc', false],
])('the pattern %s and the service %s: %s', (pattern, service, isRouted) => {
  expect(isRoutedTo({ services: [pattern], kinds: [] }, { service, kind: 'leak' })).toBe(isRouted);
});
