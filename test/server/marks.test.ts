import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { connect, type Sql } from '../../store/database.ts';
import { deleteExpired } from '../../store/retention.ts';
import { findService } from '../../store/services.ts';
import { WindowWriter } from '../../store/write/window-writer.ts';
import { batchOf } from '../support/batch.ts';
import { fleetflame } from '../support/process.ts';
import { type Server, startOnPostgres } from '../support/server.ts';

const baseMs = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;
const minute = (count: number) => baseMs + count * MINUTE_MS;
let server: Server;
let sql: Sql;

const windowOf = (labels, startMs, type = 'cpu') =>
  batchOf([[['work'], 1e7]], { type, labels, startMs, runStartMs: startMs });
const exitOf = (labels, cause, startMs) => ({
  ...batchOf([], { type: 'exits', labels, startMs, durationMs: 1 }),
  receipts: [],
  loss: { runId: randomBytes(16), sequence: 0, cause, samples: 0, isAlone: true },
});
const marksOf = async (selector, more = {}) => {
  const query = `lock{service_name="shop"${selector}}`;
  return (await server.get('marks', { query, from: minute(0), to: minute(60), ...more })).marks;
};
const post = async (body, service = 'shop') => {
  const init = { method: 'POST', body: JSON.stringify(body), headers: { 'content-type': 'application/json' } };
  const response = await server.fetch(`services/${service}/notes`, init);
  return `${response.status} ${(await response.json()).detail ?? ''}`;
};

beforeAll(async () => {
  server = await startOnPostgres();
  sql = connect({ url: server.options.databaseUrl }, 2);
  const jvms = Array.from({ length: 1000 }, (_, jvm) => jvm);
  const labelsOf = (version, jvm) => ({ env: 'prod', version, instance: `v${version}-${jvm}` });
  const old = labelsOf('1', 'old');
  await new WindowWriter(sql, { series: 1e6, stacks: 1e6, functions: 1e6 }, 1 << 20).write('shop', [
    windowOf(old, minute(-5)),
    windowOf(old, minute(9), 'live'),
    exitOf(old, 'out_of_memory', minute(10)),
    exitOf(labelsOf('1', 'other'), 'stopped', minute(10)),
    ...jvms.map((jvm) => windowOf(labelsOf('2', jvm), minute(30) + 60 * jvm)),
  ]);
});
afterAll(() => Promise.all([sql.end(), server.stop()]));

test('a thousand starts make a few marks, and an exit leads to the last live profile if there is one', async () => {
  const marks = await marksOf('', { points: 120 });
  expect(marks.map(({ kind, cause, count, events }) => [cause ?? kind, count, events.length]).sort()).toEqual([
    ['out_of_memory', 1, 1],
    ['release', 1, 1],
    ['start', 500, 10],
    ['start', 500, 10],
    ['stopped', 1, 1],
  ]);
  const eventOf = (wanted) => marks.find(({ kind, cause }) => (cause ?? kind) === wanted).events[0];
  expect(eventOf('release').sentence).toBe('Version 2 followed 1 in prod.');
  expect(eventOf('stopped').link).toMatch(/^\/explore\?q=cpu/);
  const { pathname, searchParams } = new URL(eventOf('out_of_memory').link, server.url);
  const { q: query, from, to } = Object.fromEntries(searchParams);
  expect([pathname, (await server.get('functions', { query, from, to })).samples]).toEqual(['/memory', 1]);
  expect((await server.get('functions', { query: 'cpu', from, to })).warnings.join()).not.toMatch(/lost/);
});

test("a selector's labels narrow the marks, and its tags do not", async () => {
  const kinds = async (selector) =>
    (await marksOf(selector, { points: 1 })).map(({ kind, count }) => `${count} ${kind}`);
  expect(await kinds(',instance=~"v2-1.",endpoint="GET /"')).toEqual(['1 release', '10 start']);
  expect(await kinds(',env="test"')).toEqual([]);
});

test('a note is written, listed and deleted by command, and expires with its history', async () => {
  const run = async (...args) => (await fleetflame([...args, '--url', server.url])).stdout;
  const saved = await run('note', 'shop', 'Cache\non', '--at', `${minute(20)}`, '--label', 'env=prod');
  const [id] = /\d+/.exec(saved);
  expect(await run('marks', '--from', `${minute(0)}`, '--kind', 'note')).toMatch(`shop     note ${id}  Cache on`);
  expect(await marksOf(',env="prod",pod="any"', { kind: 'note' })).toMatchObject([{ atMs: minute(20) }]);
  expect(await marksOf(',env="test"', { kind: 'note' })).toEqual([]);
  await run('note', 'shop', '--delete', id);
  expect(await marksOf('', { kind: 'note' })).toEqual([]);

  await post({ text: 'old', at: 'now-3d' });
  await post({ text: 'new' });
  await deleteExpired(sql, { ...(await findService(sql, 'shop')), daysFromMs: Date.now() - DAY_MS });
  expect(await sql`select text from notes`).toEqual([{ text: 'new' }]);
});

test('a note that cannot be kept is refused with the cause', async () => {
  const { id } = await findService(sql, 'shop');
  await sql`
    insert into notes (service_id, at_ms, text, labels, author)
    select ${id}, ${minute(0) - 2 * DAY_MS}, 'many', '{}', '' from generate_series(1, 1000)`;
  for (const [body, refusal] of [
    [{ text: ' ' }, /^400 A note needs 1 to 500/],
    [{ text: 'x'.repeat(501) }, /^400 A note needs/],
    [{ text: '\u001b[2J' }, /^400 A note needs/],
    [{ text: 'x', at: 'now+2d' }, /^400 A note cannot be at/],
    [{ text: 'x', at: '0' }, /^400 A note cannot be at 1970/],
    [{ text: 'x', labels: { 'a b': 'c' } }, /^400 The label name/],
    [{ text: 'x', time: 'now' }, /^400 .*time/],
    [{ text: 'x', at: `${minute(0) - 2 * DAY_MS}` }, /^413 The service has 1000 notes/],
  ]) {
    expect(await post(body)).toMatch(refusal);
  }
  expect(await post({ text: 'x' }, 'shpo')).toMatch(/^404 There is no service/);
});
