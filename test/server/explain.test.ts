import { afterAll, beforeAll, expect, test } from 'vitest';
import { floorTo, formatTime, MINUTE_MS, WINDOW_MS } from '../../profile/time.ts';
import type { ExplainAnswer } from '../../services/query/api/explain-schema.ts';
import { connect, type Sql } from '../../store/database.ts';
import { BORROW, type Conduct, type Pods, PRICE, shop, writePods } from '../support/incident.ts';
import { fleetflame } from '../support/process.ts';
import { taggedBatch, writeBatches } from '../support/served.ts';
import { type Server, startOnPostgres } from '../support/server.ts';

/** Each service has this many windows in its base, and as many in its range. */
const WINDOWS = 12;
const from = floorTo(Date.now() - 30 * MINUTE_MS, MINUTE_MS);
const to = from + WINDOWS * WINDOW_MS;
let server: Server;
let sql: Sql;

beforeAll(async () => {
  server = await startOnPostgres();
  sql = connect({ url: server.options.databaseUrl }, 1);
});
afterAll(() => Promise.all([sql.end(), server.stop()]));

const ask = (service: string, more = {}, matcher = '') =>
  server.get<ExplainAnswer>('explain', { query: `cpu{service_name="${service}"${matcher}}`, from, to, ...more });

/** Two pods behave as usual in the base, and as `during` says in the range. */
async function incident(service: string, during: Conduct, more: Partial<Pods> = {}) {
  const conduct = (_, window) => (window < WINDOWS ? shop() : during);
  await writePods(sql, { service, pods: 2, fromMs: 2 * from - to, windows: 2 * WINDOWS, conduct, ...more });
  return ask(service);
}

const namesOf = ({ causes }: ExplainAnswer) => causes.map((cause) => [cause.kind, cause.function]);

test('a wait is placed in its endpoint, function, pods and time, and its link leads to the evidence', async () => {
  const conduct = (pod, window) => shop(pod < 3 && window >= WINDOWS + 4 ? [[BORROW, 'lock', 310]] : []);
  const answer = await incident('pool', shop(), { pods: 12, conduct });
  const since = from + 4 * WINDOW_MS;
  expect(answer).toMatchObject({ verdict: 'explained', base: { fromMs: 2 * from - to, toMs: from } });
  expect(answer.causes).toMatchObject([{ kind: 'wait', function: 'shop.Stock.load', sinceMs: since }]);
  const [{ sentence, nanos, link }] = answer.causes;
  expect(sentence.replace(/3[01]\d ms/, '310 ms')).toBe(
    `GET /cart waits 310 ms more for each request in Stock.load (calling HikariPool.getConnection), on 3 of 12 pods (pool-0, pool-1, pool-2), since ${formatTime(since)}.`,
  );
  // A quarter of the pods, for two thirds of the time, in two thirds of the requests.
  expect(nanos / 1e6 / (310 / 9)).toBeCloseTo(1, 1);
  expect(answer.change.unexplainedNanos).toBeLessThan(nanos / 20);

  const page = Object.fromEntries(new URL(link, server.url).searchParams);
  expect(page).toMatchObject({ name: 'shop.Stock.load', split: 'pod' });
  const drawn = { query: page.q, from: page.from, to: page.to, function: page.name, splitBy: page.split };
  const { total } = await server.get('timeline', drawn);
  // 100 requests in each of 8 windows of 3 pods.
  expect(total / (2400 * 310e6)).toBeCloseTo(1, 1);

  expect(await ask('pool', {}, ',endpoint="GET /search"')).toMatchObject({ verdict: 'unchanged', causes: [] });
  expect((await ask('pool', {}, ',pod="pool-7"')).causes).toEqual([]);
  expect((await ask('pool', {}, ',endpoint="GET /none"')).verdict).toBe('unknown');
  const againstOthers = await ask('pool', { base: 'cpu{service_name="pool",pod="pool-7"}' }, ',pod="pool-1"');
  expect(namesOf(againstOthers)).toEqual([['wait', 'shop.Stock.load']]);
});

test('nothing is blamed when nothing changed, or when it got faster', async () => {
  const answer = await incident('calm', shop());
  expect(answer).toMatchObject({ verdict: 'unchanged', causes: [] });
  expect(answer.summary).toMatch(/^Nothing changed beyond noise/);
  const conduct = (_, window) => shop(window < WINDOWS ? [[PRICE, 'running', 50]] : []);
  expect((await incident('faster', shop(), { conduct })).summary).toMatch(/^Nothing got worse/);
});

test.each([
  ['counted', undefined],
  ['not counted', ['cpu', 'wall']],
])('more traffic is called traffic, and dearer code is not, where requests are %s', async (name, types) => {
  expect(namesOf(await incident(`traffic ${name}`, shop([], 3), { types }))).toEqual([['traffic', undefined]]);
  const dearer = await incident(`dearer ${name}`, shop([[PRICE, 'running', 20]]), { types });
  expect(namesOf(dearer)).toEqual([['cpu', 'shop.Pricing.total']]);
});

test('causes come largest first, and what no sample holds is unexplained', async () => {
  const both = await incident(
    'both',
    shop([
      [PRICE, 'running', 20],
      ['shop.Http.serve;shop.Tax.ask', 'io', 90],
    ]),
  );
  expect(namesOf(both)).toEqual([
    ['wait', 'shop.Tax.ask'],
    ['cpu', 'shop.Pricing.total'],
  ]);

  const hidden = await incident(
    'hidden',
    shop([
      [PRICE, 'running', 30],
      [PRICE, 'runnable', 30],
    ]),
  );
  expect(namesOf(hidden)).toEqual([['cpu', 'shop.Pricing.total']]);
  expect(hidden.summary).toMatch(/Of that rise, \d+ ms \((4[5-9]|5[0-5])%\) is unexplained/);
});

