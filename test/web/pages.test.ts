import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { packagePath } from '../../runtime/package.ts';
import { Host } from '../fleet/host.ts';
import { MadeUpAgent } from '../host/made-up-agent.ts';
import { distinctStacks } from '../host/made-up-run.ts';
import { testDaemon } from '../host/support.ts';
import { execute } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { card, RANGE, rowsOf, settled, shows, useSite } from './site.ts';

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

describe('saved dashboards', () => {
  const panel = { id: 'a', kind: 'figure', figure: 'total', title: 'Spent', query: 'cpu', x: 0, y: 0, w: 3, h: 3 };
  const dashboard = { formatVersion: 1, title: 'Costs', ...RANGE, variables: [], panels: [panel] };

  beforeAll(async () => {
    await site.seed('shop', ['app.Cart.price 3000'], { labels: ['env=prod'] });
    await site.seed('shop', ['app.Debug.dump 1200'], { labels: ['env=test'] });
  });

  function button(page, name) {
    return page.getByRole('button', { name, exact: true });
  }

  test('a dashboard is built in the page, survives a reload, and opens from its link in a new browser context', async () => {
    const page = await site.open('/dashboards', RANGE);
    await page.getByRole('link', { name: 'New dashboard' }).click();
    await page.getByLabel('Dashboard title').fill('On call');
    for (const kind of ['Figure', 'Table', 'Timeline', 'Flame graph']) {
      await button(page, 'Add panel').click();
      await button(page, kind).click();
      if (kind === 'Figure') await page.getByLabel('Show').selectOption('Total');
      await button(page, 'Apply').click();
    }
    await page.getByLabel('Add a variable').selectOption('env');

    const before = await card(page, 'Figure').boundingBox();
    await page.mouse.move(before.x + before.width - 6, before.y + before.height - 6);
    await page.mouse.down();
    await page.mouse.move(before.x + before.width - 6, before.y + before.height + 78, { steps: 4 });
    await page.mouse.up();
    await page.reload();
    await button(page, 'Save').click();
    await button(page, 'Edit').waitFor();

    await page.reload();
    await shows(card(page, 'Figure'), '42.0 s');
    await page.getByLabel('env').selectOption('test');
    await shows(card(page, 'Figure'), '12.0 s');

    const colleague = await site.open(page.url());
    await shows(colleague.getByRole('heading', { level: 1 }), 'On call');
    await shows(card(colleague, 'Figure'), '12.0 s');
    await shows(rowsOf(card(colleague, 'Table')), /^Debug.dump app 12.0 s 100%/);
    await shows(card(colleague, 'Timeline'), '12.0 s in all');
    await shows(card(colleague, 'Flame graph'), '100% · 12.0 s');
    expect((await card(colleague, 'Figure').boundingBox()).height).toBe(before.height + 84);
  });

  test('the ready-made dashboard draws, exports, and imports again as an editor may have saved it', async () => {
    const page = await site.open('/dashboards/cpu', RANGE);
    await shows(card(page, 'CPU time'), '42.0 s');
    await settled(page);
    expect(await page.getByRole('alert').count()).toBe(0);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export').click()]);
    const exported = readFileSync(await download.path(), 'utf8');

    await page.getByRole('link', { name: 'Dashboards' }).click();
    const upload = (text) =>
      page
        .getByRole('main')
        .locator('input[type=file]')
        .setInputFiles({ name: 'saved.json', mimeType: 'application/json', buffer: Buffer.from(text) });
    await upload(exported.slice(0, 50));
    await shows(page.getByRole('main'), 'saved.json was not imported. It is not JSON.');
    await upload(Buffer.from(exported.replace('CPU', 'Caf\xe9'), 'latin1'));
    await shows(page.getByRole('main'), 'It is not UTF-8 text');
    await upload(`\ufeff${exported.replaceAll('\n', '\r\n')}`);
    await button(page, 'Edit').waitFor();
    const id = new URL(page.url()).pathname.split('/')[2];
    expect(id).not.toBe('cpu');
    expect((await site.api('GET', `dashboards/${id}`)).body.dashboard).toEqual(JSON.parse(exported));
  });

  test("a save over someone else's is refused, and can be kept as a copy", async () => {
    const { id } = (await site.api('POST', 'dashboards', dashboard)).body;
    const page = await site.open(`/dashboards/${id}`);
    await shows(card(page, 'Spent'), '42.0 s');
    await button(page, 'Edit').click();
    await page.getByLabel('Dashboard title').fill('Mine');
    const theirs = await site.api('PUT', `dashboards/${id}`, {
      revision: 1,
      dashboard: { ...dashboard, title: 'Theirs' },
    });
    expect(theirs.body.revision).toBe(2);

    await button(page, 'Save').click();
    await shows(page.getByRole('main'), 'Someone else has saved this dashboard');
    await button(page, 'Save as a copy').click();
    await shows(page.getByRole('heading', { level: 1 }), 'Mine');
    const titles = async () => (await site.api('GET', 'dashboards')).body.dashboards.map(({ title }) => title);
    expect(await titles()).toEqual(expect.arrayContaining(['Mine', 'Theirs']));

    page.on('dialog', (dialog) => dialog.accept());
    await button(page, 'Edit').click();
    await button(page, 'Delete the dashboard').click();
    await shows(card(page, 'Dashboards'), 'Theirs');
    expect(await titles()).not.toContain('Mine');
  });

  test.each([
    ['a later format', { formatVersion: 2, panels: 'new' }, 400, 'format version 2'],
    ["another tool's file", { formatVersion: undefined }, 400, 'not a Fleetflame dashboard'],
    ['a bad query', { panels: [{ ...panel, query: 'cpu{a=b}' }] }, 400, 'Panel "Spent": The query'],
    ['a bad range', { from: 'yesterday' }, 400, '"yesterday"'],
    ['a bad variable', { variables: [{ label: 'a b', value: '' }] }, 400, 'label name "a b"'],
    ['a repeated id', { panels: [panel, panel] }, 400, 'Two panels have the id "a"'],
    ['a panel off the grid', { panels: [{ ...panel, x: 11 }] }, 400, 'past the grid'],
    ['a NUL', { title: 'a\0b' }, 400, 'cannot be stored'],
    ['too many panels', { panels: Array(51).fill(panel) }, 400, 'panels'],
    ['too many bytes', { note: 'x'.repeat(300_000) }, 413, 'large'],
  ])('%s is refused with its cause, and nothing is stored', async (_name, changes, status, cause) => {
    const before = await site.api('GET', 'dashboards');
    const refusal = await site.api('POST', 'dashboards', { ...dashboard, ...changes });
    expect(refusal).toMatchObject({ status, body: { detail: expect.stringContaining(cause) } });
    expect(await site.api('GET', 'dashboards')).toEqual(before);
  });

  test('a dashboard that is gone says so', async () => {
    for (const [method, body] of [['GET'], ['DELETE'], ['PUT', { revision: 1, dashboard }]]) {
      expect(await site.api(method, 'dashboards/gone', body)).toMatchObject({
        status: 404,
        body: { detail: expect.stringContaining('"gone"') },
      });
    }
  });
});

