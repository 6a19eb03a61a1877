import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { execute } from '../support/jvm.ts';
import { card, RANGE, rowsOf, shows, useSite } from './site.ts';

const site = useSite();

describe('each profile type', () => {
  beforeAll(async () => {
    const stacks = (first: number, second: number, tag: string) => [
      `[thread: http];shop.Server.run;shop.Cart.add${tag} ${first}`,
      `[thread: jobs];shop.Jobs.run${tag} ${second}`,
    ];
    await site.seed('shop', stacks(90_000, 30_000, ''), { type: 'wall' });
    await site.seed('shop', stacks(450 * 2 ** 20, 150 * 2 ** 20, ';[class: byte[]]'), { type: 'alloc' });
    await site.seed('shop', stacks(225e9, 75e9, ';[class: shop.Ledger]'), { type: 'lock' });
    for (const minute of [2, 3]) {
      await site.seed('shop', ['shop.Cart.add 350', 'shop.Cart.<init> 7'], { type: 'calls', minute });
      await site.seed('shop', ['shop.Cart.add 1351000'], { type: 'call_time', minute });
      const buckets = ['[1024-1088 ns in shop.Cart.add] 340', '[98304-102400 ns in shop.Cart.add] 10'];
      await site.seed(
        'shop',
        buckets.map((bucket) => `shop.Cart.add;${bucket}`),
        { type: 'call_latency', minute },
      );
    }
  });

  test('probed methods have a table, with rates over the time that they were probed', async () => {
    const page = await site.open('/calls', RANGE);
    const table = card(page, 'Probed methods');
    await shows(
      rowsOf(table),
      'Cart.add shop 700 35.0 700 2.70 ms 3.86 µs 1.06 µs 100 µs Cart.<init> shop 14 0.700 0 – – – –',
    );
    await shows(table, /within 3\.2%.*Counted, not sampled/);
    expect(await page.getByRole('status').count()).toBe(0);
    await table.getByRole('link', { name: 'Cart.add' }).click();
    await page.getByRole('link', { name: 'Times and percentiles' }).click();
    await shows(card(page, 'Probed methods'), '1 method ');
  });

  test.each([
    ['wall', 'Elapsed time 20.0 min', 'Threads by pool', '2.00 threads', '15.0 min', '1200.00 s in'],
    ['alloc', 'Allocated 600 MiB', 'Allocation rate by pool', '1.00 MiB/s', '450 MiB', '600.00 MiB in'],
    ['lock', 'Time waited 5.00 min', 'Waiting threads by pool', '0.500 threads', '3.75 min', '300.00 s in'],
    ['calls', 'Calls 714 Counted', 'Call rate by pool', '1.19/s', '700', '714 (counted, not sampled)'],
  ])('%s reads in its own unit', async (q, total, chart, rate, self, heading) => {
    const page = await site.open('/', { ...RANGE, q });
    await shows(page.getByRole('main'), total);
    await shows(rowsOf(card(page, 'Costliest functions')).first(), `Cart.add shop ${self}`);
    expect(await page.getByLabel('Type').locator('option').allInnerTexts()).not.toContain('call_latency');
    await page.getByRole('link', { name: 'Threads' }).click();
    await shows(card(page, chart), `${rate} on average`);
    await page.getByRole('link', { name: 'Code' }).click();
    await shows(card(page, 'Cost by label'), rate.replace(' threads', ''));
    expect(await page.getByRole('main').innerText()).not.toMatch(/cores|core-hours|CPU time/i);

    const range = ['--url', site.server.url, '--from', RANGE.from, '--to', RANGE.to];
    expect((await execute(packagePath('bin/fleetflame'), ['top', q, ...range])).stdout).toContain(heading);
  });

  test('exports keep the unit, and the class as a leaf', async () => {
    const parameters = { query: 'alloc', ...RANGE };
    const collapsed = await fetch(
      `${site.server.url}/api/v1/export?${new URLSearchParams(parameters)}&format=collapsed`,
    );
    expect(await collapsed.text()).toContain(`shop.Cart.add;[class: byte[]] ${450 * 2 ** 20}\n`);
    const { profiles } = await site.server.get('export', { ...parameters, format: 'speedscope' });
    expect(profiles).toMatchObject([{ unit: 'bytes', endValue: 600 * 2 ** 20 }]);
  });
});
