import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { BatchStacks } from '../../profile/batch.ts';
import { PairTable } from '../../profile/pair-table.ts';
import { TAGS } from '../../profile/tags.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect, type Sql } from '../../store/database.ts';
import { migrate } from '../../store/migrate.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { findService } from '../../store/services.ts';
import { listWindows } from '../../store/windows.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { batchOf } from '../support/batch.ts';
import { Postgres } from '../support/postgres.ts';

const NO_QUOTAS = { series: Infinity, stacks: Infinity, functions: Infinity };
const NOON_MS = floorTo(Date.now(), DAY_MS) - 12 * HOUR_MS;
let sql: Sql;
let reader: SampleReader;

beforeAll(async () => {
  sql = connect({ url: await (await Postgres.start()).createDatabase() }, 4);
  await migrate(sql, packagePath('migrations'));
  reader = new SampleReader(sql, 64 << 20);
});
afterAll(() => sql.end());

async function windowsOf(name: string, afterSerial = 0) {
  const service = await findService(sql, name);
  reader.follow(service);
  return {
    id: service.id,
    windows: await listWindows(sql, { serviceId: service.id, afterSerial, throughSerial: 1e9 }, 1e9),
  };
}

/** Weights by stack, with lines. */
async function stored(name: string, afterSerial = 0) {
  const { id, windows } = await windowsOf(name, afterSerial);
  const frames = new PairTable();
  const tree = await reader.tree(id, windows, { frames });
  const names = await reader.names(id);
  const textOf = (key) => names.get(frames.firsts[key]).name + (frames.seconds[key] ? `:${frames.seconds[key]}` : '');
  return Object.fromEntries(
    Array.from(tree.stacks(), ([path, weight]) => [path.reverse().map(textOf).join(';'), weight]),
  );
}

/** One window of so many stacks of one frame. */
function wideBatch(count: number, firstLine = 1) {
  const batch = batchOf([[['wide'], 1]], { startMs: NOON_MS });
  const [info] = batch.stacks.functions;
  batch.stacks = new BatchStacks();
  batch.stacks.functions.push(info);
  const stacks = Int32Array.from({ length: count }, (_, i) => batch.stacks.add(0, ~0, firstLine + i));
  Object.assign(batch.windows[0], { stacks, counts: stacks.map(() => 1), weights: stacks.map(() => 1), tags: [] });
  return batch;
}

const nodesOf = async (name: string) =>
  (await sql`select sum(nodes) from service_days join services on id = service_id where name = ${name}`)[0].sum;

