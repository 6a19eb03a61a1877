import { readFileSync } from 'node:fs';
import type { Page, Route } from 'playwright-core';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Host } from '../fleet/host.ts';
import { MadeUpAgent } from '../host/made-up-agent.ts';
import { distinctStacks } from '../host/made-up-run.ts';
import { testDaemon } from '../host/support.ts';
import { temporaryFolder } from '../support/process.ts';
import { card, parameterOf, RANGE, rowsOf, settled, shows, useSite } from './site.ts';

const site = useSite();

function button(page: Page, name: string) {
  return page.getByRole('button', { name, exact: true });
}

function dialogButton(page: Page, name: string) {
  return page.getByRole('dialog').getByRole('button', { name, exact: true });
}

/** Holds back the page's next change to a route, and gives it to the test once it is sent. */
async function nextChange(page: Page, path: string): Promise<{ sent: Promise<Route> }> {
  let hold: ((route: Route) => void) | undefined;
  const sent = new Promise<Route>((resolve) => {
    hold = resolve;
  });
  await page.route(
    ({ pathname }) => pathname === `/api/v1/${path}`,
    (route) => {
      if (!hold || route.request().method() === 'GET') return route.fallback();
      hold(route);
      hold = undefined;
    },
  );
  return { sent };
}

/** The server carries the change out, and its answer is lost. */
async function loseAnswer({ sent }: { sent: Promise<Route> }): Promise<void> {
  const route = await sent;
  await route.fetch();
  await route.abort();
}

