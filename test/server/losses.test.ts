import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { selectSeries } from '../../services/query/grafana/grafana-series.ts';
import { convertLosses } from '../../store/format1/format1-losses.ts';
import { findService } from '../../store/services.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { CPU_ID } from '../foreign/calls.ts';
import { batchOf } from '../support/batch.ts';
import { Postgres } from '../support/postgres.ts';
import { Store } from './store.ts';
import { views } from './views.ts';

const baseMs = floorTo(Date.now(), DAY_MS) - DAY_MS;
const NO_QUOTAS = { series: 1e6, stacks: 1e6, functions: 1e6 };
let postgres: Postgres;
let store: Store;

beforeAll(async () => {
  postgres = await Postgres.start();
  store = await Store.create(postgres);
});
afterAll(async () => {
  await store.sql.end();
  await postgres.stop();
});

const write = (service, batches, quotas = {}) =>
  new WindowWriter(store.sql, { ...NO_QUOTAS, ...quotas }, 1 << 20).write(service, batches);
const windowAt = (offsetMs, labels = {}, frame = 'work') =>
  batchOf([[[frame], 1e10, 1000]], { startMs: baseMs + offsetMs, labels });
const recordOf = (cause, samples, fromMs, toMs, labels = {}, runId = randomBytes(16)) => ({
  ...batchOf([], { startMs: baseMs + fromMs, durationMs: toMs - fromMs, labels }),
  receipts: [],
  loss: { runId, sequence: 0, cause, samples, isAlone: true },
});
const asking = (selector, fromMs, toMs) => ({
  query: `cpu{service_name=${selector}}`,
  from: String(baseMs + fromMs),
  to: String(baseMs + toMs),
});
const functions = (selector, fromMs = 0, toMs = HOUR_MS) =>
  views.functions(store.reader(), { ...asking(selector, fromMs, toMs), sort: 'self', limit: 1 });
const clock = (offsetMs) => new Date(baseMs + offsetMs).toISOString().replace('.000', '');

test('a loss counts at its own time, for its own series and its share of a range, however often it is sent', async () => {
  const runId = randomBytes(16);
  await write('gap', [windowAt(0, { pod: 'a' }), windowAt(0, { pod: 'b' }), windowAt(30 * MINUTE_MS, { pod: 'a' })]);
  for (const [samples, minutes] of [
    [500, 15],
    [1000, 20],
    [500, 15],
  ]) {
    await write('gap', [recordOf('spool_full', samples, 10 * MINUTE_MS, minutes * MINUTE_MS, { pod: 'a' }, runId)]);
  }
  const time = `between ${clock(10 * MINUTE_MS)} and ${clock(20 * MINUTE_MS)}`;
  const whole = {
    droppedSamples: 1000,
    warnings: [expect.stringMatching(`^1,000 samples \\(25.0%\\) were lost.*--spool-limit.*for "gap" ${time}`)],
  };
  expect(await functions('"gap"')).toMatchObject(whole);
  await store.work(Date.now());
  expect(await functions('"gap"')).toMatchObject(whole);
  expect(await functions('"gap",pod="a"', 12 * MINUTE_MS, 15 * MINUTE_MS)).toMatchObject({
    samples: 0,
    droppedSamples: 300,
  });
  for (const untouched of [
    functions('"gap",pod="b"'),
    functions('"gap"', 20 * MINUTE_MS),
    functions('"gap"', 0, 10 * MINUTE_MS),
  ]) {
    expect(await untouched).toMatchObject({ droppedSamples: 0, warnings: [] });
  }
});

test("every view warns of a loss, also of one whose size is unknown, and Grafana's series show lost weight", async () => {
  const records = [recordOf('killed', 0, 10_000, 20_000), recordOf('expired', 300, MINUTE_MS, 2.5 * MINUTE_MS)];
  await write('views', [windowAt(0), ...records]);
  const asked = asking('"views"', 0, HOUR_MS);
  const answers = await Promise.all([
    views.flamegraph(store.reader(), { ...asked, maxNodes: 10 }),
    views.timeline(store.reader(), { ...asked, points: 10 }),
    views.exportProfile(store.reader(), { ...asked, format: 'collapsed' }),
    views.diff(store.reader(), { ...asked, baseFrom: asked.from, baseTo: asked.to, maxNodes: 10, limit: 10 }),
  ]);
  for (const { warnings } of answers)
    expect(warnings.join()).toMatch(/300 samples.*--window-days.*Some samples were lost.*killed/);

  const { series } = await selectSeries(store.reader(), {
    profileTypeID: CPU_ID,
    labelSelector: '{service_name="views"}',
    start: BigInt(baseMs),
    end: BigInt(baseMs + HOUR_MS),
    step: 60,
    groupBy: [],
    aggregation: 0,
    limit: 0n,
  });
  const minute = (count) => BigInt(baseMs + count * MINUTE_MS);
  expect(series).toMatchObject([
    { labels: [], points: [{ value: 1e10, timestamp: minute(1) }] },
    {
      labels: [{ name: 'loss', value: '[lost samples]' }],
      points: [
        { value: 2e9, timestamp: minute(2) },
        { value: 1e9, timestamp: minute(3) },
      ],
    },
  ]);
});

test.each([
  ['stack', '', { stacks: 1 }],
  ['function', '', { functions: 1 }],
  ['series', '', { series: 1 }],
  ['series', ',pod="late"', { series: 1 }],
])('past the %s quota, answers for {%s} name the flag, and only for that time', async (name, more, quotas) => {
  const service = `past-${name}${more.length}`;
  await write(service, [windowAt(0, { pod: 'early' })], quotas);
  await write(service, [windowAt(MINUTE_MS, { pod: 'late' }, 'other')], quotas);
  const touched = await functions(`"${service}"${more}`);
  expect(touched.droppedSamples).toBe(0);
  expect(touched.warnings).toContainEqual(expect.stringMatching(`^Past --${name}-quota.*between ${clock(MINUTE_MS)}`));
  expect((await functions(`"${service}"${more}`, 0, MINUTE_MS)).warnings.join()).not.toContain('quota');
});

test('the drops of format 1 become records at the finest time that is left, however often they are converted', async () => {
  const { sql } = store;
  await write('old', [windowAt(0, { pod: 'a' }), windowAt(5 * HOUR_MS, { pod: 'a' })]);
  await store.work(Date.now() + DAY_MS);
  const { id } = await findService(sql, 'old');
  const [series] = await sql`select id, group_id from series where service_id = ${id}`;
  // Of 111 in the day, the totals still have 11, and the windows 1.
  await sql`update summaries set dropped_samples = 111 where service_id = ${id} and span_ms = ${DAY_MS}`;
  await sql`update instance_totals set dropped_samples = 11 where service_id = ${id} and start_ms > ${baseMs}`;
  await sql`create table format1_windows_any partition of format1_windows default`;
  await sql`
    insert into format1_windows values
    (${id}, 0, 1, ${series.id}, ${baseMs + 5 * HOUR_MS + 1000}, 0, 1, 1, 0, 1, ${series.group_id}, 1, 1, '')`;
  await convertLosses(sql, id);
  await sql`delete from format1_windows`;
  await convertLosses(sql, id);
  const droppedIn = async (...range) => (await functions(...range)).droppedSamples;
  expect(await droppedIn('"old"', 0, DAY_MS)).toBe(111);
  expect(await droppedIn('"old",pod="a"', 0, DAY_MS)).toBe(11);
  expect(await droppedIn('"old"', 5 * HOUR_MS + 1000, 5 * HOUR_MS + 1001)).toBe(1);
});
