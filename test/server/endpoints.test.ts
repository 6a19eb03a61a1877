import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { endpoints } from '../../services/query/views/endpoints-view.ts';
import { requests } from '../../services/query/views/requests-view.ts';
import { slowRequests } from '../../services/query/views/slow-view.ts';
import { expire } from '../../services/worker/expire.ts';
import { listTypes } from '../../store/catalog.ts';
import { countRequestsByJvm, requestMatchers, selectRequests } from '../../store/requests/count-requests.ts';
import { select } from '../../store/selection/selection.ts';
import { findService } from '../../store/services.ts';
import { Postgres } from '../support/postgres.ts';
import { requestEntries, taggedBatch, traceIdOf, writeBatches, writeSlowCart } from '../support/served.ts';
import { Store } from './store.ts';

const fromMs = floorTo(Date.now(), HOUR_MS) - 3 * HOUR_MS;
const RANGE = { from: `${fromMs}`, to: `${fromMs + HOUR_MS}` };
/** For each of two JVMs: enough that an hour's summary is not bare. */
const WINDOWS = 72;
let postgres: Postgres;
let store: Store;

const list = (query: string, more = {}, own = store) =>
  endpoints(own.reader(), { query, ...RANGE, sort: 'totalNanos', limit: 100, ...more });
const kept = (query: string, more = {}) => requests(store.reader(), { query, ...RANGE, limit: 1000, ...more });
const slow = (query: string, more = {}) =>
  slowRequests(store.reader(), { query, ...RANGE, percentile: 95, limit: 10, ...more });

beforeAll(async () => {
  postgres = await Postgres.start();
  store = await Store.create(postgres);
  await writeSlowCart(store.sql, 'shop', fromMs, WINDOWS);
});
afterAll(async () => {
  await store.sql.end();
  await postgres.stop();
});

test('an endpoint has exact counts, percentiles, and what one request costs', async () => {
  const answer = await list('cpu{service_name="shop"}');
  expect(answer).toMatchObject({ requests: 300 * WINDOWS, errors: 2 * WINDOWS, total: 130e7 * WINDOWS });
  const [cart, ping] = answer.endpoints;
  expect(cart).toMatchObject({
    name: 'GET /cart',
    requests: 200 * WINDOWS,
    errors: 2 * WINDOWS,
    total: 100e7 * WINDOWS,
  });
  expect(cart).toMatchObject({ cpuNanos: 5e6, allocBytes: 4096, wallNanos: 29e6, requestsPerSecond: 4 });
  expect(cart.waitNanos / 1e6).toBeCloseTo(24, 1);
  expect(Math.abs(cart.p50Nanos / 20e6 - 1)).toBeLessThan(0.032);
  expect(Math.abs(cart.p99Nanos / 320e6 - 1)).toBeLessThan(0.032);
  expect(cart.trend.requests.slice(0, 7)).toEqual([2400, 2400, 2400, 2400, 2400, 2400, 0]);
  expect(ping).toMatchObject({ name: 'GET /ping', requests: 100 * WINDOWS, errors: 0, allocBytes: 0, waitNanos: 0 });
});

test('selectors pick endpoints and JVMs, and a narrowing changes only the total', async () => {
  const rows = async (query: string, more = {}) =>
    (await list(query, more)).endpoints.map(({ name, requests, total }) => [name, requests / WINDOWS, total / WINDOWS]);
  expect(await rows('alloc{endpoint=~".*cart", instance="jvm-1"}')).toEqual([['GET /cart', 100, 409_600]]);
  expect(await rows('cpu', { focus: 'shop.Ping.get', sort: 'total' })).toEqual([
    ['GET /ping', 100, 10e7],
    ['GET /cart', 200, 0],
  ]);
  expect(await rows('cpu{service_name="other"}')).toEqual([]);
});

test('a loss in a type behind the cost of a request is told, whatever the type of the query', async () => {
  const own = await Store.create(postgres);
  await writeSlowCart(own.sql, 'shop', fromMs, 1);
  const labels = { sampling_mode: 'async', instance: 'jvm-0' };
  await own.write([
    { service: 'shop', type: 'alloc', labels, startMs: fromMs + 10_000, stacks: [[['main'], 1]], droppedSamples: 50 },
  ]);
  const lost = async (query: string) => (await list(query, {}, own)).warnings.filter((text) => text.includes('lost'));
  expect(await lost('cpu')).toEqual([expect.stringMatching(/^The alloc of a request: 50 samples/)]);
  expect(await lost('alloc')).toEqual([expect.stringMatching(/^50 samples/)]);
  await own.sql.end();
});

test('requests are no profile', async () => {
  await expect(select(store.reader(), { query: 'requests' })).rejects.toThrow('fleetflame endpoints');
  expect((await listTypes(store.sql, null)).map(({ name }) => name)).toEqual(['alloc', 'cpu', 'wall']);
});

