import { afterAll, beforeAll, expect, test } from 'vitest';
import { floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { DiffAnswer } from '../../services/query/api/diff-schema.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { summarise, total } from '../../services/worker/jobs.ts';
import { connect, type Sql } from '../../store/database.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { findService } from '../../store/services.ts';
import { Postgres } from '../support/postgres.ts';
import { fleetflame, freePort } from '../support/process.ts';
import { writeServingFleet } from '../support/served.ts';
import { type Server, startServer } from '../support/server.ts';
import { SHOP, SLOWER, shopWith, USUAL, writeFleet } from './fleet.ts';

const fromMs = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;
const RANGE = { from: fromMs, to: fromMs + HOUR_MS };
let postgres: Postgres;
let server: Server;
let sql: Sql;

const selector = (service, version, type = 'cpu') => `${type}{service_name="${service}",version="${version}"}`;
const diff = (service, more = {}, type = 'cpu') =>
  server.get<DiffAnswer>('diff', {
    query: selector(service, 2, type),
    base: selector(service, 1, type),
    ...RANGE,
    ...more,
  });
const found = ({ functions }: DiffAnswer) =>
  functions.filter(({ verdict }) => verdict !== 'noise').map(({ verdict, name }) => `${verdict} ${name}`);

/** Versions 1 and 2 of a service. */
async function release(service, both, newer = {}) {
  const usual = { service, jvms: 5, fromMs, windows: 12, program: USUAL, ...both };
  await writeFleet(sql, { ...usual, labels: { version: '1' } });
  await writeFleet(sql, { ...usual, ...newer, labels: { version: '2', ...newer.labels } });
}

async function work(service, jobs = [summarise, total]) {
  const { id } = await findService(sql, service);
  for (const job of jobs) await job({ sql, samples: new SampleReader(sql, 1 << 24) }, id, Date.now());
}

beforeAll(async () => {
  postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  server = await startServer({ role: 'query', databaseUrl });
  sql = connect({ url: databaseUrl }, 4);
  await release('slower', {}, { program: SLOWER });
  await release('same', {});
});

afterAll(async () => {
  await Promise.all([server.stop(), sql.end()]);
  await postgres.stop();
});

test('a slower release is named, with its cost in cores, and an equal one is noise', async () => {
  const answer = await diff('slower');
  expect(answer).toMatchObject({
    method: 'jvms',
    per: 'second',
    base: { jvms: 5 },
    culprits: [{ name: 'shop.Tax.rate' }],
  });
  expect(found(answer)).toEqual(['more shop.Tax.rate']);
  const [{ low, high, changeRate }] = answer.functions;
  expect([low < 0.2, high > 0.2]).toEqual([true, true]);
  expect(changeRate / 1e9).toBeCloseTo(0.2, 1);
  expect(answer.total.change).toBeCloseTo(0.2, 1);
  expect(found(await diff('same'))).toEqual([]);
});

test('a canary is compared with the rest, and a range with an earlier one', async () => {
  await writeFleet(sql, {
    service: 'canary',
    name: 'pod',
    jvms: 8,
    fromMs,
    windows: 24,
    program: (window, jvm) => (jvm === 0 && window >= 12 ? SLOWER : USUAL),
  });
  const [query, base] = ['=', '!='].map((operator) => `cpu{service_name="canary",instance${operator}"pod-0"}`);
  const later = { from: fromMs + 2 * MINUTE_MS, to: fromMs + 4 * MINUTE_MS };
  const rest = await server.get<DiffAnswer>('diff', { query, base, ...later });
  expect([rest.method, found(rest)]).toEqual(['jvms', ['more shop.Tax.rate']]);
  const earlier = await server.get<DiffAnswer>('diff', { query, ...later, baseTo: later.from });
  expect([earlier.method, earlier.base.fromMs, found(earlier)]).toEqual([
    'time-blocks',
    fromMs,
    ['more shop.Tax.rate'],
  ]);
  expect(earlier.reason).toContain('blocks of time');
});

const atMs = fromMs + 3 * MINUTE_MS;
/** The same JVMs for 18 windows before a moment, and for 18 after it. */
async function around(service, before, after, fleet = {}, more = {}) {
  const program = (window, jvm) => (window < 18 ? before : after)(window, jvm);
  await writeFleet(sql, { service, name: 'pod', jvms: 1, fromMs, windows: 36, program, ...fleet });
  const query = `cpu{service_name="${service}"}`;
  return server.get<DiffAnswer>('diff', { query, at: atMs, to: atMs + 3 * MINUTE_MS, ...more });
}

test('before and after a moment, JVMs that differ from each other are each held against themselves', async () => {
  const dearer = { ...USUAL, 'shop.Main.run;shop.Rest.part1': 270 };
  const unlike = { jvms: 3, spread: 0.4 };
  const answer = await around(
    'flagged',
    () => USUAL,
    () => dearer,
    unlike,
  );
  expect(answer).toMatchObject({ isPaired: true, base: { fromMs, toMs: atMs }, query: { fromMs: atMs } });
  expect(found(answer)).toEqual(['more shop.Rest.part1']);
  expect(
    found(
      await around(
        'unflagged',
        () => USUAL,
        () => USUAL,
        unlike,
      ),
    ),
  ).toEqual([]);
  const moment = ['--at', `${atMs}`, '--to', `${atMs + 3 * MINUTE_MS}`, '--url', server.url];
  const { code, stdout } = await fleetflame(['diff', 'cpu{service_name="flagged"}', ...moment, '--fail-above', '2']);
  expect([code, stdout]).toEqual([1, expect.stringContaining('the same 3 JVMs')]);
  await expect(diff('same', { at: atMs, baseTo: atMs })).rejects.toThrow('Leave out');
});

test('code that every later window has, and no earlier one, is a finding however much it varies', async () => {
  const bursty = (window) => ({ ...USUAL, 'shop.Main.run;net.jpountz.Lz4.compress': window % 18 < 2 ? 600 : 12 });
  const answer = await around('compressed', () => USUAL, bursty);
  expect(found(answer)).toEqual(['more net.jpountz.Lz4.compress']);
  expect(answer.functions[0]).toMatchObject({ baseShare: 0, share: expect.closeTo(0.071, 1), low: 0 });
});

test("a fall in the JIT's CPU hides no rise in the rest, and both are given", async () => {
  const broker = (handlers, jit) => () => ({
    ...Object.fromEntries(Object.entries(USUAL).map(([stack, samples]) => [stack, samples * handlers])),
    ...Object.fromEntries(
      Array.from({ length: 10 }, (_, i) => [`CompileBroker::compiler_thread_loop;Phase::run${i}`, jit * 100]),
    ),
  });
  const [before, after] = [broker(0.69, 0.47), broker(0.94, 0.24)];
  const requests = { requests: 1000, baseRequests: 1000 };
  const { total, base, query, regression } = await around('broker', before, after, {}, requests);
  expect(total).toMatchObject({ verdict: 'more', change: expect.closeTo(0.36, 1) });
  expect([base.jitRate / 1e9, query.jitRate / 1e9]).toEqual([expect.closeTo(0.47, 1), expect.closeTo(0.24, 1)]);
  expect(regression.confirmed).toBeCloseTo(0.36, 1);

  // The JIT's many functions must not pass for the unchanged ones.
  const settling = await around('settling', before, broker(0.69, 0.24));
  expect(found(settling).filter((text) => !text.startsWith('less Phase::'))).toEqual([]);
  expect(settling.total.change).toBeCloseTo(0, 1);
});

test("a service's other JVMs tell a small rise in one JVM from a function that always varies", async () => {
  const program = (steady, fickle) => ({
    ...USUAL,
    'shop.Main.run;shop.Rest.part1': steady,
    'shop.Main.run;shop.Fickle.run': fickle,
  });
  await release('small', { jvms: 1, windows: 24, program: program(200, 10), spread: 0 }, { program: program(260, 30) });
  expect(found(await diff('small'))).toEqual(['more shop.Fickle.run']);
  for (const version of ['0.8', '0.9']) {
    const earlier = { service: 'small', jvms: 5, fromMs: fromMs - HOUR_MS, windows: 24, spread: 0.02 };
    await writeFleet(sql, {
      ...earlier,
      labels: { version },
      program: (_, jvm) => program(version === '0.8' ? 100 : 200, jvm % 2 ? 30 : 10),
    });
  }
  const answer = await diff('small');
  expect([answer.historyJvms, found(answer)]).toEqual([10, ['more shop.Rest.part1']]);
});

test('the note on warm-up says what was really left out', async () => {
  await release('brief', { windows: 1, runStartMs: fromMs, fromMs: fromMs + 50_000 });
  const brief = await diff('brief');
  expect([brief.base.warmUpWeight, brief.query.warmUpWeight]).toEqual([0, 0]);
  expect(brief.warnings).toEqual([expect.stringContaining('nothing is left out as warm-up')]);
  const program = (window, jvm) => (jvm < 2 && window > 0 ? undefined : USUAL);
  await release('forks', { jvms: 4, windows: 6, runStartMs: fromMs, program });
  expect((await diff('forks')).warnings).toEqual([
    ...['Base', 'Query'].map((side) => expect.stringContaining(`${side}: 2 of its 4 JVMs are left out whole`)),
    expect.stringMatching(/first 20 s are left out as warm-up: 4\d\.\d% of the base/),
  ]);
});

test('warm-up is left out, and JVMs that have nothing else are not judged', async () => {
  const program = (window) => (window < 12 ? { ...USUAL, 'jit;compile': 900 } : USUAL);
  await release('fresh', { windows: 24 }, { program, runStartMs: fromMs });
  const answer = await diff('fresh');
  expect([found(answer), answer.query.warmUpWeight > answer.query.total]).toEqual([[], true]);
  expect(answer.query.rate / 1e9).toBeCloseTo(1, 1);
  expect(found(await diff('fresh', { warmUp: '0s' }))).toEqual(['more compile']);
  expect(await diff('fresh', { to: fromMs + MINUTE_MS })).toMatchObject({
    method: 'none',
    reason: expect.stringContaining('first 120 s'),
  });
});

test('across sampling modes, and for two files, differences are shown but not judged', async () => {
  await release('modes', {}, { program: SLOWER, labels: { sampling_mode: 'safepoint' } });
  for (const [version, count] of [
    [1, 100],
    [2, 300],
  ]) {
    await server.import(`main;a 500\nmain;b 400\nmain;shop.Tax.rate ${count}`, {
      service: 'files',
      label: `version=${version}`,
      at: fromMs,
    });
  }
  for (const [service, reason, per] of [
    ['modes', 'Sampling modes differ', 'second'],
    ['files', 'too little', 'profile'],
  ]) {
    const answer = await diff(service);
    expect(answer).toMatchObject({ method: 'none', per, reason: expect.stringContaining(reason), culprits: [] });
    expect(new Set(answer.functions.map(({ verdict }) => verdict))).toEqual(new Set(['unknown']));
    expect(answer.functions[0]).toMatchObject({ name: 'shop.Tax.rate', change: expect.closeTo(0.2, 1) });
  }
});

test('allocation is in bytes over the time that its JVMs ran, though idle windows are not sent', async () => {
  await release('bytes', {});
  const sometimes = (program) => (window) => (window % 2 === 0 ? program : undefined);
  await release('bytes', { type: 'alloc', program: sometimes(USUAL) }, { program: sometimes(SLOWER) });
  const answer = await diff('bytes', {}, 'alloc');
  expect([answer.unit, found(answer)]).toEqual(['bytes', ['more shop.Tax.rate']]);
  expect(answer.base.rate).toBeCloseTo(answer.base.total / (5 * 120), 0);
});

test('JVMs that never waited for a lock count as zero', async () => {
  await release('waits', {});
  await release('waits', { type: 'lock', program: (_, jvm) => (jvm === 0 ? USUAL : undefined) }, { program: USUAL });
  const { base, query, total, warnings } = await diff('waits', {}, 'lock');
  expect([base.jvms, base.observedJvms, query.jvms]).toEqual([5, 1, 5]);
  expect(base.rate).toBeCloseTo(base.total / (5 * 120), 0);
  expect(total.change).toBeCloseTo(4, 0);
  expect(warnings).toEqual([expect.stringMatching(/^Base: 4 JVMs recorded no lock/)]);
});

test('a large side has exact figures, though its totals lack light functions and the newest windows', async () => {
  const cold = (window) => (window < 12 ? { ...SLOWER, 'jit;compile': 900 } : SLOWER);
  await release('large', { jvms: 70, windows: 72 }, { program: cold, runStartMs: fromMs - 10_000 });
  await work('large');
  const lateMs = fromMs + 12 * MINUTE_MS;
  const late = { ...USUAL, 'shop.Main.run;shop.Late.arrival': 3000 };
  await writeFleet(sql, {
    service: 'large',
    labels: { version: '1' },
    jvms: 70,
    fromMs: lateMs,
    windows: 2,
    program: late,
  });
  const answer = await diff('large', { warmUp: '130s', limit: 100 });
  expect(answer).toMatchObject({
    base: { jvms: 70, observedJvms: 64, isEstimate: false },
    query: { isEstimate: false },
  });
  expect(found(answer)).toEqual(['more shop.Tax.rate', 'unknown shop.Late.arrival']);

  const warm = {
    base: { query: selector('large', 1), ...RANGE },
    query: { query: selector('large', 2), ...RANGE, from: fromMs + 2 * MINUTE_MS },
  };
  for (const [side, share] of [
    ['base', 'baseShare'],
    ['query', 'share'],
  ]) {
    const exact = await server.get<FunctionsAnswer>('functions', warm[side]);
    expect(answer[side].total).toBe(exact.total);
    for (const row of answer.functions) {
      expect(row[share]).toBeCloseTo(
        (exact.functions.find(({ name }) => name === row.name)?.self ?? 0) / exact.total,
        12,
      );
    }
  }
  const rest = await diff('large', { base: 'cpu{service_name="large",version="1",instance!="1-0"}' });
  expect([rest.base.isEstimate, rest.warnings.join()]).toEqual([true, expect.stringContaining('estimated from')]);
});

test('a question that makes no sense is refused with its cause', async () => {
  await expect(server.get('diff', { query: 'cpu' })).rejects.toThrow('Give a base');
  await expect(diff('same', { base: 'alloc' })).rejects.toThrow('Use one type');
  await expect(diff('same', { requests: 5 })).rejects.toThrow('both sides');
  await expect(diff('same', { baseFrom: 'soon' })).rejects.toThrow('"baseFrom"');
});

test('timelines mark releases', async () => {
  await release('marked', { jvms: 1, windows: 1 }, { fromMs: fromMs + 5 * MINUTE_MS });
  const { releases } = await server.get('timeline', { query: 'cpu{service_name="marked"}', ...RANGE });
  expect(releases).toEqual([{ service: 'marked', env: '', version: '2', previous: '1', atMs: fromMs + 5 * MINUTE_MS }]);
});

test('fleetflame diff ends with 0 for a pass, 1 for a regression, 2 for any error and 3 if it cannot tell', async () => {
  const run = (service, ...flags) =>
    fleetflame([
      'diff',
      selector(service, 2),
      '--base',
      selector(service, 1),
      '--url',
      server.url,
      '--from',
      `${fromMs}`,
      ...flags,
    ]);
  await release(
    'busier',
    {},
    { program: Object.fromEntries(Object.entries(USUAL).map(([stack, n]) => [stack, 2 * n])) },
  );
  const runs = await Promise.all([
    run('slower', '--fail-above', '10'),
    run('slower', '--fail-above', '30%', '--json'),
    run('same', '--fail-above', '5'),
    run('same', '--fail-above', '5', '--base', selector('same', 9)),
    run('absent', '--fail-above', '5'),
    run('same', '--fail-above', 'lots'),
    run('same', '--unheard-of'),
    run('same', '--url', `http://127.0.0.1:${await freePort()}`),
    run('same', '--to', 'soon'),
    run('busier', '--fail-above', '5'),
  ]);
  expect(runs.map(({ code }) => code)).toEqual([1, 0, 0, 3, 2, 2, 2, 2, 2, 0]);
  expect(runs[9].stdout).toMatch(/Passed.*taken for traffic/);
  expect(runs[0].stdout).toMatch(/more .* \+0\.\d+ cores {2}shop\.Tax\.rate[\s\S]*Failed/);
  expect(JSON.parse(runs[1].stdout)).toMatchObject({ gate: 'pass', method: 'jvms' });
});

/** Versions 1 and 2 of a service that counts its requests. */
async function servingRelease(service, load, both = {}) {
  const usual = { service, jvms: 4, fromMs, windows: 8, ...both };
  await writeServingFleet(sql, { ...usual, labels: { version: '1' }, load: SHOP });
  await writeServingFleet(sql, { ...usual, labels: { version: '2' }, load });
}

test('with counted requests, a change in traffic or its mix is no regression', async () => {
  await servingRelease('mixed', { ...shopWith({ cart: 0.4, search: 5 }), 'GET /new': [30, { 'shop.New.get': 4 }] });
  const answer = await diff('mixed');
  expect(found(answer)).toEqual(['unknown shop.New.get']);
  expect(answer).toMatchObject({ culprits: [], total: { verdict: 'noise' }, regression: { confirmed: 0 } });
  expect(answer.endpoints.map(({ name, verdict }) => `${verdict} ${name}`).sort()).toEqual([
    'noise GET /cart',
    'noise GET /search',
    'unknown GET /new',
  ]);
  expect(answer.warnings).toEqual([
    expect.stringMatching(/^Query: .* is in endpoints that a side served under 5 times/),
  ]);
  expect(found(await diff('mixed', { by: 'endpoint' }))).toEqual(['unknown GET /new']);

  const given = await diff('mixed', { requests: 1000, baseRequests: 1000 });
  expect([given.endpoints, found(given)]).toEqual([undefined, expect.arrayContaining(['more shop.Index.scan'])]);
});

test('a rise in one endpoint is found while its traffic falls, and is named', async () => {
  await servingRelease('dearer', shopWith({ cart: 0.3, search: 2, json: 3 }));
  const answer = await diff('dearer');
  expect(found(answer)).toEqual(['more shop.Json.write']);
  expect(answer.culprits).toMatchObject([{ name: 'shop.Json.write', endpoint: 'GET /cart' }]);
  // 200 more samples in a window, on 690.
  expect(answer.culprits[0].change).toBeCloseTo(0.29, 1);
  expect(answer.endpoints).toMatchObject([
    { name: 'GET /cart', verdict: 'more', growth: expect.closeTo(0.5, 1), culprit: 'shop.Json.write' },
    { name: 'GET /search', verdict: 'noise' },
  ]);

  const [base, query] = [1, 2].map((version) => selector('dearer', version).replace('}', ',endpoint="GET /search"}'));
  const other = await diff('dearer', { base, query });
  expect([found(other), other.endpoints.length]).toEqual([[], 1]);
  expect(other.base.total / answer.base.total).toBeCloseTo(0.29, 1);
  const focused = await diff('dearer', { focus: 'shop.Json.write' });
  expect(focused.endpoints[0]).toMatchObject({ name: 'GET /cart', growth: expect.closeTo(2, 0) });

  const range = ['--url', server.url, '--from', `${RANGE.from}`, '--to', `${RANGE.to}`];
  const { stdout, code } = await fleetflame([
    'diff',
    selector('dearer', 2),
    '--base',
    selector('dearer', 1),
    '--fail-above',
    '10',
    ...range,
  ]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/more .* GET \/cart\n.*shop\.Json\.write, in GET \/cart/s)]);
  const listed = await fleetflame(['endpoints', selector('dearer', 1), ...range]);
  expect(listed.stdout).toMatch(/REQUESTS .* ENDPOINT\n +6,\d{3} +1\.\d+ +0 +5\.\d\d ms .* GET \/cart\n/);
});

