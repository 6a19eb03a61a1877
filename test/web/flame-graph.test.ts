import { beforeAll, describe, expect, test } from 'vitest';
import { windowFile } from '../host/made-up-run.ts';
import { fleetflame } from '../support/process.ts';
import { card, frameAt, parameterOf, RANGE, ROW_PX, rowsOf, START_MS, settled, shows, useSite } from './site.ts';

const site = useSite();
const shop = { q: 'cpu{service_name="shop"}', ...RANGE };

beforeAll(() =>
  site.seed('shop', [
    'app.Main.run;app.Api.get;app.Json.write;app.Json.write;java.lang.String.format 300',
    'app.Main.run;app.Api.get;app.Json.write 100',
    'app.Main.run;app.Batch.load;app.Json.write 200',
    'app.Main.run;app.Batch.load 400',
  ]),
);

async function openGraph(parameters) {
  const page = await site.open('/explore', parameters);
  const graph = page.getByRole('application');
  await graph.waitFor();
  const press = async (...keys) => {
    await settled(page);
    for (const key of keys) await graph.press(key);
  };
  return { page, graph, press, current: page.getByLabel('Current frame') };
}

test('idle time is left out of wall at first, by the page and by top, but not by the API', async () => {
  const samples = [
    { frames: ['app.Pool.getTask'], count: 9000, labels: { thread_state: 'idle' } },
    { frames: ['app.Db.read'], count: 1000, labels: { thread_state: 'io' } },
  ];
  await site.server.import(windowFile(samples, START_MS, [], 10_000, 'wall'), { service: 'pooled' });
  const q = 'wall{service_name="pooled"}';
  expect(await site.server.get('functions', { query: q, ...RANGE })).toMatchObject({ total: 100e9 });

  const { page } = await openGraph({ q, ...RANGE });
  const rows = rowsOf(card(page, 'Functions'));
  await shows(page.getByRole('group', { name: 'Idle time' }), 'left out');
  await shows(rows, /^Db\.read(?!.*Pool)/);
  await page.getByRole('button', { name: 'Show idle time' }).click();
  await shows(rows, /^Pool\.getTask.*Db\.read/);
  expect(parameterOf(page, 'q')).toBe(q);

  const top = ['top', q, '--url', site.server.url, '--from', RANGE.from, '--to', RANGE.to];
  const [working, all] = await Promise.all([fleetflame(top), fleetflame([...top, '--idle'])]);
  expect(working.stdout).toMatch(/^10\.00 s in/);
  expect(working.stderr).toContain('Leaves out 90.00 s of idle threads');
  expect(all.stdout).toMatch(/^100\.00 s in/);
});

test('hovering gives real units, a click zooms, and a search marks its matches and counts each stack once', async () => {
  const { page, graph, current } = await openGraph(shop);
  await graph.hover(await frameAt(page, 2, 0.9));
  await shows(page.getByRole('tooltip'), 'Batch.load app Total 60.0% 6.00 s 0.010 cores Self 40.0% 4.00 s');
  await shows(page.getByRole('list', { name: 'Colours' }), 'app java.lang');

  const colorAt = (across, row) =>
    graph
      .locator('canvas')
      .evaluate(
        (canvas, [x, y]) => String(canvas.getContext('2d').getImageData(canvas.width * x, y, 1, 1).data),
        [across, row * ROW_PX + 2],
      );
  const ownColor = await colorAt(0.2, 3);
  expect([await colorAt(0.9, 2), await colorAt(0.9, 3)]).toEqual([ownColor, '0,0,0,0']);
  await page.getByLabel('Search frames').fill('json.WRITE');
  await shows(page.getByLabel('Matched share'), '60.0% matches · 6.00 s');
  expect(await colorAt(0.2, 3)).toBe(ownColor);
  expect(await colorAt(0.9, 2)).not.toBe(ownColor);
  await shows(rowsOf(card(page, 'Functions')), /^Json.write app 3.00 s 30.0% 6.00 s 60.0%$/);

  await graph.click(await frameAt(page, 2, 0.1));
  await shows(current, '40.0% · 4.00 s Api.get');
  expect(await colorAt(0.9, 3)).toBe(ownColor);
  await page.getByLabel('Search frames').pressSequentially('xy');
  await page.goBack();
  expect(parameterOf(page, 'search')).toBe('json.WRITE');
  await shows(current, '40.0% · 4.00 s Api.get');
  await page.goBack();
  await shows(current, '100% · 10.0 s total');

  await page.getByRole('button', { name: 'Inverted' }).click();
  await settled(page);
  await graph.hover(await frameAt(page, 1, 0.1));
  await shows(page.getByRole('tooltip'), /Batch.load app On this path 40.0% .* Self, on all paths 40.0%/);
  await graph.hover(await frameAt(page, 2, 0.1));
  await shows(page.getByRole('tooltip'), /Main.run app On this path 40.0% .* Self, on all paths 0%/);
});