test('kept requests are listed slowest first, and found by trace id or traceparent', async () => {
  const all = await kept('cpu{endpoint="GET /cart"}');
  expect(all.requests.length).toBe(6 * WINDOWS);
  expect(all.requests[0].traceId).toBe(traceIdOf(6 * WINDOWS));
  expect((await kept('cpu', { failed: true })).requests.length).toBe(2 * WINDOWS);
  expect((await kept('cpu{endpoint="GET /ping"}')).requests).toEqual([]);

  const { requests: found } = await kept('wall', { trace: `00-${traceIdOf(4).toUpperCase()}-00f067aa0ba902b7-01` });
  expect(found).toMatchObject([
    {
      service: 'shop',
      instance: 'jvm-1',
      endpoint: 'GET /cart',
      startMs: fromMs + 8680,
      durationNanos: 320_001_001,
      isFailed: true,
    },
  ]);
  const missing = await kept('wall', { trace: 'abc123' });
  expect([missing.requests, missing.warnings]).toEqual([
    [],
    [expect.stringMatching(/^No request of the trace 0+abc123 was kept/)],
  ]);
  await expect(kept('wall', { trace: 'GET /cart' })).rejects.toThrow('is no trace id');
});

test('slow requests are set against all others, though only slow ones have ids', async () => {
  const answer = await slow('wall{endpoint="GET /cart"}');
  expect(answer.usual).toMatchObject({ requests: 194 * WINDOWS, meanNanos: 20e6, perRequest: 20e6 });
  expect(answer.slow).toMatchObject({ requests: 300, perRequest: 320e6 });
  expect(answer.culprits).toMatchObject([{ name: 'shop.Stock.load', verdict: 'more', usual: 0 }]);
  expect(answer.culprits[0].change / 1e6).toBeCloseTo(300);
  expect(answer.functions.map(({ name }) => name)).toEqual(['java.lang.Object.wait']);
  expect([answer.graphs.slow.total, answer.warnings]).toEqual([320e6, []]);

  const few = await slow('wall{endpoint="GET /cart", instance="jvm-0"}', { to: `${fromMs + 10_000}` });
  expect(few.warnings).toEqual([expect.stringContaining('96 samples of 3 slow requests')]);
  expect((await slow('cpu{endpoint="GET /cart"}')).reason).toMatch(/had no sample of cpu/);
  expect((await slow('cpu{endpoint="GET /ping"}')).reason).toMatch(/^No slow request was kept/);
  expect((await slow('cpu{endpoint="GET /none"}')).reason).toMatch(/^No request of this endpoint/);
  await expect(slow('wall')).rejects.toThrow('Name one endpoint');
});

test('a warning says when slow requests waited on no thread, or for a processor', async () => {
  const own = await Store.create(postgres);
  const [endpoint, traceId] = ['GET /queued', traceIdOf(1)];
  const header = { startMs: fromMs, labels: { instance: 'jvm-0' } };
  const served = [...Array(20).fill({ endpoint, nanos: 1e6 }), { endpoint, nanos: 400e6, traceId }];
  const sample = { stack: 'shop.Queue.take', count: 10, weight: 100e6, endpoint, traceId, state: 'runnable' };
  await writeBatches(own.sql, 'queue', [
    taggedBatch(requestEntries(served), { ...header, type: 'requests' }),
    taggedBatch([sample], { ...header, type: 'wall' }),
  ]);
  const warningsWith = async (matcher) => {
    const query = `wall{endpoint="${endpoint}", ${matcher}}`;
    return (await slowRequests(own.reader(), { query, ...RANGE, percentile: 95, limit: 10 })).warnings.join();
  };
  expect(await warningsWith('thread_state!="idle"')).toMatch(/cover only 25%.*For 100% of .* had no processor/);
  expect(await warningsWith('thread_state="runnable"')).not.toContain('cover only');
  await own.sql.end();
});

test('counts and histograms are the same from summaries, with a late window, and after windows expire', async () => {
  const own = await Store.create(postgres);
  const { sql } = own;
  const figures = async () => (await list('cpu', {}, own)).endpoints.map(({ trend: _, ...row }) => row);
  const byJvm = async () => {
    const range = { fromMs, toMs: fromMs + HOUR_MS };
    const scope = await selectRequests(own.reader(), requestMatchers('cpu'), range, {
      needs: { groups: 'instance-totals' },
    });
    const { rows } = await countRequestsByJvm(own.reader(), scope);
    return rows
      .map(({ instance, startMs, table }) => [
        instance,
        (startMs - fromMs) / MINUTE_MS,
        table.sum().requests,
        table.sum().errors,
      ])
      .sort();
  };
  await writeSlowCart(sql, 'shop', fromMs, WINDOWS);
  const [fromWindows, jvms] = [await figures(), await byJvm()];
  expect(jvms).toEqual(
    ['jvm-0', 'jvm-1'].flatMap((jvm) => [
      [jvm, 0, 9000, 60],
      [jvm, 10, 1800, 12],
    ]),
  );
  await own.work(Date.now());
  expect([await figures(), await byJvm()]).toEqual([fromWindows, jvms]);

  const late = requestEntries([{ endpoint: 'GET /late', nanos: 3e12, isFailed: true }]);
  await writeBatches(sql, 'shop', [
    taggedBatch(late, { type: 'requests', startMs: fromMs, labels: { sampling_mode: 'async', instance: 'jvm-0' } }),
  ]);
  const withLate = await figures();
  expect(withLate[0]).toMatchObject({ name: 'GET /late', requests: 1, errors: 1, meanNanos: 3e12 });
  const laterMs = Date.now() + 10 * DAY_MS;
  await own.work(laterMs);
  await expire(sql, laterMs);
  expect((await findService(sql, 'shop')).windowsFromMs).toBeGreaterThan(fromMs + HOUR_MS);
  expect(await figures()).toEqual(withLate);
  expect(await byJvm()).toEqual([
    ['jvm-0', 0, 10_801, 73],
    ['jvm-1', 0, 10_800, 72],
  ]);
  await sql.end();
});