test('work outside requests is a finding only beyond what traffic explains', async () => {
  await servingRelease('timer', shopWith({ cart: 0.5, search: 0.5, timer: 3 }));
  const answer = await diff('timer');
  expect(found(answer)).toEqual(['more shop.Cache.refresh']);
  expect(answer.functions[0].endpoint).toBeUndefined();
});

test('a side too large to read whole is compared by the requests of the moments that were read', async () => {
  const load = { 'GET /a': [8, { 'shop.A.get': 1 }], 'GET /b': [2, { 'shop.B.get': 2 }] };
  const fleet = { service: 'large-served', jvms: 12, fromMs, windows: 350 };
  await writeServingFleet(sql, { ...fleet, labels: { version: '1' }, load });
  await writeServingFleet(sql, {
    ...fleet,
    windows: 60,
    labels: { version: '2' },
    load: { ...load, 'GET /b': [8, { 'shop.B.get': 3 }] },
  });
  const answer = await diff('large-served');
  expect([found(answer), answer.base.isEstimate]).toEqual([['more shop.B.get'], true]);
  const [{ name, low, high }] = answer.endpoints;
  expect([name, low < 0.5, high > 0.5]).toEqual(['GET /b', true, true]);
  expect(answer.endpoints[0].baseRequests / (12 * 350 * 2)).toBeCloseTo(1, 1);
});
