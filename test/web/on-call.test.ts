import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Question } from '../../cli/views/question.ts';
import { VIEW_COMMANDS } from '../../cli/views/view-commands.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { compileFolder, defaultJdk, execute } from '../support/jvm.ts';
import { traceIdOf, writeSlowCart } from '../support/served.ts';
import { card, parameterOf, RANGE, rowsOf, START_MS, settled, shows, useSite } from './site.ts';

const site = useSite();
const WORKLOAD = packagePath('test/web/workload');

test('a new installation leads to a first JVM, and from its service to its hottest line', async () => {
  const page = await site.open('/');
  await shows(page.getByRole('main'), /Connect your first JVM.*fleetflame run --service/);

  const java = [join(defaultJdk().home, 'bin/java'), '-cp', await compileFolder(WORKLOAD), 'Invoices'];
  await execute(packagePath('bin/fleetflame'), [
    'run',
    '--service',
    'billing',
    '--server',
    site.server.grpcAddress,
    '--',
    ...java,
  ]);

  await card(page, 'Services').getByRole('link', { name: 'billing' }).click();
  const hottest = rowsOf(card(page, 'Functions')).first();
  await shows(hottest, 'Invoices.checksum');
  await hottest.getByRole('link').click();
  const source = readFileSync(join(WORKLOAD, 'Invoices.java'), 'utf8').split('\n');
  const line = source.findIndex((text) => text.includes('// The hottest line')) + 1;
  await shows(card(page, 'Lines'), `Invoices.java Self Total line ${line} hottest`);
  await shows(card(page, 'Callers'), 'Invoices.main');
  await shows(card(page, 'By service'), 'billing');

  await page.getByRole('link', { name: 'Admin' }).click();
  await shows(rowsOf(card(page, 'JVMs')), /billing.*Ended.*async/);
  await shows(rowsOf(card(page, 'Hosts')), 'temporary');
});

test('a spike is narrowed to one host and one thread pool, and Back undoes each step', async () => {
  for (let minute = 0; minute < 10; minute++) {
    for (const host of ['web-1', 'web-2']) {
      const stacks = ['[thread: http];shop.Server.run;shop.Cart.price 1000', '[thread: reports];shop.Jobs.run 100'];
      if (minute === 6 && host === 'web-2') stacks.push('[thread: reports];shop.Jobs.run;shop.Pdf.render 4900');
      await site.seed('shop', stacks, { minute, labels: [`host=${host}`] });
    }
  }
  const page = await site.open('/explore', { q: 'cpu{service_name="shop"}', ...RANGE });
  const top = rowsOf(card(page, 'Functions')).first();
  await shows(top, 'Cart.price');

  const plot = await page.locator('.u-over').boundingBox();
  await page.mouse.move(plot.x + plot.width * 0.56, plot.y + 20);
  await page.mouse.down();
  await page.mouse.move(plot.x + plot.width * 0.66, plot.y + 20, { steps: 3 });
  await page.mouse.up();
  await shows(top, /Pdf.render.*69.0%/);
  expect(Number(parameterOf(page, 'from'))).toBeGreaterThan(START_MS + 5 * 60_000);

  const series = page.getByRole('list', { name: 'Series' }).getByRole('button');
  await page.getByLabel('Split by').selectOption('host');
  await shows(series.first(), 'web-2 84.5%');
  await series.first().click();
  await page.getByLabel('Split by').selectOption('Thread pool');
  await shows(series.first(), 'reports 83.3%');
  await series.first().click();
  await shows(top, /Pdf.render.*49.0 s 98.0%/);
  expect(await page.getByRole('combobox', { name: 'Query' }).inputValue()).toBe(
    'cpu{service_name="shop", host="web-2"}',
  );

  await page.getByRole('button', { name: '% of whole' }).click();
  await shows(top, /Pdf.render.*49.0 s 81.7%/);
  await shows(page.getByLabel('Current frame'), '83.3% · 50.0 s');

  await page.getByRole('link', { name: 'Threads' }).click();
  await shows(rowsOf(card(page, 'Thread pools')), /^reports.*83.3%$/);
  await page.getByRole('button', { name: 'Show all pools' }).click();
  await shows(rowsOf(card(page, 'Thread pools')), /reports.*83.3%.*http.*16.7%/);

  for (let step = 0; step < 8; step++) await page.goBack();
  await shows(top, 'Cart.price');
  expect(parameterOf(page, 'from')).toBe(RANGE.from);
});

