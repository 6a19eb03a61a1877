import { expect, onTestFinished, test } from 'vitest';
import { insertFinding } from '../../store/compare/stored-findings.ts';
import { connect } from '../../store/database.ts';
import { findService } from '../../store/services.ts';
import { startReceivers } from '../support/receivers.ts';
import { card, RANGE, shows, useSite } from './site.ts';

const site = useSite();

test('a finding shows what rose with it, and is muted and unmuted', async () => {
  await site.seed('shop/eu', ['shop.Cart.add 100']);
  const sql = connect({ url: site.server.options.databaseUrl }, 1);
  onTestFinished(() => sql.end());
  const comparison = { query: 'cpu', base: 'cpu', ...RANGE, baseFrom: RANGE.from, baseTo: RANGE.to };
  const effects = ['cpu', 'alloc'].map((name) => ({ name, sentence: `More ${name}.` }));
  const detail = { kind: 'release', type: 'cpu', sentence: '<b>2</b>: More cpu.', culprit: 'add', change: 1 };
  await insertFinding(
    sql,
    (await findService(sql, 'shop/eu')).id,
    'one',
    { ...detail, comparison, effects },
    Date.now(),
  );

  const page = await site.open('/findings');
  const findings = card(page, 'Findings');
  await shows(findings, /<b>2<\/b>: More cpu\..*It also shows in alloc Still going on Explain/);
  await page.getByRole('button', { name: 'Mute…' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Mute' }).click();
  await shows(findings, 'Muted until');
  await page.getByRole('button', { name: 'Open', exact: true }).click();
  await shows(findings, 'No finding is open');
  await page.getByRole('button', { name: 'Muted' }).click();
  await page.getByRole('button', { name: 'Unmute' }).click();
  await shows(findings, 'No finding is muted');
});

test('a channel is added, fails its test with the reason, and is mended without its URL', async () => {
  const receivers = await startReceivers('Bearer right');
  onTestFinished(() => receivers.stop());
  const page = await site.open('/notifications');
  await page.getByRole('button', { name: 'Add a channel…' }).click();
  await page.getByLabel('Name').fill('On call');
  await page.getByLabel('URL').fill(`${receivers.url}/slack/private`);
  await page.getByLabel('Services').fill('pay-*, search');
  await page.getByLabel('outlier').uncheck();
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('button', { name: 'Send a test' }).click();
  await shows(card(page, 'Notifications'), /release, shift, deadlock, leak of pay-\*, search.*401\. Unknown key/);

  await page.getByRole('button', { name: 'Change…' }).click();
  await page.getByLabel('Authorization header').fill('Bearer right');
  await page.getByRole('button', { name: 'Save' }).click();
  await page.getByRole('button', { name: 'Send a test' }).click();
  await shows(card(page, 'Notifications'), /with a header.*Delivered/);
  expect(receivers.takenBy('slack')).toHaveLength(1);
});
