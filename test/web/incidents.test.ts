import { expect, test } from 'vitest';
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
