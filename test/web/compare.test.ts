import { expect, test } from 'vitest';
import { card, parameterOf, RANGE, rowsOf, shows, useSite } from './site.ts';

const site = useSite();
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
      await site.seed('shop', stacks(taxSamples + jvm), {
        minute,
        labels: [`version=${version}`, `instance=${version}-${jvm}`],
      });
    }
  }
  const page = await site.open('/explore', { q: 'cpu{service_name="shop"}', ...RANGE });
  await page.getByRole('list', { name: 'Releases' }).getByRole('link', { name: '2' }).click();
  await shows(card(page, 'Outcome'), /\+20 s for each profile in Tax\.rate.*3 JVMs against 3 JVMs/);
  await shows(rowsOf(card(page, 'Where it starts')), /^Tax\.rate shop more 10\.0% 25\.0% \+20\.0%/);
  await shows(rowsOf(card(page, 'Functions')).last(), /noise .* 0\.00% 0 ns$/);
  await shows(page.getByRole('list', { name: 'Colours' }), 'More Grew with it No finding');

  const shared = await site.open(page.url());
  await shared.getByRole('button', { name: 'Swap the query and the base' }).click();
  await shows(rowsOf(card(shared, 'Functions')).first(), /^Tax\.rate shop less/);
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
