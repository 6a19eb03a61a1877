import { once } from 'node:events';
import { copyFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { sendJson } from '../../cli/api-client.ts';
import { DAY_MS, floorTo, MINUTE_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { diff } from '../../services/query/views/diff-view.ts';
import { expire } from '../../services/worker/expire.ts';
import { newlyDeadlockedServiceIds } from '../../services/worker/findings/deadlocks.ts';
import { find } from '../../services/worker/findings/find.ts';
import { Notifier } from '../../services/worker/notifications/notifier.ts';
import { endFinding, insertFinding, listFindings, muteFindings } from '../../store/compare/stored-findings.ts';
import { connect } from '../../store/database.ts';
import { migrate, migrationNames } from '../../store/migrate.ts';
import { saveChannel } from '../../store/notification-queue.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { deleteService } from '../../store/retention.ts';
import { findService, listServices } from '../../store/services.ts';
import { Store } from '../server/store.ts';
import { Postgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/process.ts';
import { startReceivers } from '../support/receivers.ts';
import { writeServingFleet } from '../support/served.ts';
import { startServer } from '../support/server.ts';
import { SHOP, SLOWER, shopWith, USUAL, writeFleet } from './fleet.ts';
import { during, ONSET, rollOut, runScenario, START_MS } from './shifting-service.ts';

const fromMs = floorTo(Date.now(), 10 * MINUTE_MS) - 20 * MINUTE_MS;
const nowMs = fromMs + 20 * MINUTE_MS;
let postgres: Postgres;

beforeAll(async () => {
  postgres = await Postgres.start();
});
afterAll(() => postgres.stop());

async function newStore() {
  const store = await Store.create(postgres);
  onTestFinished(() => store.sql.end());
  const { sql } = store;
  const look = async (atMs: number) => {
    for (const { id } of await listServices(sql)) {
      const job = () =>
        find({ sql, samples: new SampleReader(sql, 1 << 24) }, { serviceId: id, intervalMs: 30_000 }, atMs);
      await Promise.all([job(), job()]);
    }
  };
  const findings = async () => (await listFindings(sql, { fromMs: 0, toMs: 2 ** 50, limit: 100 })).findings;
  return { store, sql, look, findings };
}

function writeVersion(sql, service, env, version, program, more = {}) {
  const startMs = fromMs + (version - 1) * 5 * MINUTE_MS;
  return writeFleet(sql, {
    service,
    name: env + version,
    labels: { env, version: `${version}` },
    jvms: 4,
    fromMs: startMs,
    windows: 6,
    program,
    ...more,
  });
}

test('a release that costs more than its predecessor in the same environment is reported once', async () => {
  const { store, sql, look, findings } = await newStore();
  for (const [env, version, program] of [
    ['prod', 1, USUAL],
    ['prod', 2, SLOWER],
    ['test', 1, SLOWER],
    ['test', 2, SLOWER],
    ['test', 3, USUAL],
  ]) {
    await writeVersion(sql, 'shop', env, version, program);
  }
  await look(nowMs);
  await writeVersion(sql, 'shop', 'prod', 2, SLOWER);
  await look(nowMs + 5 * MINUTE_MS);
  const [finding, ...others] = await findings();
  expect(others).toEqual([]);
  expect(finding.sentence).toMatch(
    /^shop 2 in prod costs more than 1: shop\.Tax\.rate costs about 0\.(19|2)\d* cores more for each JVM/,
  );
  expect((await diff(store.reader(), { ...finding.comparison, limit: 1 })).culprits).toMatchObject([
    { name: finding.culprit },
  ]);
});

test('a release that costs more in several types is one finding, which ends when it is rolled back', async () => {
  const { sql, look, findings } = await newStore();
  for (const type of ['alloc', 'cpu']) {
    await writeVersion(sql, 'shop', 'prod', 1, USUAL, { type });
    await writeVersion(sql, 'shop', 'prod', 2, SLOWER, { type });
    await look(fromMs + (type === 'cpu' ? 8 : 7) * MINUTE_MS);
  }
  const [finding, ...others] = await findings();
  expect([others, finding.endedMs]).toEqual([[], undefined]);
  expect(finding).toMatchObject({ type: 'cpu', effects: [{ name: 'cpu' }, { name: 'alloc' }] });
  await writeVersion(sql, 'shop', 'prod', 1, USUAL, { fromMs: nowMs - MINUTE_MS });
  await look(nowMs);
  expect(await findings()).toMatchObject([{ id: finding.id, endedMs: nowMs }]);
});

test('a release ends when its cost goes away, and not when its traffic does or the cost moves', async () => {
  const { sql, look, findings } = await newStore();
  const atMs = (minute: number) => fromMs + (minute - 60) * MINUTE_MS;
  const quiet = Object.fromEntries(Object.entries(SLOWER).map(([stack, samples]) => [stack, samples / 20]));
  const later = { mended: USUAL, lasting: SLOWER, quiet, moved: { ...USUAL, 'shop.Main.run;shop.Tax.other': 200 } };
  for (const service of Object.keys(later)) {
    await writeVersion(sql, service, 'prod', 1, USUAL, { fromMs: atMs(0) });
    await writeVersion(sql, service, 'prod', 2, SLOWER, { fromMs: atMs(5) });
  }
  await look(atMs(7));
  for (const [service, program] of Object.entries(later))
    await writeVersion(sql, service, 'prod', 2, program, { fromMs: atMs(30) });
  await look(atMs(32));
  const ends = Object.fromEntries((await findings()).map(({ service, endedMs }) => [service, endedMs ?? 'open']));
  expect(ends).toEqual({ mended: atMs(32), lasting: 'open', quiet: 'open', moved: 'open' });
});

test("the JIT's work is a finding only in JVMs that started long ago", async () => {
  const { sql, look, findings } = await newStore();
  const compiling = { ...USUAL, 'CompileBroker::compiler_thread_loop;PhaseChaitin::Split': 300 };
  for (const [service, runStartMs] of Object.entries({ young: fromMs, old: 1 })) {
    await writeVersion(sql, service, 'prod', 1, USUAL);
    await writeVersion(sql, service, 'prod', 2, compiling, { runStartMs });
  }
  await look(nowMs);
  expect(await findings()).toMatchObject([{ service: 'old' }]);
});

test('all that rises with a flag is one shift, which ends with it', async () => {
  const { store, sql } = await newStore();
  const [shift, ...others] = await runScenario(sql, 'shop', 1, ONSET + 40, during({ tax: 8 }, 25));
  expect(others).toEqual([]);
  expect(shift).toMatchObject({
    kind: 'shift',
    type: 'cpu',
    culprit: 'shop.Tax.rate',
    sinceMs: START_MS + ONSET * MINUTE_MS,
  });
  expect(shift.effects.map(({ name }) => name)).toEqual(['cpu', 'wall', 'alloc', 'gc_pause']);
  expect(shift.endedMs).toBeGreaterThan(START_MS + (ONSET + 25) * MINUTE_MS);
  expect((await diff(store.reader(), { ...shift.comparison, limit: 1 })).culprits).toMatchObject([
    { name: shift.culprit },
  ]);
});

test.each([
  ['more traffic', during({ traffic: 2.5 }), []],
  ['a warm-up', rollOut({}), []],
  ['a spike', during({ tax: 8, errors: 500, throttled: 50 }, 8), []],
  [
    'a storm of exceptions',
    during({ errors: 500 }),
    [{ kind: 'shift', type: 'exceptions', culprit: 'shop.Price.parse' }],
  ],
  ['a release that needs more heap', during({ version: '2', heap: 3 }), [{ kind: 'release', signal: 'heap_after_gc' }]],
])('what is found of %s', async (_, scenario, expected) => {
  const { sql } = await newStore();
  expect(await runScenario(sql, 'shop', 2, ONSET + 35, scenario)).toMatchObject(expected);
});

test('a release that is throttled for a while ends, and does not hide its next rise', async () => {
  const { sql } = await newStore();
  const found = await runScenario(sql, 'shop', 2, ONSET + 50, (minute) => ({
    ...during({ version: '2' })(minute),
    ...during({ throttled: 50 }, 15)(minute),
    errors: minute < ONSET + 30 ? 1 : 500,
  }));
  const states = found.map(
    ({ kind, type, signal, endedMs }) => `${kind} ${signal ?? type} ${endedMs ? 'ended' : 'open'}`,
  );
  expect(states).toEqual(['release exceptions open', 'release throttled ended']);
});

test('in wall, a pool that idles more is no finding, and does not hide one', async () => {
  const { sql, look, findings } = await newStore();
  const resting = 'shop.Pool.getTask';
  const wall = { type: 'wall', idle: [resting] };
  for (const [service, program] of Object.entries({ larger: USUAL, slower: SLOWER })) {
    await writeVersion(sql, service, 'prod', 1, { ...USUAL, [resting]: 50_000 }, wall);
    await writeVersion(sql, service, 'prod', 2, { ...program, [resting]: 100_000 }, wall);
  }
  await look(nowMs);
  expect(await findings()).toMatchObject([{ service: 'slower', culprit: 'shop.Tax.rate' }]);
});

test('with counted requests, a release with another mix is not reported, and one with a dearer endpoint names it', async () => {
  const { store, sql, look, findings } = await newStore();
  for (const [service, json] of [
    ['mixed', 1],
    ['dearer', 3],
  ]) {
    const fleet = { service, jvms: 4, windows: 6 };
    await writeServingFleet(sql, { ...fleet, labels: { version: '1' }, fromMs, load: SHOP });
    const load = shopWith({ cart: 0.5, search: 4, json });
    await writeServingFleet(sql, { ...fleet, labels: { version: '2' }, fromMs: fromMs + 5 * MINUTE_MS, load });
  }
  await look(nowMs);
  const all = await findings();
  expect(all).toMatchObject([{ service: 'dearer', culprit: 'shop.Json.write', endpoint: 'GET /cart' }]);
  expect(all[0].sentence).toMatch(/That is in GET \/cart, where a request's cost changed by \+\d\d\.\d%\./);

  await store.work(nowMs + 10 * DAY_MS);
  await expire(sql, nowMs + 10 * DAY_MS);
  const [base, query] = [1, 2].map((version) => `cpu{service_name="mixed",version="${version}"}`);
  const expired = await diff(store.reader(), { query, base, from: `${fromMs}`, to: `${nowMs}`, limit: 10 });
  expect(expired.functions.filter(({ verdict }) => verdict === 'more')).toEqual([]);
  expect(expired.functions.map(({ caveat }) => caveat)).toContain('mix');
  expect(expired.warnings.join()).toContain('The mix of requests differs');
});

test("a rise in a function's own code is reported, though its callees are far heavier", async () => {
  const { sql, look, findings } = await newStore();
  await writeVersion(sql, 'shop', 'prod', 1, { ...USUAL, 'shop.Main.run': 5 });
  await writeVersion(sql, 'shop', 'prod', 2, { ...USUAL, 'shop.Main.run': 35 });
  await look(nowMs);
  expect(await findings()).toMatchObject([{ culprit: 'shop.Main.run', change: expect.closeTo(0.03, 2) }]);
});

test('a JVM that stands apart is reported once, and its finding expires or goes with its service', async () => {
  const { store, sql, look, findings } = await newStore();
  const fleet = { name: 'pod', jvms: 12, fromMs, windows: 12, program: (_, jvm) => (jvm === 7 ? SLOWER : USUAL) };
  for (const service of ['kept', 'deleted']) await writeFleet(sql, { ...fleet, service });
  await writeFleet(sql, { ...fleet, service: 'even', program: USUAL });
  await store.work(nowMs);
  await look(nowMs);
  await writeFleet(sql, { ...fleet, service: 'kept', fromMs: fromMs + 10 * MINUTE_MS });
  await store.work(nowMs);
  await look(nowMs + 11 * MINUTE_MS);
  expect((await findings()).map(({ service }) => service).sort()).toEqual(['deleted', 'kept']);

  await deleteService(sql, await findService(sql, 'deleted'));
  const [finding, ...others] = await findings();
  expect([others, finding.sentence]).toEqual([
    [],
    expect.stringMatching(/^The JVM pod-7 of kept stands apart from its 11 peers: shop\.Tax\.rate/),
  ]);
  expect((await diff(store.reader(), { ...finding.comparison, limit: 1 })).functions).toMatchObject([
    { verdict: 'more' },
  ]);
  await expire(sql, nowMs);
  expect(await sql`select id from findings`).toHaveLength(1);
  await store.work(nowMs + 100 * DAY_MS);
  await expire(sql, nowMs + 100 * DAY_MS);
  expect(await sql`select id from findings`).toHaveLength(0);
});

test('an odd JVM ends when it is gone or like its peers, and is found anew if it is odd again', async () => {
  const { store, sql, look, findings } = await newStore();
  const run = async (minute: number, programs: Record<string, object | undefined>) => {
    const startMs = fromMs + (minute - 180) * MINUTE_MS;
    for (const [service, ofLast] of Object.entries(programs)) {
      const program = (_, jvm) => (jvm === 11 ? ofLast : USUAL);
      await writeFleet(sql, { service, name: 'pod', jvms: ofLast ? 12 : 11, fromMs: startMs, windows: 12, program });
    }
    await store.work(startMs + 13 * MINUTE_MS);
    await look(startMs + 13 * MINUTE_MS);
    const states = (await findings()).map(({ service, endedMs }) => `${service} ${endedMs ? 'ended' : 'open'}`);
    return states.sort().join(', ');
  };
  expect(await run(0, { gone: SLOWER, kept: SLOWER })).toBe('gone open, kept open');
  expect(await run(15, { gone: undefined, kept: SLOWER })).toBe('gone ended, kept open');
  // No worker has looked for an hour.
  expect(await run(80, { kept: SLOWER })).toBe('gone ended, kept open');
  expect(await run(130, { kept: USUAL })).toBe('gone ended, kept ended');
  expect(await run(170, { kept: SLOWER })).toBe('gone ended, kept ended, kept open');
});

test('a deadlock in another environment does not hide a shift', async () => {
  const { store, sql } = await newStore();
  const labels = { env: 'test', instance: 'stuck' };
  await store.write([{ service: 'shop', labels, startMs: START_MS + (ONSET + 20) * MINUTE_MS, stacks: [[['a'], 1]] }]);
  const deadlock = { ...deadlockIn('pay'), evidence: { query: 'deadlock{instance="stuck"}', from: '0', to: '1' } };
  await insertFinding(sql, (await findService(sql, 'shop')).id, 'one', deadlock, START_MS + ONSET * MINUTE_MS);
  const found = await runScenario(sql, 'shop', 2, ONSET + 20, during({ errors: 500 }));
  expect(found.map(({ kind, endedMs }) => [kind, endedMs])).toEqual([
    ['shift', undefined],
    ['deadlock', undefined],
  ]);
});

test("each deadlock is reported once, with its stacks and the service's own function", async () => {
  const { store, sql, look, findings } = await newStore();
  const park = ['java.util.concurrent.locks.LockSupport.park:211', '[class: java.util.concurrent.locks.ReentrantLock]'];
  const deadlockAt = (startMs, stacks) => ({
    service: 'bank',
    type: 'deadlock',
    labels: { instance: 'b-1' },
    startMs,
    stacks,
  });
  await store.write([
    deadlockAt(fromMs, [
      [['[thread: flusher]', 'org.apache.Log.flush:3', '[class: bank.Account]'], 1],
      [['[thread: http]', 'bank.Main.run:5', 'bank.Account.pay:12', 'org.apache.Log.write:8', ...park], 1],
    ]),
    deadlockAt(fromMs + 900, [[['[thread: http]', 'bank.Account.move:30', '[class: bank.Account]'], 2]]),
  ]);
  expect((await newlyDeadlockedServiceIds(sql, fromMs + 5000)).size).toBe(1);
  for (const atMs of [nowMs, nowMs + MINUTE_MS]) await look(atMs);
  const [twins, mixed, ...others] = (await findings()).sort((a, b) => b.atMs - a.atMs);
  expect([twins.sentence, others]).toEqual([
    '2 threads are in a deadlock in the JVM b-1 of bank: 2 threads of http wait for bank.Account in bank.Account.move, line 30.',
    [],
  ]);
  expect(mixed).toMatchObject({
    kind: 'deadlock',
    culprit: 'bank.Account.pay',
    threads: [
      { pool: 'http', line: 12, frames: [{ line: 211 }, { line: 8 }, { line: 12 }, { name: 'bank.Main.run' }] },
      { pool: 'flusher', lockClass: 'bank.Account', culprit: 'org.apache.Log.flush' },
    ],
  });

  for (const [instance, minutes, endedMs] of [
    ['b-1', 5, undefined],
    ['b-2', 20, expect.any(Number)],
  ]) {
    const atMs = fromMs + minutes * MINUTE_MS;
    await store.write([{ service: 'bank', labels: { instance }, startMs: atMs, stacks: [[['main'], 1]] }]);
    await look(atMs);
    expect((await findings()).map((finding) => finding.endedMs)).toEqual([endedMs, endedMs]);
  }
});

test('two workers post a finding to the webhook, through a proxy, until it is taken, and then no more', async () => {
  const posts = [];
  const hook = createServer(async (request, response) => {
    posts.push({ url: request.url, key: request.headers['idempotency-key'], body: await json(request) });
    expect(request.headers.authorization).toBe('Bearer secret-path');
    response.writeHead(posts.length < 3 ? 503 : 204).end();
  }).listen(0, '127.0.0.1');
  await once(hook, 'listening');
  const databaseUrl = await postgres.createDatabase();
  const args = [
    '--summary-interval',
    '100ms',
    '--webhook-url',
    'http://chat.invalid/secret-path',
    '--public-url',
    'https://flame.example/',
  ];
  const env = {
    HTTP_PROXY: `http://127.0.0.1:${hook.address().port}`,
    http_proxy: undefined,
    no_proxy: 'other.invalid',
    FLEETFLAME_WEBHOOK_AUTHORIZATION: 'Bearer secret-path',
  };
  const servers = await Promise.all(['serve', 'worker'].map((role) => startServer({ role, databaseUrl, args, env })));
  const sql = connect({ url: databaseUrl }, 2);
  onTestFinished(
    async () => void (await Promise.all([...servers.map((server) => server.stop()), sql.end(), hook.close()])),
  );
  await writeVersion(sql, '<!all>@all', 'prod', 1, USUAL);
  await writeVersion(sql, '<!all>@all', 'prod', 2, SLOWER);

  await expect.poll(() => sql`select id from findings where notify_ms is null`).toHaveLength(1);
  const rounds = () => servers[1].metric('fleetflame_worker_job_seconds_count', 'job="find"');
  const delivered = await rounds();
  await expect.poll(rounds).toBeGreaterThan(delivered + 8);
  const { findings } = await servers[0].get('findings');
  expect([findings.length, posts.length, new Set(posts.map(({ key }) => key)).size]).toEqual([1, 3, 1]);
  expect(posts[2].url).toBe('http://chat.invalid/secret-path');
  expect(servers.map(({ process }) => process.stderr).join()).toMatch(/^(?!.*secret-path).*a notification failed/s);
  expect(posts[2].body).toEqual({
    ...findings[0],
    link: `https://flame.example${findings[0].link}`,
    explainLink: `https://flame.example${findings[0].explainLink}`,
    event: 'found',
    text: expect.stringMatching(/^&lt;!all&gt;@\u200ball 2 in prod/),
  });
});

const deadlockIn = (culprit: string) => ({
  ...{ kind: 'deadlock', type: 'lock', sentence: `Stuck in ${culprit}.`, culprit, instance: '', atMs: 0, threads: [] },
  evidence: { query: 'deadlock', from: '0', to: '1' },
});

test('a mute covers later findings of the same kind and culprit, until it is undone', async () => {
  const { store, sql } = await newStore();
  await store.write([{ service: 'bank', labels: {}, startMs: fromMs, stacks: [[['main'], 1]] }]);
  const { id: serviceId } = await findService(sql, 'bank');
  const count = async (state) => (await listFindings(sql, { state, fromMs: 0, toMs: 2 ** 50, limit: 9 })).findingCount;
  await insertFinding(sql, serviceId, 'first', deadlockIn('pay'), nowMs);
  await muteFindings(sql, serviceId, 1, { untilMs: nowMs + DAY_MS, author: 'ops' }, nowMs);
  await insertFinding(sql, serviceId, 'again', deadlockIn('pay'), nowMs);
  await insertFinding(sql, serviceId, 'other', deadlockIn('move'), nowMs);
  expect([await count('muted'), await count('open')]).toEqual([2, 1]);
  await muteFindings(sql, serviceId, 2, { untilMs: 0, author: 'ops' }, nowMs);
  expect([await count('muted'), await count('open')]).toEqual([0, 3]);
});

test('when a mute is undone, a chat hears of what is open, and not of what ended under it', async () => {
  const [{ store, sql, findings }, receivers] = [await newStore(), await startReceivers('')];
  onTestFinished(receivers.stop);
  await store.write([{ service: 'bank', labels: {}, startMs: fromMs, stacks: [[['main'], 1]] }]);
  await saveChannel(sql, 'json', { format: 'json', services: [], kinds: [], url: `${receivers.url}/json` }, 0);
  const { id } = await findService(sql, 'bank');
  for (const subject of ['one', 'two']) await insertFinding(sql, id, subject, deadlockIn('pay'), Date.now());
  const [open, ended] = await findings();
  await endFinding(sql, id, ended.id, Date.now());
  for (const untilMs of [Date.now() + DAY_MS, 0]) {
    await muteFindings(sql, id, open.id, { untilMs, author: '' }, Date.now());
    await new Notifier(sql, { intervalMs: DAY_MS }, { warn() {} }).sendDue(new AbortController().signal);
  }
  expect(receivers.takenBy('json').map(({ body }) => [body.id, body.event])).toEqual([[open.id, 'found']]);
});

test("after an upgrade, the flag's chat hears only of recent findings that were not yet delivered", async () => {
  const [sql, receivers] = [connect({ url: await postgres.createDatabase() }, 2), await startReceivers('')];
  onTestFinished(async () => void (await Promise.all([sql.end(), receivers.stop()])));
  const [all, released] = [packagePath('migrations'), temporaryFolder()];
  for (const name of migrationNames(all).slice(0, 6)) copyFileSync(join(all, name), join(released, name));
  await migrate(sql, released);
  await sql`insert into services (name) values ('bank')`;
  for (const [culprit, foundMs, notifyMs] of [
    ['delivered', nowMs, null],
    ['stale', nowMs - 2 * DAY_MS, 1],
    ['recent', nowMs, 1],
  ]) {
    await sql`
      insert into findings (service_id, subject, found_ms, notify_ms, detail)
      values (1, ${culprit}, ${foundMs}, ${notifyMs}, ${JSON.stringify(deadlockIn(culprit))}::text::jsonb)`;
  }
  await migrate(sql, all);
  await endFinding(sql, 1, 1, Date.now());
  const flag = { webhookUrl: `${receivers.url}/slack`, webhookFormat: 'chat', intervalMs: DAY_MS };
  await new Notifier(sql, flag, { warn() {} }).sendDue(new AbortController().signal);
  expect(receivers.takenBy('slack').map(({ body }) => body.text)).toEqual([expect.stringContaining('in recent')]);
});

test('a channel that is added or mended in the middle of a round hears of all that is open', async () => {
  const [{ store, sql }, receivers] = [await newStore(), await startReceivers('Bearer right')];
  onTestFinished(receivers.stop);
  await store.write([{ service: 'bank', labels: {}, startMs: fromMs, stacks: [[['main'], 1]] }]);
  const save = (name: string, format: string, path: string) =>
    saveChannel(sql, name, { format, services: [], kinds: [], url: receivers.url + path }, 0);
  await save('chat', 'chat', '/slack/private');
  const { id } = await findService(sql, 'bank');
  for (const culprit of ['pay', 'move']) await insertFinding(sql, id, culprit, deadlockIn(culprit), Date.now());
  const notifier = new Notifier(sql, { intervalMs: DAY_MS }, { warn() {} });
  await notifier.sendDue(new AbortController().signal);

  await save('chat', 'chat', '/slack');
  // This lands between the first finding's post and the second's claim.
  await sql.unsafe(`
    create function add_channel() returns trigger language plpgsql as $$ begin
      insert into channels (name, format, url, origin, created_ms)
      values ('alerts', 'alertmanager', '${receivers.url}/alertmanager', '', 0) on conflict do nothing;
      if found then update findings set notify_ms = notify_ms - 1; end if;
      return null;
    end $$;
    create trigger on_post after update on channels execute function add_channel()`);
  await notifier.sendDue(new AbortController().signal);
  expect(['slack', 'alertmanager'].map((name) => receivers.takenBy(name).length)).toEqual([2, 2]);
});

test('each channel hears of its own findings in its own form, and its secrets are never shown', async () => {
  const [receivers, databaseUrl] = [await startReceivers('Bearer right-s3cret'), await postgres.createDatabase()];
  const args = ['--summary-interval', '100ms', '--public-url', 'https://flame.example'];
  const server = await startServer({ databaseUrl, args });
  const sql = connect({ url: databaseUrl }, 2);
  onTestFinished(async () => void (await Promise.all([server.stop(), sql.end(), receivers.stop()])));
  const put = (name: string, draft: object) => sendJson(server, 'PUT', `channels/${name}`, draft);
  const tryOut = async (name: string) => (await server.fetch(`channels/${name}/test`, { method: 'POST' })).json();
  const count = (name: string) => expect.poll(() => receivers.takenBy(name).length);

  const url = `${receivers.url}/json/private/path-s3cret?key=query-s3cret`;
  await put('json', { format: 'json', url, authorization: 'Bearer wrong-s3cret' });
  expect(await tryOut('json')).toEqual({
    isDelivered: false,
    failure: 'It answered 401. Unknown key "Bearer …" for ……',
  });
  await put('json', { format: 'json', authorization: 'Authorization: Bearer right-s3cret\n' });
  await put('json', { format: 'json', kinds: ['deadlock'] });
  expect(await tryOut('json')).toEqual({ isDelivered: true });
  const formats = { slack: 'chat', mattermost: 'chat', google: 'chat', teams: 'teams', alertmanager: 'alertmanager' };
  for (const [name, format] of Object.entries(formats))
    await put(name, { format, url: `${receivers.url}/${name}/`, services: ['ba*'] });
  await put('leaks', { format: 'json', url: `${receivers.url}/json/leaks`, kinds: ['leak'] });
  await put('down', { format: 'chat', url: `${receivers.url}/slack/private` });
  await Promise.all(Object.keys(formats).map(tryOut));

  for (const service of ['bank', 'shop']) {
    await server.import('main 1\n', { service });
    await insertFinding(sql, (await findService(sql, service)).id, 'one', deadlockIn(service), Date.now());
  }
  const open = () =>
    expect.poll(() => server.metric('fleetflame_open_findings', 'service_name="bank",kind="deadlock"'));
  const isFiring = () =>
    expect.poll(() => Date.parse(receivers.takenBy('alertmanager').at(-1).body[0].endsAt) > Date.now());
  await count('alertmanager').toBeGreaterThan(3);
  await open().toBe(1);
  await isFiring().toBe(true);
  const mute = 'services/bank/findings/1/mute';
  await server.fetch(mute, { method: 'PUT', body: '{}', headers: { 'content-type': 'application/json' } });
  await isFiring().toBe(false);
  await open().toBe(0);
  await server.fetch(mute, { method: 'DELETE' });
  await isFiring().toBe(true);
  await endFinding(sql, (await findService(sql, 'bank')).id, 1, Date.now());
  await isFiring().toBe(false);

  for (const name of ['slack', 'mattermost', 'google', 'teams']) {
    await count(name).toBe(3);
    const texts = receivers.takenBy(name).map(({ body }) => JSON.stringify(body));
    expect(texts).toEqual(
      [/a test/, /"Deadlock.*in bank.*https:..flame/, /Ended: Deadlock/].map((text) => expect.stringMatching(text)),
    );
  }
  const identities = receivers.takenBy('alertmanager').map(({ body }) => JSON.stringify(body[0].labels));
  expect([...new Set(identities)].map((labels) => JSON.parse(labels))).toEqual([
    { alertname: 'FleetflameTest' },
    { alertname: 'FleetflameFinding', service_name: 'bank', kind: 'deadlock', finding: '1' },
  ]);
  await count('json').toBe(4);
  const events = receivers.takenBy('json').map(({ body }) => `${body.event} ${body.service}`);
  expect(events).toEqual(['test ', 'found bank', 'found shop', 'ended bank']);

  const { channels } = await server.get('channels');
  expect(channels[1]).toMatchObject({ name: 'down', deliveredMs: null, failure: expect.stringContaining('401') });
  expect(JSON.stringify(channels) + server.process.stderr).not.toContain('s3cret');
  // Whoever may change a channel must not get its header sent to another place.
  expect(await put('json', { format: 'json', url: `${receivers.url}/json` })).toMatchObject({
    hasAuthorization: false,
  });
  await expect(put('json', { format: 'json', authorization: 'a\r\nHost: b' })).rejects.toThrow('one line');
  for (const body of [
    `{"format": "json", "url": s3cret}`,
    ...[`chat/s3cret`, `${url}${'/'.repeat(5000)}`].map((url) => JSON.stringify({ format: 'json', url })),
  ]) {
    const headers = { 'content-type': 'application/json' };
    const refusal = await server.fetch('channels/new', { method: 'PUT', body, headers });
    expect(refusal.status).toBe(400);
    expect((await refusal.text()) + server.process.stderr).not.toContain('s3cret');
  }
  await expect(put('new', { format: 'json' })).rejects.toThrow('needs a url');
  await expect(put('json', { format: 'json', services: [' '] })).rejects.toThrow('is blank');
});