test('keys walk the tree, focus, fold recursion, hide and invert', async () => {
  const { page, press, current } = await openGraph(shop);
  await press('ArrowDown', 'ArrowDown');
  await shows(current, 'Batch.load');
  await press('ArrowLeft', 'ArrowDown');
  await shows(current, '40.0% · 4.00 s Json.write');

  await press('f');
  await shows(current, '100% · 6.00 s total');
  await press('ArrowDown', 'ArrowDown');
  await shows(current, '3.00 s Json.write');
  await press('r');
  await press('Escape', 'ArrowDown', 'ArrowDown');
  await shows(current, '3.00 s String.format');
  await press('h');
  await press('Escape', 'ArrowDown', 'ArrowDown');
  await shows(current, '6.00 s Json.write');

  await page.getByLabel('Remove focus').click();
  await press('i');
  await press('Escape', 'ArrowDown');
  await shows(current, '60.0% · 6.00 s Json.write');
});

test('the table sorts, and marks a function in the graph', async () => {
  const { page, current } = await openGraph(shop);
  const table = card(page, 'Functions');
  await shows(rowsOf(table).first(), 'Batch.load');
  await table.getByRole('button', { name: 'Total' }).click();
  await shows(rowsOf(table).first(), 'Main.run');
  await table.getByRole('button', { name: 'String.format' }).click();
  await shows(current, 'String.format');
  await card(page, 'Flame graph').getByRole('link', { name: 'Lines and callers' }).click();
  await shows(card(page, 'Callers'), 'Json.write app 3.00 s 100%');
  await shows(card(page, 'Lines'), 'No line numbers');
  await page.goBack();
  await page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name: 'Lines and callers' }).click();
  expect(parameterOf(page, 'name')).toBe('java.lang.String.format');
});

test('zooming fetches detail, a search counts what was not fetched, and a link reaches the same deep frame', async () => {
  const frames = Array.from({ length: 1000 }, (_, depth) => `com.example.${'long'.repeat(20)}.Layer${depth}.call`);
  await site.seed('deep', [`${frames.join(';')};com.example.Needle.find 250`, 'com.example.Other.run 750']);
  const { page, graph, press, current } = await openGraph({ q: 'cpu{service_name="deep"}', nodes: '400', ...RANGE });
  await page.getByLabel('Search frames').fill('needle');
  await shows(page.getByLabel('Matched share'), /^25.0% matches/);
  await page.getByRole('button', { name: 'Next match' }).click();
  await shows(current, /^25.0% · 2.50 s Layer\d+.call/);
  await page.goBack();

  for (let fetches = 0; fetches < 3; fetches++) {
    await settled(page);
    await graph.evaluate((element) => element.scrollTo(0, 1e6));
    const { height } = await graph.boundingBox();
    const position = { x: (await frameAt(page, 0, 0.9)).position.x, y: height - 1.5 * ROW_PX };
    await graph.hover({ position });
    await page.getByRole('tooltip').waitFor();
    await graph.click({ position });
  }
  await shows(current, '25.0% · 2.50 s Needle.find');
  expect(parameterOf(page, 'zoom')).toHaveLength(5 * 1001);

  const linked = await site.open(page.url());
  await shows(linked.getByLabel('Current frame'), '25.0% · 2.50 s Needle.find');
  await press('Backspace');
  await shows(current, 'Layer999.call');
});

test('another type reads in its own unit, and leaves behind the tags that it lacks', async () => {
  await site.seed('shop', ['app.Main.run;app.Json.write 629145600'], { type: 'alloc' });
  const q = 'cpu{service_name="shop", thread_state!="io"}';
  const { page, current } = await openGraph({ ...shop, q, split: 'thread_state' });
  await page.getByLabel('Type').selectOption('alloc');
  await shows(current, '600 MiB');
  expect(parameterOf(page, 'q')).toBe('alloc{service_name="shop"}');
  expect(parameterOf(page, 'split')).toBeFalsy();
  await shows(card(page, 'Allocation rate over time'), '1.00 MiB/s on average');
});

