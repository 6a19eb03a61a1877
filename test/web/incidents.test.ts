import { expect, test } from 'vitest';
import { connect } from '../../store/database.ts';
import { BORROW, PRICE, shop, writePods } from '../support/incident.ts';
import { card, parameterOf, RANGE, START_MS, shows, useSite } from './site.ts';

const site = useSite();

test('a note is marked on the timeline and deleted there, and one click leads from waiters to holders', async () => {
  await site.seed('shop', ['shop.Cart.add;[class: shop.Shelf] 100'], { type: 'lock' });
  await site.seed('shop', ['shop.Stock.reload;[class: shop.Shelf] 100'], { type: 'lock_holder' });
  await site.api('POST', 'services/shop/notes', { text: '<b>New cache</b>', at: `${START_MS + 60_000}` });
  const page = await site.open('/explore', { q: 'lock{service_name="shop"}', focus: 'shop.Cart.add', ...RANGE });

  const mark = page.getByRole('button', { name: '1 note' });
  await mark.click();
  await shows(page.getByRole('dialog'), '<b>New cache</b>');
  await page.getByRole('button', { name: 'Delete the note' }).click();
  await mark.waitFor({ state: 'detached' });

  await page.getByRole('link', { name: 'Holders' }).click();
  await shows(card(page, 'Functions'), 'Stock.reload');
  expect(parameterOf(page, 'q')).toBe('lock_holder{service_name="shop"}');
});

test('one click explains a range or an endpoint, and one more shows the evidence', async () => {
  const sql = connect({ url: site.server.options.databaseUrl }, 1);
  const slow = (pod) => shop([[PRICE, 'running', 12], ...(pod < 3 ? [[BORROW, 'lock', 310]] : [])]);
  const conduct = (pod, window) => (window < 24 ? shop() : slow(pod));
  await writePods(sql, { service: 'checkout', pods: 12, fromMs: START_MS, windows: 36, conduct });
  await sql.end();
  const selection = { q: 'cpu{service_name="checkout"}', from: `${START_MS + 180_000}`, to: `${START_MS + 360_000}` };
  const page = await site.open('/explore', selection);
  await page.getByRole('link', { name: 'Explain this range' }).click();
  const causes = page.getByRole('list', { name: 'Causes' });
  await shows(causes, /^Wait GET \/cart waits .* on 3 of 12 pods.* CPU GET \/cart uses .* on all 12 pods/);

  await page.getByRole('link', { name: 'Endpoints' }).click();
  await page.getByRole('row', { name: 'GET /cart' }).getByRole('link', { name: 'Explain' }).click();
  await shows(card(page, 'Why GET /cart is slower'), 'HikariPool.getConnection');
  await causes.getByRole('link').first().click();
  await shows(page.getByRole('list', { name: 'Series' }), 'checkout-2');
  expect(parameterOf(page, 'name')).toBe('shop.Stock.load');
  expect(parameterOf(page, 'q')).toBe('wall{service_name="checkout", endpoint="GET /cart", thread_state=~"lock"}');
});
