import { expect, test } from 'vitest';
import { MadeUpAgent } from '../host/made-up-agent.ts';
import { distinctStacks } from '../host/made-up-run.ts';
import { testDaemon } from '../host/support.ts';
import { temporaryFolder } from '../support/process.ts';
import { card, rowsOf, shows, useSite } from './site.ts';

const site = useSite();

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