describe('rules and stops', () => {
  test('a rule is previewed, saved and confirmed, and a stop shows on every page until it is resumed', async () => {
    const spool = temporaryFolder();
    const [checkout, search] = ['checkout', 'search'].map((service) => new MadeUpAgent(spool, { service }));
    checkout.addWindow(distinctStacks(1));
    await testDaemon(site.server.grpcAddress, spool);
    await expect.poll(() => site.server.get('agents')).toMatchObject({ jvmCount: 2 });
    const page = await site.open('/control', { q: 'cpu{service_name="checkout"}' });
    const click = (name: string) => page.getByRole('button', { name, exact: true }).click();

    await click('New rule');
    await shows(card(page, 'Preview'), /Picks 1 running JVM .*checkout/);
    await page.getByLabel('Probes').fill('*.main');
    await shows(card(page, 'Preview'), 'Cannot probe "*.main"');
    await page.getByLabel('Probes').fill('com.shop.Cart.*');
    await shows(card(page, 'Preview'), /will refuse .*--allow-probes/);
    await page.getByLabel('wall', { exact: true }).check();
    await page.getByLabel('Note').fill('<b>slow</b>');
    await click('Save');
    await shows(rowsOf(card(page, 'Rules')), /types wall, probe com\.shop\.Cart\.\* .* 1 refused <b>slow<\/b>/);
    await shows(card(page, 'JVMs of rule 1'), /checkout .* wall refused .*--allow-probes/);

    await click('Stop sampling…');
    await click('The whole fleet');
    await click('Stop');
    await shows(card(page, 'Sampling'), /the whole fleet .* 2 applied/);
    await page.getByRole('link', { name: 'Agents' }).click();
    await shows(page.getByRole('complementary'), 'Sampling is switched off for the whole fleet since');
    await shows(rowsOf(card(page, 'JVMs')), /checkout .* Switched off .* search .* Switched off/);
    await page.getByRole('link', { name: 'Fleet', exact: true }).click();
    await shows(card(page, 'Services'), /checkout Switched off .* Totals read low/);

    await page.getByRole('link', { name: 'Details' }).click();
    await click('Resume');
    await click('Remove rule 1');
    await shows(card(page, 'Changes'), /removed .* resumed .* stopped .* added/);
    await expect.poll(() => page.getByRole('complementary').count()).toBe(0);
    await expect.poll(() => [checkout.orders, search.orders]).toEqual([['sampling=on'], ['sampling=on']]);
  });

  test('the Agents page shows a death during an attach, and allows attaching again', async () => {
    const { client } = new Host(site.server.grpcAddress);
    onTestFinished(() => client.stop());
    const service = 'shop/fragile';
    const death = { pid: 4211, evidence: 'It crashed with SIGSEGV.' };
    await expect.poll(() => client.requestAttach({ service, endsTurn: true, death })).toBe('');
    const page = await site.open('/agents');
    await shows(card(page, 'A JVM died during an attach'), /shop\/fragile .* pid 4211 .* It crashed with SIGSEGV/);
    await page.getByRole('button', { name: `Allow attaching to ${service}` }).click();
    await expect.poll(() => client.requestAttach({ service })).toBe('');
  });
});
