import { afterAll, beforeAll, expect, test } from 'vitest';
import { AGE_TAG } from '../../profile/tags.ts';
import { floorTo, HOUR_MS, MINUTE_MS, WINDOW_MS } from '../../profile/time.ts';
import { growth } from '../../services/query/views/growth-view.ts';
import { find } from '../../services/worker/findings/find.ts';
import { listFindings } from '../../store/compare/stored-findings.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { findService } from '../../store/services.ts';
import { Store } from '../server/store.ts';
import { Postgres } from '../support/postgres.ts';

const MB = 1 << 20;
const nowMs = floorTo(Date.now(), MINUTE_MS) - MINUTE_MS;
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

interface Jvm {
  service: string;
  instance: string;
  windows: number;
  windowMs?: number;
  /** Its last window ends this long before now. */
  endedMs?: number;
  /** Megabytes that `shop.Cart.keep` holds at the end of a window. */
  held(window: number): number;
}

/** Each has a heap of 1,000 MB, of which 100 are always in use, and collects its old generation in every third window. */
function writeJvm({ service, instance, windows, windowMs = WINDOW_MS, endedMs = 0, held }: Jvm) {
  const stack = (leaf: string, megabytes: number) => [
    ['shop.Main.main:1', leaf, 'java.util.ArrayList.grow:9', '[class: byte[]]'],
    megabytes * MB,
    megabytes * 2,
  ];
  const written = Array.from({ length: windows }, (_, window) => {
    const startMs = nowMs - endedMs - (windows - window) * windowMs;
    const header = { service, labels: { instance, sampling_mode: 'async' }, startMs, durationMs: windowMs };
    const confirmed = Math.min(held(window), held(window - (window % 3)));
    const stacks = [
      stack('shop.Setup.load:3', 100),
      stack('shop.Cart.keep:7', confirmed),
      stack('shop.Cart.keep:8', held(window) - confirmed),
    ];
    const tags = [{ tag: AGE_TAG, values: ['minutes', 'seconds-unconfirmed'], places: [1, 1, 2] }];
    const signals = { heap_limit: 1000 * MB, heap_after_gc: (100 + held(window)) * MB };
    return [
      { ...header, type: 'live', stacks, tags },
      { ...header, stacks: [[['main'], 1e7]], signals },
    ];
  });
  return store.write(written.flat());
}

async function leaksOf(service: string, atMs = nowMs) {
  const { sql } = store;
  const job = { serviceId: (await findService(sql, service)).id, intervalMs: 30_000 };
  await find({ sql, samples: new SampleReader(sql, 1 << 24) }, job, atMs);
  const { findings } = await listFindings(sql, { service, fromMs: 0, toMs: 2 ** 50, limit: 100 });
  return findings.filter(({ kind }) => kind === 'leak');
}

test('growth is from the first snapshots to the last, over the JVMs that ran at each', async () => {
  await writeJvm({ service: 'rolled', instance: 'old', windows: 6, endedMs: 5 * MINUTE_MS, held: (window) => window });
  for (const instance of ['a', 'b']) await writeJvm({ service: 'rolled', instance, windows: 12, held: () => 30 });
  await store.work(nowMs + 5 * MINUTE_MS);
  const ask = (query: string, toMs = nowMs) =>
    growth(store.reader(), { query, from: String(nowMs - 5 * HOUR_MS), to: String(toMs), own: true, limit: 10 });

  const all = await ask('live{service_name="rolled"}');
  expect([all.before.total, all.after.total]).toEqual([100 * MB, 260 * MB]);
  expect(all.rows.map(({ name, before, after }) => [name, before / MB, after / MB])).toEqual([
    ['shop.Setup.load', 100, 200],
    ['shop.Cart.keep', 0, 60],
  ]);
  // The mark of an exit leads here, to the very last profile.
  expect((await ask('live{service_name="rolled", instance="old"}')).after.total).toBe(105 * MB);
  expect(await ask('live{service_name="rolled"}', nowMs - HOUR_MS)).toMatchObject({ rows: [], rowCount: 0 });
  await expect(ask('cpu{service_name="rolled"}')).rejects.toThrow('no snapshot');
});

test('a leak in several JVMs is reported once, with its own function, its pace and the time left', async () => {
  for (const instance of ['a', 'b', 'c'])
    await writeJvm({ service: 'fast', instance, windows: 19, held: (window) => 10 * window });
  const [leak, ...others] = await leaksOf('fast');
  expect(others).toEqual([]);
  expect(leak).toMatchObject({
    culprit: 'shop.Cart.keep',
    bytesPerSecond: MB,
    heldBytes: 180 * MB,
    limitBytes: 1000 * MB,
  });
  expect(leak.timeLeftMs / (12 * MINUTE_MS)).toBeCloseTo(1, 1);
  expect(leak.sentence).toMatch(/shop.Cart.keep .* 60 MiB a minute for 3 minutes.* in about 12 minutes/);
  expect(leak.link).toMatch(/^\/memory\?q=live/);
  const { rows } = await growth(store.reader(), { ...leak.evidence, own: true, by: 'line', limit: 1 });
  expect(rows).toMatchObject([{ function: 'shop.Cart.keep', line: 7, before: 0, after: 180 * MB }]);
});

test('a leak ends when it has not grown for half an hour, and is found anew if it returns', async () => {
  const leak = (instance: string, endedMs: number) =>
    writeJvm({ service: 'mended', instance, windows: 19, endedMs, held: (window) => 10 * window });
  const endsAt = async (agoMs: number) => (await leaksOf('mended', nowMs - agoMs)).map(({ endedMs }) => endedMs);
  await leak('a', HOUR_MS);
  expect(await endsAt(HOUR_MS)).toEqual([undefined]);
  expect(await endsAt(31 * MINUTE_MS)).toEqual([undefined]);
  expect(await endsAt(29 * MINUTE_MS)).toEqual([nowMs - 29 * MINUTE_MS]);
  await leak('b', 0);
  expect(await endsAt(0)).toEqual([undefined, nowMs - 29 * MINUTE_MS]);
});

test('a slow leak is found over many hours, and a cache that has levelled off is not', async () => {
  const jvm = { instance: 'a', windows: 60, windowMs: 10 * MINUTE_MS };
  await writeJvm({ ...jvm, service: 'slow', held: (window) => window });
  await writeJvm({ ...jvm, service: 'cache', held: (window) => 10 * Math.min(window, 30) });
  const [leak] = await leaksOf('slow');
  expect(leak.sentence).toMatch(/6 MiB an hour for (9|10) hours.* in about 6 days/);
  expect(await leaksOf('cache')).toEqual([]);
});

test.each([
  ['ends once it is a bounded cache, whose samples rise and fall', (window: number) => 180 + ((window + 2) % 7), true],
  ['lasts while it grows', (window: number) => 180 + 10 * window, false],
])('a leak %s', async (service, held, hasEnded) => {
  const ago = (minutes: number) => ({ service, endedMs: minutes * MINUTE_MS });
  await writeJvm({ ...ago(40), instance: 'a', windows: 19, held: (window) => 10 * window });
  expect(await leaksOf(service, nowMs - 40 * MINUTE_MS)).toHaveLength(1);
  await writeJvm({ ...ago(20), instance: 'b', windows: 19, held });
  await leaksOf(service, nowMs - 20 * MINUTE_MS);
  expect((await leaksOf(service)).map(({ endedMs }) => endedMs !== undefined)).toEqual([hasEnded]);
});
