import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { signals } from '../../services/query/views/signals-view.ts';
import { expire } from '../../services/worker/expire.ts';
import { readSignals } from '../../store/selection/read-signals.ts';
import { Postgres } from '../support/postgres.ts';
import { SEEDED } from '../support/stacks.ts';
import { Store } from './store.ts';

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

const baseMs = floorTo(Date.now(), DAY_MS) - 4 * DAY_MS;
const stacks = [[['main'], 1e7]];

async function ask(query, fromMs, toMs, parameters = {}) {
  const range = { from: String(fromMs), to: String(toMs) };
  const answer = await signals(store.reader(), { query, ...range, points: 400, limit: 20, ...parameters });
  return { ...answer, of: Object.fromEntries(answer.signals.map((signal) => [signal.name, signal])) };
}

test('sums add up over JVMs, levels are means of one, and what is unknown is not 0', async () => {
  const window = (instance, offsetMs, values, durationMs = 10_000) => ({
    service: 'cart',
    labels: { instance },
    startMs: baseMs + offsetMs,
    durationMs,
    stacks,
    signals: values,
  });
  await store.write([
    window('a', 0, { gc_pause: 1e8, threads: 10, throttled: 0 }),
    window('b', 1000, { gc_pause: 2e9, threads: 40 }, 5000),
    window('a', 20_000, { gc_pause: 0, threads: 20, throttled: 0 }),
    window('old', 20_000, undefined),
  ]);
  const answer = await ask('alloc{service_name="cart"}', baseMs, baseMs + 30_000, { groupBy: 'instance', limit: 1 });
  expect(answer.of.gc_pause).toMatchObject({ unit: 'nanoseconds', total: 2.1e9, values: [2.1e9, null, 0] });
  expect(answer.of.gc_pause).toMatchObject({ mean: 8.4e7, max: 4e8, maxima: [4e8, null, 0], jvmSeconds: 25 });
  expect(answer.of.threads).toMatchObject({ total: 20, values: [20, null, 20], max: 40 });
  expect(answer.of.run_queue).toBeUndefined();
  expect(answer.missing.map(({ name }) => name)).toContain('run_queue');
  expect(answer.warnings).toEqual([
    expect.stringContaining('25% of the windows have no signals'),
    expect.stringContaining('Throttled: known for only 80%'),
  ]);
  expect([answer.groupCount, answer.groups.map(({ name }) => name)]).toEqual([2, ['b']]);
  expect((await ask('{instance="a"}', baseMs, baseMs + 30_000)).of.gc_pause.total).toBe(1e8);
  const { groups } = await readSignals(store.reader(), { query: 'cpu', from: String(baseMs) }, { byJvm: true });
  expect(groups.map(({ labels, whole }) => [labels.instance, whole.get('threads').value]).sort()).toEqual([
    ['a', 15],
    ['b', 40],
  ]);
});

test('summaries and totals answer as the windows do, with late windows and after the windows have expired', async () => {
  const startMs = fc
    .tuple(fc.nat(2), fc.constantFrom(0, 1, 23), fc.constantFrom(0, 9, 10, 59), fc.nat(59_999))
    .map(([day, hour, minute, ms]) => baseMs + day * DAY_MS + hour * HOUR_MS + minute * MINUTE_MS + ms);
  const window = fc.record({
    service: fc.constant('search'),
    labels: fc.record({ env: fc.constantFrom('prod', 'test'), instance: fc.constantFrom('a', 'b', 'c') }),
    startMs,
    stacks: fc.constantFrom(stacks, [[['main'], 1e7, 70_000]]),
    signals: fc.record({ gc_pause: fc.nat(), heap_after_gc: fc.nat().map((pages) => pages * 512) }),
  });
  const windows = fc.sample(window, { ...SEEDED, numRuns: 60 });
  const check = async (written, query, isPicked) => {
    const { of } = await ask(query, baseMs, baseMs + 3 * DAY_MS, { points: 3 });
    const column = (name) => written.filter(isPicked).map((one) => one.signals[name]);
    const [pauses, heaps] = [column('gc_pause'), column('heap_after_gc')];
    expect([of.gc_pause.total, sum(of.gc_pause.values)]).toEqual([sum(pauses), sum(pauses)]);
    expect([of.gc_pause.max, of.heap_after_gc.max]).toEqual([Math.max(...pauses) / 10, Math.max(...heaps)]);
    expect(Math.abs(of.heap_after_gc.total - sum(heaps) / heaps.length)).toBeLessThanOrEqual(1);
  };
  const checkAll = async (written) => {
    await check(written, 'cpu{service_name="search"}', () => true);
    await check(written, 'cpu{service_name="search",instance="b"}', ({ labels }) => labels.instance === 'b');
  };
  await store.write(windows.slice(0, 40));
  await store.work(Date.now());
  await store.write(windows.slice(40));
  await checkAll(windows);
  await store.work(Date.now());
  await checkAll(windows);
  await store.work(Date.now() + 10 * DAY_MS);
  await expire(store.sql, Date.now() + 10 * DAY_MS);
  expect(await store.sql`select from segments`).toHaveLength(0);
  await checkAll(windows);
});
