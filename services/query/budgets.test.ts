import { expect, test } from 'vitest';
import { budgetsFor } from './budgets.ts';

const [MB, GB] = [2 ** 20, 2 ** 30];

test.each([0.25, 1, 4, 6, 16, 256])('by default, caches and heavy queries take at most half of %d GB', (gigabytes) => {
  for (const cores of [1, 2, 8, 64]) {
    const { threads, heavySlots, cacheBytes, budgetBytes } = budgetsFor({}, gigabytes * GB, cores);
    expect(threads * heavySlots).toBeGreaterThanOrEqual(2);
    expect(threads * (cacheBytes + heavySlots * budgetBytes)).toBeLessThanOrEqual((gigabytes * GB) / 2);
    expect(budgetBytes).toBe(Math.min(512, gigabytes * 128) * MB);
  }
});

test('sizes that are given hold, and a larger budget means fewer heavy queries at once', () => {
  const given = { cacheBytes: 64 * MB, budgetBytes: 3 * GB };
  expect(budgetsFor(given, 4 * GB, 64)).toEqual({ ...given, threads: 1, heavySlots: 1 });
});