describe('saved dashboards', () => {
  const panel = { id: 'a', kind: 'figure', figure: 'total', title: 'Spent', query: 'cpu', x: 0, y: 0, w: 3, h: 3 };
  const dashboard = { formatVersion: 1, title: 'Costs', ...RANGE, variables: [], panels: [panel] };

  beforeAll(async () => {
    await site.seed('shop', ['app.Cart.price 3000'], { labels: ['env=prod'] });
    await site.seed('shop', ['app.Debug.dump 1200'], { labels: ['env=test'] });
    const stacks = ['[thread: web];app.Find.run;java.util.HashMap.get 300', '[thread: jobs];app.Index.build 100'];
    await site.seed('search', stacks, { type: 'wall', labels: ['env=lab'] });
  });

  const create = async (changes = {}) => (await site.api('POST', 'dashboards', { ...dashboard, ...changes })).body.id;
  const stored = async (id: string) => (await site.api('GET', `dashboards/${id}`)).body;
  const titles = async () => (await site.api('GET', 'dashboards')).body.dashboards.map(({ title }) => title);
  async function openEditor(id: string): Promise<Page> {
    const page = await site.open(`/dashboards/${id}`);
    await button(page, 'Edit').dblclick();
    return page;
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
    await button(page, 'Save').dblclick();
    await button(page, 'Edit').waitFor();
    expect((await titles()).filter((title) => title === 'On call')).toHaveLength(1);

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

  test("of two editors, the later is refused or keeps a copy, and neither undoes the other's range", async () => {
    const id = await create({ title: 'Shared', variables: [{ label: 'env', value: '' }] });
    const [first, second] = await Promise.all([openEditor(id), openEditor(id)]);
    await shows(card(second, 'Spent'), '42.0 s');
    expect(parameterOf(second, 'from')).toBeNull();
    await first.getByRole('button', { name: 'Time range' }).click();
    await button(first, 'Last hour').click();
    await button(first, 'Open with the range on screen').click();
    await button(first, 'Save').click();
    await button(first, 'Edit').waitFor();

    await button(second, 'Delete the dashboard').click();
    await dialogButton(second, 'Delete').click();
    await shows(second.getByRole('dialog'), 'Look at theirs before you delete it');
    await dialogButton(second, 'Cancel').click();
    await button(second, 'Save').click();
    await shows(second.getByRole('main'), 'Someone else has saved this dashboard: it is at revision 2');
    await button(second, 'Save as a copy').click();
    await shows(second.getByRole('heading', { level: 1 }), 'Shared (copy)');

    await second.goBack();
    await button(second, 'Edit').click();
    await second.getByLabel('env', { exact: true }).selectOption('test');
    await second.locator('.zoom-out').click();
    await second.getByLabel('Dashboard title').fill('Renamed');
    await button(second, 'Save').click();
    await button(second, 'Edit').waitFor();
    expect(await stored(id)).toMatchObject({
      revision: 3,
      dashboard: { title: 'Renamed', from: 'now-1h', to: 'now', variables: [{ value: '' }] },
    });
  });

  test('a draft outlasts a slow save, Back and a delete, and a retry saves it once', async () => {
    const id = await create({ panels: [panel, { ...panel, id: 'b', title: 'Next', y: 3 }] });
    const page = await openEditor(id);
    await button(page, 'Remove the panel').first().dblclick({ delay: 150 });
    await card(page, 'Next').waitFor();
    await button(page, 'Undo').click();
    await card(page, 'Spent').waitFor();

    const slow = await nextChange(page, `dashboards/${id}`);
    await button(page, 'Save').click();
    const route = await slow.sent;
    await page.getByLabel('Dashboard title').fill('Typed meanwhile');
    await route.continue();
    await button(page, 'Discard').click();
    await dialogButton(page, 'Cancel').click();
    await page.getByRole('link', { name: 'Dashboards' }).click();
    await shows(card(page, 'Dashboards'), 'You have not saved your changes to Typed meanwhile');
    expect(await site.api('DELETE', `dashboards/${id}?revision=2`)).toMatchObject({ status: 204 });
    await page.goBack();
    await page.reload();
    await shows(page.getByRole('main'), 'This dashboard has been deleted');

    const lost = await nextChange(page, 'dashboards');
    await button(page, 'Save').click();
    await loseAnswer(lost);
    await shows(page.getByRole('main'), 'may still take effect');
    await button(page, 'Save').click();
    await button(page, 'Edit').click();
    expect((await titles()).filter((title) => title === 'Typed meanwhile')).toHaveLength(1);
    await button(page, 'Delete the dashboard').click();
    await dialogButton(page, 'Delete').click();
    await shows(card(page, 'Dashboards'), 'CPU at a glance');
    expect(await titles()).not.toContain('Typed meanwhile');
  });

  test('panels narrow, a variable offers only their values, and a preview follows it and takes no clicks', async () => {
    const wall = { ...panel, query: 'wall{service_name="search"}' };
    const id = await create({
      variables: [{ label: 'env', value: '' }],
      panels: [
        { ...wall, title: 'Pool', pool: 'web' },
        { ...wall, id: 'b', x: 3, title: 'Function', function: 'app.Index.build' },
        { ...wall, id: 'c', x: 6, w: 6, h: 6, title: 'Own', kind: 'table', own: true, by: 'package' },
      ],
    });
    const page = await openEditor(id);
    await shows(card(page, 'Pool'), '3.00 s');
    await shows(card(page, 'Function'), '1.00 s');
    await shows(rowsOf(card(page, 'Own')).first(), /^app 4.00 s 100%/);
    await expect
      .poll(() => page.getByLabel('env', { exact: true }).locator('option').allInnerTexts())
      .toEqual(['All', 'lab']);

    await page.getByLabel('env', { exact: true }).selectOption('lab');
    await button(page, 'Add panel').click();
    await shows(page.locator('.preview'), 'No samples');
    await page.getByLabel('Query').fill('wall');
    await button(page, 'Table').click();
    await page.getByLabel('Only stacks with this function').fill('find');
    await shows(page.getByRole('dialog'), 'Give the whole name, such as app.Find.run');
    await page.getByLabel('Only stacks with this function').fill('app.Find.run');
    const link = page.locator('.preview a', { hasText: 'HashMap.get' });
    await link.click({ force: true });
    await button(page, 'Apply').click();
    await shows(card(page, 'Table'), /HashMap.get .* 3.00 s 100%/);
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
  const draft = { selector: '{env="none"}', types: ['cpu'] };
  const rules = async () => (await site.api('GET', 'rules')).body.rules;
  afterEach(async () => {
    const { rules, stops } = (await site.api('GET', 'rules')).body;
    for (const { id } of rules) await site.api('DELETE', `rules/${id}`);
    for (const { service } of stops) await site.api('PUT', 'sampling', { service, sampling: 'on' });
  });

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
    await page.getByLabel('wall', { exact: true }).selectOption('On');
    await page.getByLabel('cpu', { exact: true }).selectOption('Off');
    await shows(card(page, 'Preview'), 'This rule turns off cpu in 1 JVM');
    await page.getByLabel('Note').fill('<b>slow</b>');
    await click('Save');
    await shows(rowsOf(card(page, 'Rules')), /types -cpu\+wall, probe com\.shop\.Cart\.\* .* 1 refused <b>slow<\/b>/);
    await shows(card(page, 'JVMs of rule 1'), /checkout .* wall refused .*--allow-probes/);

    await click('Stop sampling…');
    await click('The whole fleet');
    await click('Stop');
    await shows(card(page, 'Sampling'), /the whole fleet .* 2 applied/);
    await page.getByRole('link', { name: 'Agents' }).click();
    await shows(page.getByRole('complementary'), 'Sampling is switched off for the whole fleet since');
    await shows(rowsOf(card(page, 'JVMs')), /checkout Switched off .* search Switched off/);
    await page.getByRole('link', { name: 'Fleet', exact: true }).click();
    await shows(card(page, 'Services'), 'checkout Switched off');
    await shows(page.getByRole('main'), 'Totals read low');

    await page.getByRole('link', { name: 'Details' }).click();
    await click('Resume');
    await dialogButton(page, 'Resume').click();
    await page.getByRole('link', { name: 'Fleet', exact: true }).click();
    await page.getByRole('link', { name: 'Off by rule 1' }).click();
    await click('Remove rule 1');
    await click('Remove');
    await shows(card(page, 'Changes'), /removed .* resumed .* stopped .* added/);
    await expect.poll(() => page.getByRole('complementary').count()).toBe(0);
    await expect.poll(() => [checkout.orders, search.orders]).toEqual([['sampling=on'], ['sampling=on']]);
  });

  test("a rule is not saved or removed over a colleague's change unawares, and a new note keeps its place", async () => {
    const { id } = (await site.api('POST', 'rules', { ...draft, expires: '1h' })).body;
    const newer = (await site.api('POST', 'rules', draft)).body;
    const page = await site.open('/control');
    await button(page, `Change rule ${id}`).click();
    await page.getByLabel('Note').fill('mine');
    const { expiresMs } = (await rules())[1];
    await site.api('PUT', `rules/${id}`, { ...draft, types: ['wall'], moveToTop: false });
    await button(page, 'Save').click();
    await shows(page.getByRole('dialog'), /It is now .* types wall; expires never.*has been saved since you read it/);
    await button(page, 'Let mine replace it').click();
    await button(page, 'Save').click();
    await expect.poll(rules).toMatchObject([{ id: newer.id }, { id, note: 'mine', types: ['cpu'], expiresMs }]);
    await card(page, `JVMs of rule ${id}`).waitFor();
    expect(await card(page, 'Changes').innerText()).not.toMatch(/\dT\d/);
    await page.goBack();
    await card(page, `JVMs of rule ${id}`).waitFor({ state: 'detached' });

    await button(page, `Remove rule ${newer.id}`).dblclick();
    await site.api('PUT', `rules/${newer.id}`, { ...draft, note: 'still needed' });
    await button(page, 'Remove').click();
    await shows(page.getByRole('dialog'), 'has been saved since you read it');
    await button(page, 'Cancel').click();
    await shows(card(page, 'Rules'), 'still needed');
    await button(page, `Remove rule ${newer.id}`).click();
    await button(page, 'Remove').dblclick();
    await expect.poll(rules).toMatchObject([{ id }]);
  });

  test('a stop that is under way cannot be cancelled, and a rule whose answer was lost is added once', async () => {
    const page = await site.open('/control');
    const frozen = await nextChange(page, 'sampling');
    await button(page, 'Stop sampling…').click();
    await page.getByLabel('Service', { exact: true }).fill('shoop');
    await button(page, 'Stop').click();
    await shows(page.getByRole('dialog'), 'Sent. Waiting for the server');
    await page.keyboard.press('Escape');
    expect(await button(page, 'Cancel').isDisabled()).toBe(true);
    await loseAnswer(frozen);
    await shows(page.getByRole('dialog'), 'may still take effect');
    await button(page, 'Close').click();
    await shows(page.getByRole('complementary'), 'shoop (no such service is known)');

    const lost = await nextChange(page, 'rules');
    await button(page, 'New rule').click();
    await page.getByLabel('cpu interval').fill('20ms');
    await button(page, 'Save').dblclick();
    await loseAnswer(lost);
    await button(page, 'Close').waitFor();
    await button(page, 'Save').click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(await rules()).toHaveLength(1);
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
    await dialogButton(page, 'Allow').click();
    await page.getByLabel('Host, service or pid').fill('nothing like it');
    await shows(card(page, 'Hosts'), 'No host matches');
    await expect.poll(() => client.requestAttach({ service })).toBe('');
  });
});