test('a queue belongs to the step that feeds it, but only in the same pods', async () => {
  const query = ['shop.Http.serve;shop.Orders.find', 'io', 60];
  const queue = [BORROW, 'lock', 200];
  const drained = await incident('drained', shop([query, queue]));
  expect(drained.causes).toMatchObject([{ function: 'shop.Orders.find', effects: [{ kind: 'wait' }] }]);

  const conduct = (pod, window) => shop(window < WINDOWS ? [] : pod === 0 ? [query, queue] : [query]);
  const apart = await incident('apart', shop(), { pods: 4, conduct });
  expect(apart.causes.map(({ jvms }) => jvms.count).sort()).toEqual([1, 4]);
});

test('one slow pod is not hidden by a large fleet', async () => {
  const conduct = (pod, window) => shop(pod === 7 && window >= WINDOWS ? [[BORROW, 'io', 25]] : []);
  const { causes } = await incident('large', shop(), { pods: 60, conduct });
  expect(causes).toMatchObject([{ function: 'shop.Stock.load', jvms: { count: 1, of: 60, names: ['large-7'] } }]);
});

test('a lock and the slow step of its holder are one cause', async () => {
  const lock = 'shop.Http.serve;shop.Ledger.append';
  const holder = `${lock};shop.Ledger.audit`;
  const { causes } = await incident('held', {
    ...shop([
      [holder, 'io', 80],
      [lock, 'lock', 60],
    ]),
    holder,
  });
  expect(causes).toMatchObject([{ kind: 'lock', function: 'shop.Ledger.append', holder: 'shop.Ledger.audit' }]);
});

test('pauses and throttling are causes with no function', async () => {
  const paused = await incident('paused', { ...shop([[PRICE, 'runnable', 10]]), signals: { gc_pause: 3e9 } });
  expect(namesOf(paused)).toEqual([['gc', undefined]]);
  expect(paused.causes[0].sentence).toMatch(/^GC pauses stop the JVM for 30% of the time, up from 0.2%/);
  const starved = await incident('starved', { ...shop([[PRICE, 'runnable', 40]]), signals: { run_queue: 4e9 } });
  expect(namesOf(starved)).toEqual([['starved', undefined]]);
});

test('without wall, a wait has its size and a warning, but no function', async () => {
  const answer = await incident('blind', shop([[BORROW, 'io', 100]]), { types: ['cpu', 'requests'] });
  expect(namesOf(answer)).toEqual([['wait', undefined]]);
  expect(answer.warnings.join()).toContain('The type wall was off');
});

test('it says what it cannot answer', async () => {
  expect(await ask('calm', { from: to + MINUTE_MS, to: to + 2 * MINUTE_MS })).toMatchObject({ verdict: 'unknown' });
  const young = await ask('calm', { from: 2 * from - to });
  expect(young.warnings).toContain('Nothing ran before the range, so its first third is the base.');
  await expect(server.get('explain', { query: 'cpu', from, to })).rejects.toThrow('is of one service');
  await expect(ask('calm', { at: to })).rejects.toThrow('must be before "to"');
  await expect(ask('calm', { baseFrom: from })).rejects.toThrow('The base is empty');
});

test('it warns of a base that is not what it seems', async () => {
  await incident('thrower', shop());
  const warningsOf = async (more: object, matcher = '') => (await ask('thrower', more, matcher)).warnings.join();
  expect(await warningsOf({})).toBe('');
  expect(await warningsOf({ baseFrom: 2 * from - to, baseTo: to })).toContain('share some profiles');
  expect(await warningsOf({ base: 'cpu{service_name="thrower"}' }, ',pod="thrower-1"')).toContain(
    'share some profiles',
  );
  const base = 'cpu{service_name="thrower",endpoint="GET /search"}';
  expect(await warningsOf({ base, baseTo: from }, ',endpoint="GET /cart"')).toMatch(/^The base's endpoint/);

  const labels = { sampling_mode: 'async', pod: 'thrower-0', instance: 'jvm-0' };
  const thrown = [{ endpoint: 'GET /cart', stack: PRICE, count: 100, weight: 1000 }];
  const windows = Array.from({ length: WINDOWS }, (_, window) =>
    taggedBatch(thrown, { type: 'exceptions', labels, startMs: from + window * WINDOW_MS }),
  );
  await writeBatches(sql, 'thrower', windows);
  expect(await ask('thrower')).toMatchObject({
    causes: [{ kind: 'exceptions' }],
    warnings: [expect.stringMatching(/^The base has no exceptions at all/)],
  });
});

test('files that do not say how long they took give no figure', async () => {
  for (let window = -4; window < 4; window++)
    await server.import('main 100\n', { service: 'files', at: from + window * WINDOW_MS });
  const answer = await ask('files');
  expect([answer.verdict, answer.change]).toEqual(['unknown', undefined]);
  expect(answer.warnings.join()).toContain('do not say how long they took');
});

test('the command explains a moment, and ends with a link', async () => {
  const command = ['explain', '{service_name="both"}', '--at', `${from}`, '--to', `${to}`, '--url', server.url];
  const { stdout } = await fleetflame(command);
  expect(stdout).toMatch(/\n1\. \[wait\] GET \/cart waits .* in Tax\.ask.*\n +Evidence: http.*\n\n2\. \[cpu\]/);
  const answer = JSON.parse((await fleetflame([...command, '--json'])).stdout);
  expect(answer.causes).toEqual((await ask('both')).causes);
  expect(stdout.trim().split('\n').at(-1)).toBe(answer.link);
  expect(new URL(answer.link).pathname).toBe('/explain');
});
