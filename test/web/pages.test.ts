import { text } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { pprof } from '../foreign/bodies.ts';
import { execute } from '../support/jvm.ts';
import { card, frameAt, parameterOf, RANGE, rowsOf, settled, shows, useSite } from './site.ts';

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
    ['wall', 'Elapsed time 20.0 min', 'Threads over time', '2.00 threads', '15.0 min', '1200.00 s in'],
    ['alloc', 'Allocated 600 MiB', 'Allocation rate over time', '1.00 MiB/s', '450 MiB', '600.00 MiB in'],
    ['lock', 'Time waited 5.00 min', 'Waiting threads over time', '0.500 threads', '3.75 min', '300.00 s in'],
    ['calls', 'Calls 714 Counted', 'Call rate over time', '1.19/s', '700', '714 (counted, not sampled)'],
  ])('%s reads in its own unit', async (q, total, chart, rate, self, heading) => {
    const page = await site.open('/', { ...RANGE, q });
    await shows(page.getByRole('main'), total);
    await shows(rowsOf(card(page, 'Costliest functions')).first(), `Cart.add shop ${self}`);
    expect(await page.getByLabel('Type').locator('option').allInnerTexts()).not.toContain('call_latency');
    await page.getByRole('link', { name: 'Service', exact: true }).click();
    await page.getByRole('link', { name: 'Threads' }).click();
    await shows(card(page, chart), `${rate} on average`);
    await page.getByRole('link', { name: 'Libraries' }).click();
    await shows(card(page, 'Cost by label'), rate.replace(' threads', ''));
    expect(await page.getByRole('main').innerText()).not.toMatch(/cores|core-hours|CPU time/i);

    const range = ['--url', site.server.url, '--from', RANGE.from, '--to', RANGE.to];
    expect((await execute(packagePath('bin/fleetflame'), ['top', q, ...range])).stdout).toContain(heading);
  });

  test("Fleet's latest figure is the sum of its column, from the last whole step", async () => {
    const page = await site.open('/', { q: 'calls', from: RANGE.from, to: String(Number(RANGE.from) + 193_000) });
    await shows(page.getByRole('figure', { name: 'Call rate, latest' }), '35.7/s');
    await shows(rowsOf(card(page, 'Services')), /^shop \d.* 35.7\/s/);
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

describe("a service's page", () => {
  const LONG = 'com.acme.billing.invoices.RecurringInvoiceSchedulerConfiguration.recalculateOutstandingBalances';
  const billing = { q: 'cpu{service_name="billing-reconciliation-eu"}', ...RANGE };

  beforeAll(() =>
    site.seed('billing-reconciliation-eu', [
      '[thread: http];java.lang.Thread.run;com.acme.Api.get;com.acme.Json.write;java.lang.String.format 300',
      '[thread: http];java.lang.Thread.run;com.acme.Api.get 100',
      '[thread: http];java.lang.Thread.run;com.acme.Health.check 100',
      `[thread: jobs];java.lang.Thread.run;${LONG};com.acme.Json.write 500`,
    ]),
  );

  async function exported(page, format) {
    await settled(page);
    await page.getByRole('button', { name: 'Export' }).click();
    const [file] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: format }).click(),
    ]);
    return text(await file.createReadStream());
  }

  test('every view and the export show one narrowing', async () => {
    const page = await site.open('/explore', { ...billing, pool: 'http', focus: 'com.acme.Api.get' });
    await page.getByRole('button', { name: 'Own code' }).click();
    await shows(page.getByLabel('Current frame'), '100% · 4.00 s');
    await shows(card(page, 'Cores over time'), '4.00 s in all');
    await shows(
      rowsOf(card(page, 'Functions')),
      /^Json.write com.acme 3.00 s 75.0% .* Api.get com.acme 1.00 s 25.0% 4.00 s 100%$/,
    );
    const stacks = (await exported(page, 'Collapsed stacks')).trim().split('\n');
    expect(stacks.map((line) => line.split(';').at(-1)?.replace(/ .*/, '')).sort()).toEqual([
      'com.acme.Api.get',
      'com.acme.Json.write',
    ]);

    await page.getByRole('link', { name: 'Open com.acme.Json.write' }).click();
    await shows(rowsOf(card(page, 'Callers')), /^Api.get com.acme 3.00 s 100%$/);
    await shows(card(page, 'Call paths'), '100% · 3.00 s');
    await page.getByRole('link', { name: 'Libraries' }).click();
    await shows(card(page, 'What code runs here'), /Own code 100% .* 4.00 s/);
    await page.getByRole('link', { name: 'Threads' }).click();
    await shows(rowsOf(card(page, 'Thread pools')), /^http .* 4.00 s 100%$/);

    await page.getByLabel('Remove pool').click();
    await page.getByLabel('Remove focus').click();
    await page.getByLabel('Group by').selectOption('pool');
    await shows(rowsOf(card(page, 'Pools')), /^http 5.00 s 50.0% jobs 5.00 s 50.0%$/);
  });

  test('an export takes the range that is drawn, and its page works with no server', async () => {
    const page = await site.open('/explore', { q: billing.q, from: 'now-50m', refresh: 'off' });
    await shows(page.getByLabel('Current frame'), '10.0 s');
    await settled(page);
    const ranges = new Set((await page.locator('.basis').allInnerTexts()).map((basis) => basis.split('·')[1]));
    expect(ranges.size).toBe(1);
    const html = await exported(page, 'Web page');

    // A sandbox with no origin has neither storage nor history, like a ticket's preview.
    const headers = { 'content-type': 'text/html', 'content-security-policy': 'sandbox allow-scripts' };
    const requests = [];
    await page.route('**/*', (route) => requests.push(route.request().url()) && route.fulfill({ headers, body: html }));
    await page.goto(`${site.server.url}/attachment`);
    await shows(card(page, 'Flame graph').locator('.basis'), [...ranges][0]);
    await page.getByLabel('Search frames').fill('json');
    await shows(page.getByLabel('Matched share'), '80.0% matches');
    await shows(rowsOf(card(page, 'Functions')), /^Json.write com.acme 5.00 s 50.0% 8.00 s 80.0%$/);
    await page.getByRole('application').click(await frameAt(page, 3, 0.1));
    await shows(page.getByLabel('Current frame'), '40.0% · 4.00 s Api.get');
    expect(requests).toHaveLength(1);
  });

  test('own code links to its source once the repository is set', async () => {
    const page = await site.open('/function', { ...billing, name: 'com.acme.Json.write' });
    await page.getByRole('button', { name: 'Set the repository' }).click();
    const save = async (url) => {
      await page.getByLabel('Repository of').fill(url);
      await page.getByRole('button', { name: 'Save' }).click();
    };
    await save('javascript:alert(1)');
    await shows(page.getByRole('alert'), 'not valid');
    await page.getByLabel('Source folders').fill('com.acme=core/src/main/java');
    await save('https://github.com/example/billing.git');
    expect(await page.getByRole('link', { name: 'Source' }).getAttribute('href')).toBe(
      'https://github.com/example/billing/blob/HEAD/core/src/main/java/com/acme/Json.java',
    );
  });

  test('at the width of a phone no name or figure is cut, and the page does not scroll sideways', async () => {
    const page = await site.open('/', billing);
    await page.setViewportSize({ width: 390, height: 844 });
    for (const link of ['billing-reconciliation-eu', 'Threads', 'Fleet']) {
      await page.getByRole('link', { name: link, exact: true }).click();
      await shows(page.getByRole('main'), 'recalculateOutstandingBalances');
      await settled(page);
      const overflowing = await page.evaluate(() =>
        [...document.querySelectorAll('html, .table, td')]
          .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth)
          .map(({ textContent }) => textContent),
      );
      expect(overflowing).toEqual([]);
    }
    const focus = 'AbstractMessageConverterMethodProcessor.writeWithMessageConverters';
    await page.goto(new URL(`/explore?focus=org.web.${focus}`, page.url()).href);
    const chip = await page.getByRole('button', { name: 'Remove focus' }).boundingBox();
    expect(chip.x + chip.width).toBeLessThanOrEqual(390);
  });

  test('a slow server shows no figure in the wrong unit, and a failing one says so and recovers', async () => {
    const page = await site.open('/', { ...RANGE, refresh: 'off' });
    await shows(card(page, 'Services'), 'billing');
    await settled(page);
    const samples = /\/api\/v1\/(services|timeline|functions|flamegraph|export)/;
    const held = [];
    await page.route(samples, (route) => void held.push(route));
    await page.getByLabel('Type').selectOption('alloc');
    await expect.poll(() => held.length).toBe(3);
    expect(await page.getByRole('main').innerText()).not.toMatch(/\d ?\w*B\/s/);

    for (const route of held) await route.fulfill({ status: 503, body: 'upstream is gone' });
    await shows(card(page, 'Services').getByRole('alert'), 'The server answered 503');
    await page.unroute(samples);
    await card(page, 'Services').getByRole('button', { name: 'Try again' }).click();
    await card(page, 'Services').getByRole('link', { name: 'shop' }).click();
    await shows(page.getByLabel('Current frame'), '600 MiB');
    await settled(page);

    await page.route(samples, (route) => route.abort());
    await page.getByRole('button', { name: 'Refresh now' }).click();
    await shows(card(page, 'Flame graph'), /Not refreshed, so this is an earlier answer.*600 MiB/);
    await page.getByRole('button', { name: 'Export' }).click();
    await page.getByRole('button', { name: 'pprof' }).click();
    await shows(page.getByRole('alert'), 'Nothing was exported. The server did not answer');
  });

  test('a date is a range, and an empty one is not exported', async () => {
    const page = await site.open('/explore', billing);
    await page.getByRole('button', { name: 'Time range' }).click();
    const day = new Date(Date.now() - 3 * 86_400_000).toLocaleDateString('sv');
    for (const label of ['From', 'To']) await page.getByLabel(label, { exact: true }).fill(day);
    await page.keyboard.press('Enter');
    await shows(card(page, 'Flame graph'), 'No samples in this selection');
    expect(Number(parameterOf(page, 'from'))).toBe(new Date(`${day}T00:00`).getTime());
    await page.getByRole('button', { name: 'Export' }).click();
    await page.getByRole('button', { name: 'pprof' }).click();
    await shows(page.getByRole('alert'), 'There are no samples to export');
  });
});