test('the query completes label names and values, and a mistake in it is named', async () => {
  await site.seed('search', ['a.Index.scan 500'], { labels: ['region=north'] });
  await site.seed('search', ['a.Index.merge 700'], { labels: ['region=south'] });
  const page = await site.open('/explore', RANGE);
  const query = page.getByRole('combobox', { name: 'Query' });
  const completions = page.getByRole('listbox');
  await query.fill('cpu{reg');
  await shows(completions, 'region');
  await query.press('Tab');
  await shows(completions, 'north south');
  await query.press('ArrowDown');
  await query.press('Enter');
  await shows(rowsOf(card(page, 'Functions')), /^Index.scan a 5.00 s 100% 5.00 s 100%$/);

  await query.fill('cpu{region=north}');
  await query.press('Enter');
  await shows(card(page, 'Flame graph').getByRole('alert'), 'expected a value in quotes');
  await query.fill('cpu{region="west"}');
  await query.press('Enter');
  await shows(card(page, 'Flame graph'), 'No samples in this selection');
});

test('a graph gives its samples, and warns when they are few', async () => {
  await site.seed('rare', ['a.Cron.tick 7']);
  const page = await site.open('/explore', { q: 'cpu{service_name="rare"}', ...RANGE });
  await shows(card(page, 'Flame graph').locator('.basis'), /^7 samples/);
  await shows(page.locator('.warning'), /7 samples/);
  await settled(page);
  expect(await page.locator('.warning').count()).toBe(1);
  expect(await page.getByLabel('Warnings above apply here too').count()).toBe(2);

  // A figure's panel is too small for a warning, so it stands above the panels.
  const panel = { id: 'a', kind: 'figure', title: 'Rare', query: 'cpu{service_name="rare"}', x: 0, y: 0, w: 2, h: 3 };
  const dashboard = { formatVersion: 1, title: 'Rare', ...RANGE, variables: [], panels: [panel] };
  const saved = await site.open(`/dashboards/${(await site.api('POST', 'dashboards', dashboard)).body.id}`);
  await card(saved, 'Rare').getByLabel('Warnings above apply here too').waitFor();
  await shows(saved.locator('.warning'), /7 samples/);
  expect(await card(saved, 'Rare').locator('.warning').count()).toBe(0);
});

test('a small pool or function does not claim the samples of its whole service', async () => {
  await site.seed('mixed', ['[thread: http];a.Web.serve 4980', '[thread: cron];a.Cron.sweep 20']);
  const selection = { q: 'cpu{service_name="mixed"}', ...RANGE };
  const basis = 'About 20 of 5,000 samples';
  const pool = await site.open('/explore', { ...selection, pool: 'cron' });
  for (const title of ['Cores over time', 'Flame graph', 'Functions']) await shows(card(pool, title), basis);
  await shows(pool.getByRole('main'), 'This part rests on about 20 samples');
  const one = await site.open('/function', { ...selection, name: 'a.Cron.sweep' });
  for (const title of ['Cores over time', 'By service']) await shows(card(one, title), basis);
});

