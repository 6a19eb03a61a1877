import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { jfrChunk } from '../support/jfr-writer.ts';
import { card, parameterOf, RANGE, START_MS, shows, useSite } from './site.ts';

const site = useSite();
const frames = ['shop/Cart price', 'shop/Main main'];
const RECORDING = jfrChunk({
  startMs: START_MS - 3_600_000,
  seconds: 60,
  events: [
    { type: 'jdk.ExecutionSample', at: 30, frames },
    { type: 'jdk.ObjectAllocationSample', frames: ['shop/Report render'], fields: { objectClass: '[B', weight: 2048 } },
  ],
});

async function drop(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );
  await page.getByRole('button', { name: 'Import a profile' }).dispatchEvent('dragenter', { dataTransfer });
  await shows(page.locator('body'), 'Drop to import');
  await page.dispatchEvent('main', 'drop', { dataTransfer });
}

test('a file dropped on an empty installation is refused with its cause, or lands on its flame graph', async () => {
  const page = await site.open('/');
  await drop(page, 'cut.jfr', RECORDING.subarray(0, 200));
  await shows(page.getByRole('alert'), /cut.jfr was not imported .*cut off/);

  await drop(page, 'checkout.jfr', RECORDING);
  await page.getByRole('application').locator('canvas').waitFor();
  await shows(page.getByRole('main'), 'price');
  await shows(page.getByRole('region', { name: 'Import' }), /Imported checkout.jfr.* 20 ms is assumed/);
  expect(parameterOf(page, 'q')).toContain('cpu{service_name="imported-checkout"');
  await page.getByRole('button', { name: /^alloc/ }).click();
  await shows(page.getByRole('main'), 'render');
});

test('a file chosen with the keyboard shows apart from another of its name, and exports as CSV', async () => {
  const page = await site.open('/agents');
  for (const [text, leaf] of [
    ['main;former 11\n', 'former'],
    ['main;second 25\n', 'second'],
  ]) {
    const chooser = page.waitForEvent('filechooser');
    await page.getByRole('button', { name: 'Import a profile' }).press('Enter');
    await (await chooser).setFiles({ name: '<b>"a".txt', mimeType: 'text/plain', buffer: Buffer.from(text) });
    await shows(page.getByRole('main'), leaf);
  }
  await shows(page.getByRole('region', { name: 'Import' }), 'Imported <b>"a".txt');
  await shows(page.getByRole('main'), 'does not say how long it took');
  await page.getByRole('button', { name: 'Export' }).click();
  const [saved] = await Promise.all([page.waitForEvent('download'), page.getByText('Function table (CSV)').click()]);
  const csv = await text(await saved.createReadStream());
  expect(csv.split('\r\n').map((row) => row.split(',')[0])).toEqual(['function', 'second', 'main', '']);

  await page.getByRole('link', { name: 'Fleet', exact: true }).click();
  await shows(card(page, 'Services'), /No samples .* do not count as load: imported-<b>"a"/);
  await shows(page.getByRole('figure', { name: 'CPU time' }), 'CPU time 0 ');

  // Nor are they load on a dashboard, until one is asked for.
  const dashboard = await site.open('/dashboards/cpu');
  await shows(card(dashboard, 'CPU time'), 'CPU time 0 ');
  await dashboard.getByLabel('service_name').selectOption('imported-<b>"a"');
  await shows(card(dashboard, 'CPU time'), 'CPU time 360 ms');
});

test("a recording's signals line up with its timeline, and lead to the worst JVM", async () => {
  for (const [instance, seconds] of Object.entries({ calm: 0.3, paused: 3 })) {
    const pause = { type: 'jdk.GCPhasePause', at: 12, fields: { duration: seconds * 2e9 } };
    const events = [{ type: 'jdk.ExecutionSample', frames }, pause];
    const recording = jfrChunk({ startMs: START_MS, seconds: 30, events });
    await site.server.import(recording, { service: 'cart', label: [`instance=${instance}`] });
  }
  const page = await site.open('/explore', { q: 'cpu{service_name="cart"}', ...RANGE });
  const lanes = page.getByRole('list', { name: 'Signals' });
  await shows(lanes, 'GC pauses 5.5%, worst 30.0%');
  const spanOf = async (locator) => {
    const { x, width } = await locator.boundingBox();
    return [x, width].map(Math.round);
  };
  await expect.poll(() => spanOf(lanes)).toEqual(await spanOf(page.locator('.u-over')));

  await page.getByRole('button', { name: 'Show all signals' }).click();
  await shows(page.locator('.worst-groups tbody'), 'paused 10.0% calm 1.0%');
  await page.locator('.worst-groups').getByRole('button', { name: 'paused', exact: true }).click();
  await shows(lanes, 'GC pauses 10.0%');
});