test('code is split by origin and library, a class is traced to its services, and core-hours add up', async () => {
  const labels = ['team=payments'];
  await site.seed(
    'ledger',
    [
      'com.acme.Ledger.post;io.netty.buffer.Buf.get 90000',
      'com.acme.Ledger.post;net.vendor.Tax.rate 18000',
      'com.acme.Ledger.post 36000',
    ],
    { labels },
  );
  await site.seed(
    'refunds',
    ['com.acme.Refund.pay;io.netty.channel.Pipe.write;java.util.HashMap.get 27000', '[truncated] 9000'],
    { labels },
  );
  const selection = { query: 'cpu{team="payments"}', ...RANGE };
  const { body } = await site.api('GET', `code?${new URLSearchParams(selection)}`);
  expect(
    body.groups.map(({ name, origin, self, functions, services }) => [name, origin, self / 1e7, functions, services]),
  ).toEqual([
    ['io.netty', 'third-party', 90_000, 2, 2],
    ['com.acme', 'own', 36_000, 2, 2],
    ['java.util', 'jdk', 27_000, 1, 1],
    ['net.vendor', 'own', 18_000, 1, 1],
    ['[truncated]', 'unattributed', 9000, 1, 1],
  ]);

  const page = await site.open('/code', { q: selection.query, ...RANGE });
  const origins = page.getByRole('group', { name: 'Origins' });
  await shows(origins, 'Own code 30.0% Third-party 50.0% JDK 15.0% JVM and native 0% Unattributed 5.0%');
  await page.getByRole('textbox', { name: 'Own code' }).fill('com.acme.*');
  await page.keyboard.press('Enter');
  await shows(origins, 'Own code 20.0% Third-party 60.0%');
  await page.goBack();
  await shows(origins, 'Own code 30.0% Third-party 50.0%');
  await page.goto(`${page.url()}&own=net.vendor`);
  await shows(origins, 'Own code 10.0% Third-party 70.0%');

  await page.getByLabel('Class or method').fill('netty/channel/Pipe#write');
  await shows(
    card(page, 'Who runs it'),
    /proves presence, not absence.*refunds Pipe.write.*75.0%.*Seen in 1 of 2 services/,
  );
  await card(page, 'Core-hours').getByLabel('By').selectOption('team');
  await shows(rowsOf(card(page, 'Core-hours')), 'payments 3.00 0.500');
});

describe('comparisons', () => {
  const stacks = (taxSamples: number) => [
    `shop.Main.run;shop.Cart.price;shop.Tax.rate ${taxSamples}`,
    ...[3000, 2500, 2000, 1500].map((samples, i) => `shop.Main.run;shop.Rest.part${i} ${samples}`),
  ];

  test("a release's mark leads to the culprit, and the address shows a colleague the same", async () => {
    for (const [version, minute, taxSamples] of [
      [1, 0, 1000],
      [2, 5, 3000],
    ]) {
      for (const jvm of [1, 2, 3]) {
        await site.seed('released', stacks(taxSamples + jvm), {
          minute,
          labels: [`version=${version}`, `instance=${version}-${jvm}`],
        });
      }
    }
    const page = await site.open('/explore', { q: 'cpu{service_name="released"}', ...RANGE });
    await page.getByRole('list', { name: 'Releases' }).getByRole('link', { name: '2' }).click();
    await shows(card(page, 'Outcome'), /\+20 s for each profile in Tax\.rate.*3 JVMs against 3 JVMs/);
    await shows(rowsOf(card(page, 'Where it starts')), /^Tax\.rate shop more 10\.0% 25\.0% \+20\.0%/);
    await shows(rowsOf(card(page, 'Functions')).last(), /noise .* 0\.00% 0 ns$/);
    await shows(page.getByRole('list', { name: 'Colours' }), 'More Grew with it No finding');

    const shared = await site.open(page.url());
    await shared.getByRole('button', { name: 'Swap the query and the base' }).click();
    await shows(rowsOf(card(shared, 'Functions')).first(), /^Tax\.rate shop less/);

    await shared.getByLabel("Base's requests").fill('1,000');
    await shared.getByLabel("Query's requests").fill('2k');
    await shared.keyboard.press('Enter');
    await shows(shared.getByRole('main'), 'Total, for each request');
    await shared.getByLabel('Service').selectOption('All');
    await shows(shared.getByRole('main'), 'Choose what to compare against');
    expect(parameterOf(shared, 'requests')).toBeNull();
  });

  test('a finding among idle threads opens zoomed, and Reset shows them all', async () => {
    for (const version of [1, 2]) {
      for (const jvm of [1, 2, 3]) {
        const busy = stacks(version * 3000 + jvm).map((stack) => `[thread: http];${stack}`);
        const labels = [`version=${version}`, `instance=${version}-${jvm}`];
        await site.seed('waiting', [...busy, '[thread: idle];shop.Pool.park 200000'], { type: 'wall', labels });
      }
    }
    const [base, q] = [1, 2].map((version) => `wall{service_name="waiting", version="${version}"}`);
    const page = await site.open('/compare', { q, base, ...RANGE });
    await shows(page.getByLabel('Current frame'), '[thread: http]');
    await page.getByRole('button', { name: 'Reset' }).click();
    await shows(page.getByLabel('Current frame'), /^100% .* total/);
  });

  test('two files are compared from the list of usual choices, and shown but not judged', async () => {
    await site.seed('files', stacks(1000), { labels: ['build=a'] });
    await site.seed('files', stacks(3000), { labels: ['build=b'] });
    const page = await site.open('/compare', { q: 'cpu{service_name="files"}', ...RANGE });
    await page.getByLabel('Against').selectOption({ label: 'One build against the rest' });
    await page.getByLabel('Canary').selectOption('b');
    expect(parameterOf(page, 'base')).toBe('cpu{service_name="files", build!="b"}');
    await shows(card(page, 'Outcome'), /Cannot tell There is too little/);
    await shows(rowsOf(card(page, 'Functions')).first(), /^Tax\.rate shop unknown .* \+20\.0%/);
    await shows(page.getByRole('list', { name: 'Colours' }), 'Larger, not judged');
  });
});