test('a name that would reverse the text around it does so neither on a page nor on the canvas, and still links', async () => {
  const [name, shown] = ['a.Safe.\u202eetirw', 'a.Safe.\ufffdetirw'];
  await site.seed('reversed', [`[thread: ${name}];${name} 900`], { labels: [`team=${name}`] });
  const page = await site.open('/explore', { q: 'cpu{service_name="reversed"}', split: 'team', ...RANGE });
  await page.addInitScript(
    'window.painted = []; CanvasRenderingContext2D.prototype.fillText = (text) => painted.push(text)',
  );
  await page.reload();
  await expect.poll(() => page.evaluate('painted')).toContain(shown.slice('a.'.length));
  await page.getByRole('application').hover({ position: { x: 50, y: 45 } });
  await shows(page.getByRole('tooltip'), shown.slice('a.'.length));
  await shows(page.getByRole('list', { name: 'Series' }), shown);
  const visibleText = () =>
    page.evaluate(() =>
      [
        document.title,
        document.body.textContent,
        ...Array.from(document.querySelectorAll('[title]'), ({ title }) => title),
      ].join(),
    );
  expect(await visibleText()).not.toContain('\u202e');
  await page.getByRole('link', { name: 'Open a.Safe' }).first().click();
  await card(page, 'Call paths').locator('.trust').waitFor();
  expect(new URL(page.url()).searchParams.get('name')).toBe(name);
  expect(await visibleText()).not.toContain('\u202e');
});

test('markup in a frame, a pool, a label or a service stays text on every page', async () => {
  const markup = '<img src=x onerror=document.title=`run`>';
  await site.seed(markup, [`[thread: ${markup}];${markup} 900`], { labels: [`team="${markup}"`] });
  const page = await site.open('/explore', { q: `cpu{team=${JSON.stringify(markup)}}`, split: 'team', ...RANGE });
  await shows(page.getByRole('list', { name: 'Series' }), markup);
  await page.getByRole('application').hover({ position: { x: 50, y: 45 } });
  await shows(page.getByRole('tooltip'), markup);
  const places = [
    ['Open <img', 'Call paths'],
    ['Threads', 'Thread pools'],
    ['Libraries', 'What code runs here'],
    ['Fleet', 'Services'],
  ];
  for (const [link, title] of places) {
    await page.getByRole('link', { name: link }).first().click();
    await card(page, title).locator('.trust').waitFor();
    await settled(page);
    await shows(page.getByRole('main'), markup);
    expect(await page.locator('main img').count()).toBe(0);
  }
  const response = await fetch(site.server.url);
  expect(response.headers.get('content-security-policy')).toContain("default-src 'self'");

  const breakout = `</script><!--${markup}`;
  await site.seed('breakout', [`${breakout} 900`]);
  const parameters = new URLSearchParams({ query: 'cpu{service_name="breakout"}', ...RANGE, format: 'html' });
  const body = await (await site.server.fetch(`export?${parameters}`)).text();
  await page.route('**/attachment', (route) => route.fulfill({ contentType: 'text/html', body }));
  await page.goto(`${site.server.url}/attachment`);
  await shows(card(page, 'Functions'), breakout);
  expect(await page.locator('img').count()).toBe(0);
});

test('a catastrophic regular expression is answered like any other', async () => {
  const bait = `${'a'.repeat(500)}!`;
  await site.seed('bait', [`main;${bait} 900`], { labels: [`build=${bait}`] });
  const page = await site.open('/explore', {
    q: 'cpu{service_name="bait", build!~"(a+)+"}',
    hide: '^(a+)+$',
    search: '(a+)+$',
    ...RANGE,
  });
  await shows(page.getByLabel('Current frame'), '100% · 9.00 s');
  await shows(page.getByLabel('Matched share'), '0% matches');
});

