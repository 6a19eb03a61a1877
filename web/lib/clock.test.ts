import { afterEach, expect, test, vi } from 'vitest';
import { followServerClock, unpinNow, withPinnedTimes } from './clock.ts';

afterEach(() => vi.useRealTimers());

test("a relative range stands still until it is unpinned, and follows the server's clock", () => {
  const asked = { from: 'now-15m', to: 'now', baseFrom: 'now-30m', baseTo: 'now-15m' };
  vi.setSystemTime('2026-03-01T10:00:00Z');
  const first = withPinnedTimes(asked);
  expect(first).toEqual({
    from: '2026-03-01T09:45:00.000Z',
    to: '2026-03-01T10:00:00.000Z',
    baseFrom: '2026-03-01T09:30:00.000Z',
    baseTo: '2026-03-01T09:45:00.000Z',
  });
  vi.setSystemTime('2026-03-01T10:00:07Z');
  expect(withPinnedTimes(asked)).toEqual(first);

  followServerClock('Sun, 01 Mar 2026 10:20:00 GMT');
  unpinNow();
  expect(withPinnedTimes(asked).to).toBe('2026-03-01T10:20:01.000Z');
  expect(withPinnedTimes({ from: 'yesterday' })).toEqual({ from: 'yesterday' });
});