test('a table is grouped by the tags that the selection has, and a row narrows the query', async () => {
  const samples = [
    ['main;price', [3e9], { endpoint: 'GET /cart' }],
    ['main;collect', [1e9]],
  ];
  await site.server.import(pprof(['cpu/nanoseconds'], samples), { service: 'routed', at: RANGE.from });
  const page = await site.open('/explore', { q: 'cpu{service_name="routed"}', ...RANGE });
  await page.getByLabel('Group by').selectOption('endpoint');
  await shows(rowsOf(card(page, 'Endpoints')), /^GET \/cart 3.00 s 75.0% \[no endpoint\] 1.00 s 25.0%$/);
  expect(await page.getByLabel('Group by').innerText()).not.toContain('Thread state');
  await page.getByLabel('Split by').selectOption('endpoint');
  await shows(page.getByRole('region', { name: /over time$/ }), 'GET /cart');
  await card(page, 'Endpoints').getByRole('button', { name: 'GET /cart' }).click();
  await shows(rowsOf(card(page, 'Functions')), /^price 3.00 s 100% 3.00 s 100% main/);
  expect(parameterOf(page, 'q')).toBe('cpu{service_name="routed", endpoint="GET /cart"}');
});

test('the Memory view leads from what grew to the own line that allocated it', async () => {
  const held = (megabytes: number) => [
    `shop.Main.run:4;shop.Cart.keep:7;java.util.ArrayList.grow:9 ${megabytes << 20}`,
    `shop.Main.run:3;shop.Setup.load:2 ${90 << 20}`,
  ];
  for (const minute of [1, 2, 3])
    await site.seed('growing', held(10 * minute), { type: 'live', minute, labels: ['instance=a'] });
  const page = await site.open('/memory', { q: 'cpu{service_name="growing"}', ...RANGE });
  await shows(card(page, 'What grew'), /\+20(\.0+)? MiB from 100 MiB at .* to 120 MiB at/);
  const first = rowsOf(card(page, 'What grew')).first();
  await shows(first, 'Cart.keep:7');
  await first.getByRole('link').click();
  await shows(card(page, 'Lines'), /line 7.*20(\.0+)? MiB/);
});