test('a slow endpoint leads to the line that waits, and a pasted trace to its stacks', async () => {
  const sql = connect({ url: site.server.options.databaseUrl }, 1);
  await writeSlowCart(sql, 'cart', START_MS, 6);
  await sql.end();
  const page = await site.open('/endpoints', { ...RANGE, q: 'cpu{service_name="cart"}' });
  const row = rowsOf(card(page, 'Endpoints')).first();
  await shows(row, 'GET /cart 2.00/s 1.0% 20.4 ms 327 ms 5.00 ms 4.00 KiB 24.0 ms');
  await row.getByRole('link', { name: '327 ms' }).click();
  await shows(card(page, 'Outcome'), 'A slow request takes 300 ms more in Stock.load');
  await card(page, 'Outcome').getByRole('link').click();
  await shows(card(page, 'Lines'), 'line 42');

  await page.goBack();
  await rowsOf(card(page, 'Requests')).first().getByRole('link').click();
  await shows(rowsOf(card(page, 'Lines of own code')).first(), 'Stock.load:42 shop 300 ms');
  const paste = async (text: string) => {
    await page.getByLabel('Trace id or traceparent').fill(text);
    await page.keyboard.press('Enter');
  };
  await paste(`00-${traceIdOf(1)}-00f067aa0ba902b7-01`);
  await shows(page.getByRole('figure', { name: 'Outcome' }), 'Failed');
  await paste('4bf92f3577b34da6a3ce929d0e0e4736');
  await shows(page.getByRole('main'), 'This trace was not kept');

  const panels = [
    { id: 'a', kind: 'endpoints', title: 'Routes', query: 'cpu{service_name="cart"}', x: 0, y: 0, w: 12, h: 6 },
  ];
  const { body } = await site.api('POST', 'dashboards', {
    formatVersion: 1,
    title: 'Cart',
    ...RANGE,
    variables: [],
    panels,
  });
  await shows(rowsOf(card(await site.open(`/dashboards/${body.id}`), 'Routes')), /GET \/cart .* GET \/ping/);
});

test("a command's link opens a page that asks the same question, and a misspelt service offers the nearest", async () => {
  await site.seed('linked', ['[thread: web];a.Main.run;a.Log.info;a.Cart.add 9']);
  const selection = { query: 'cpu{service_name="linked"}', ...RANGE };
  const narrowed = { ...selection, pool: 'web', hide: 'Log' };
  const cases = [
    ['services', selection, 'services', { ...RANGE, query: 'cpu{file_bytes="", service_name="linked"}' }],
    ['timeline', { ...narrowed, by: 'pool' }, 'timeline', { ...narrowed, splitBy: '__pool__' }],
    ['top', { ...narrowed, own: true, by: 'package', sort: 'total' }, 'functions'],
    [
      'tree',
      { ...narrowed, focus: 'a.Cart.add', limit: 9, invert: true },
      'flamegraph',
      { ...narrowed, focus: 'a.Cart.add', invert: true },
    ],
    ['callers', { ...narrowed, function: 'a.Cart.add' }, 'function', { ...narrowed, name: 'a.Cart.add' }],
    ['endpoints', { ...selection, sort: 'p99Nanos' }, 'endpoints'],
    [
      'calls',
      { ...selection, sort: 'p99Nanos' },
      'calls',
      { ...selection, query: 'calls{service_name="linked"}', sort: 'p99Nanos' },
    ],
    ['signals', selection, 'signals'],
    ['findings', selection, 'findings', { service: 'linked' }],
    ['agents', { query: selection.query, state: 'ended' }, 'agents', { search: 'linked', state: 'ended' }],
  ];
  const page = await site.open('/explore', { q: 'cpu{service_name="linkde"}', ...RANGE });
  await shows(card(page, 'Flame graph'), /Nothing has that name .* The nearest is "linked"/);
  const asked = [];
  page.on('request', (request) => {
    const { pathname, searchParams } = new URL(request.url());
    const given = new URLSearchParams(request.postDataJSON() ?? searchParams);
    const [from, to] = ['from', 'to'].map((name) => String(Date.parse(given.get(name))));
    asked.push({ pathname, ...Object.fromEntries(given), from, to });
  });
  for (const [command, { query, ...flags }, route, parameters = { query, ...flags }] of cases) {
    const { view } = VIEW_COMMANDS.find(({ name }) => name === command);
    const { link } = await view(new Question(query, { url: site.server.url, ...flags }));
    asked.length = 0;
    await page.goto(link);
    const texts = Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, String(value)]));
    const ofRoute = () => asked.filter(({ pathname }) => pathname === `/api/v1/${route}`);
    await expect.poll(ofRoute, { interval: 50 }).not.toEqual([]);
    await settled(page);
    expect.soft(ofRoute(), command).toContainEqual(expect.objectContaining(texts));
  }
});
