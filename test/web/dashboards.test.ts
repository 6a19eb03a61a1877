import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { card, RANGE, rowsOf, settled, shows, useSite } from './site.ts';

const site = useSite();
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