test('whatever writers take turns, forget or leave inside windows, the stacks and weights read back', async () => {
  const writers = [1 << 20, 1 << 10].map((bytes) => new WindowWriter(sql, NO_QUOTAS, bytes));
  // Past this size, a dictionary takes only stacks that repeat.
  await writers[0].write('mixed', [wideBatch(1 << 18)]);
  const frame = fc.constantFrom('a', 'a:3', 'b', 'c:9', 'd');
  const stack = fc
    .tuple(
      fc.subarray(['[thread: io]'], {}),
      fc.array(frame, { minLength: 1, maxLength: 6 }),
      fc.subarray(['[class: X]']),
    )
    .map((parts) => parts.flat());
  const window = fc.record({ stacks: fc.array(fc.tuple(stack, fc.integer({ min: 1, max: 99 }))), daysAgo: fc.nat(1) });
  const commits = fc.array(fc.tuple(fc.nat(1), fc.array(window, { minLength: 1, maxLength: 3 })), { maxLength: 3 });
  const property = fc.asyncProperty(commits, async (sent) => {
    const { lastSerial } = await findService(sql, 'mixed');
    const expected = {};
    for (const [writer, windows] of sent) {
      const batches = windows.map(({ stacks, daysAgo }) => batchOf(stacks, { startMs: NOON_MS - daysAgo * DAY_MS }));
      await writers[writer].write('mixed', batches);
      for (const [frames, weight] of windows.flatMap(({ stacks }) => stacks))
        expected[frames.join(';')] = (expected[frames.join(';')] ?? 0) + weight;
    }
    expect(await stored('mixed', lastSerial)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });

  const before = await nodesOf('mixed');
  const growth = [];
  for (let time = 0; time < 3; time++) {
    await writers[0].write('mixed', [wideBatch(10, 1 << 20)]);
    growth.push((await nodesOf('mixed')) - before);
  }
  expect(growth).toEqual([0, 10, 10]);
});

test('a full dictionary gives way to another, and both are read', async () => {
  const writer = new WindowWriter(sql, NO_QUOTAS, 1 << 20);
  const write = (frames) => writer.write('full', [batchOf([[frames, 1]], { startMs: NOON_MS })]);
  await write(['a', 'b']);
  await sql`update service_days set nodes = 4000000 where service_id = (select id from services where name = 'full')`;
  for (const frames of [['c'], ['a', 'b']])
    await new WindowWriter(sql, NO_QUOTAS, 1 << 20).write('full', [batchOf([[frames, 1]], { startMs: NOON_MS })]);
  await write(['a', 'c']);
  expect((await windowsOf('full')).windows.map(({ segment }) => segment.dictionary)).toEqual([0, 1, 1, 1]);
  expect(await stored('full')).toEqual({ 'a;b': 2, c: 1, 'a;c': 1 });
});

test('an entry holds an endpoint and a span, and only the endpoint becomes a name', async () => {
  const [endpoint, span] = ['endpoint', 'span_id'].map((name) => TAGS.find((tag) => tag.name === name));
  const spanId = randomBytes(8).toString('hex');
  const tags = [
    { tag: endpoint, values: ['GET /cart'], places: [0, 1] },
    { tag: span, values: [spanId], places: [0, 1] },
  ];
  const stacks = ['idle', 'cart'].map((name, index) => [[name], index + 1]);
  await new WindowWriter(sql, NO_QUOTAS, 1 << 20).write('tagged', [batchOf(stacks, { startMs: NOON_MS, tags })]);
  const { id, windows } = await windowsOf('tagged');
  const [[, entries]] = (await reader.entries(id, windows, { withIds: true }).next()).value;
  const names = await reader.names(id);
  expect(entries.tags.map(({ values, places }) => [values, [...places]])).toEqual([
    [[names.index.numberOf('[endpoint: GET /cart]')], [0, 1]],
    [[spanId], [0, 1]],
  ]);
  expect([names.count, await stored('tagged')]).toEqual([3, { idle: 1, cart: 2 }]);
});

test('a transaction may idle for longer while it packs a large batch', async () => {
  let lastLimit: string;
  const begin = (work) =>
    sql.begin(async (transaction) => {
      const result = await work(transaction);
      [{ lastLimit }] = await transaction`select current_setting('idle_in_transaction_session_timeout') as "lastLimit"`;
      return result;
    });
  const watched = new Proxy(sql, { get: (pool, key) => (key === 'begin' ? begin : pool[key]) });
  const limits = [];
  for (const count of [10, 200_000]) {
    await new WindowWriter(watched, NO_QUOTAS, 1 << 20).write('large', [wideBatch(count)]);
    limits.push(lastLimit);
  }
  expect(limits).toEqual(['15s', '23s']);
});

test('a sample counts once for a quota that takes its frame, its pool and its class', async () => {
  const batch = batchOf([[['[thread: io]', 'a', '[class: X]'], 70, 7]], { startMs: NOON_MS });
  await new WindowWriter(sql, { ...NO_QUOTAS, functions: 0 }, 1 << 20).write('spent', [batch]);
  const losses = await sql`select cause, samples from losses join services on id = service_id where name = 'spent'`;
  expect(losses).toEqual([{ cause: 'function_quota', samples: 7 }]);
});

test('a backlog of many days leaves senders their numbers for today', async () => {
  const writer = new WindowWriter(sql, NO_QUOTAS, 1 << 20);
  const batchAt = (daysAgo) => batchOf([[['a'], 1]], { startMs: NOON_MS - daysAgo * DAY_MS });
  const [{ numbers }] = await writer.write('late', [batchAt(0)]);
  for (const daysAgo of [5, 4, 3, 2, 1]) await writer.write('late', [batchAt(daysAgo)]);
  const [result] = await writer.write('late', [{ ...batchAt(0), numbering: numbers.numbering.id }]);
  expect(result.outcome).toBe('stored');
});
