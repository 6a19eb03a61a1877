import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { importJfr } from '../../profile/formats/jfr/import.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { readNewChunks } from '../../services/ingest/import/import-chunks.ts';
import { RecordingStore } from '../../services/ingest/import/recording-store.ts';
import { decodeNames } from '../../store/codecs/name-blob.ts';
import { connect, type Sql } from '../../store/database.ts';
import { fuzz } from '../support/imported.ts';
import { jfrChunk, unfinished } from '../support/jfr-writer.ts';
import { Postgres } from '../support/postgres.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { type Server, startServer } from '../support/server.ts';
import { eventsByJfrTool, nanosOf, pathsByJfrTool, pathsOf, runRecorded } from './recording.ts';

const folder = temporaryFolder();
const path = join(folder, 'recorded.jfr');
const SECRETS = ['secret-argument', 'secret-property', 'secret-variable'];
let postgres: Postgres;
let server: Server;
let sql: Sql;
let recording: Buffer;

beforeAll(async () => {
  postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  // With no measure of the JVM's load, each sample weighs its period, as it does for the JDK's tool.
  const jvmArgs = [
    `-XX:StartFlightRecording=settings=profile,jdk.CPULoad#enabled=false,filename=${path}`,
    `-Dpassword=${SECRETS[1]}`,
  ];
  [server] = await Promise.all([
    startServer({ databaseUrl }),
    runRecorded({ jvmArgs, env: { TOKEN: SECRETS[2] } }, SECRETS[0]),
  ]);
  sql = connect({ url: databaseUrl }, 1);
  recording = readFileSync(path);
});
afterAll(async () => {
  await Promise.all([server.stop(), sql.end()]);
  await postgres.stop();
});

test("a JDK's recording gives what the JDK's own tool reads in it", async () => {
  const events = await eventsByJfrTool(
    path,
    'GCPhasePause,ExecutionSample,ObjectAllocation*,JavaMonitorEnter,JavaMonitorWait,ThreadPark',
  );
  const of = (pattern) => events.filter(({ type }) => pattern.test(type));
  const file = importJfr(recording);
  const signals = file.profiles[0].slices.map((slice) => slice.signals);
  const pauseNanos = sum(of(/GCPhasePause/).map(({ duration }) => nanosOf(duration)));
  expect(Math.abs(sum(signals.map(({ gc_pause }) => gc_pause)) - pauseNanos)).toBeLessThan(1000);
  expect(signals.at(-1).code_cache).toBeLessThan(signals.at(-1).code_cache_limit / 2);
  expect(pathsOf(file, 'cpu')).toEqual(pathsByJfrTool(of(/ExecutionSample/), () => 10e6));
  // Threads that are older than the recording are outside the workload's methods, but for its main one.
  const { '': _old, 'Recorded.main': _main, ...ofWorkers } = pathsByJfrTool(of(/Allocation/), ({ weight }) => weight);
  expect(Object.keys(ofWorkers)).toContain('Recorded.round;Recorded.allocate');
  expect(pathsOf(file, 'alloc')).toMatchObject(ofWorkers);
  const earlier = file.skipped.find(({ type }) => type.startsWith('allocation before'))?.reason.replace(/\D/g, '');
  expect(sum(Object.values(pathsOf(file, 'alloc'))) + Number(earlier ?? 0)).toBe(
    sum(of(/Allocation/).map(({ weight }) => weight)),
  );
  const contended = of(/MonitorEnter|Park/).filter(
    ({ type, parkedClass }) => type.endsWith('Enter') || parkedClass?.name.includes('ReentrantLock'),
  );
  const locks = pathsByJfrTool(contended, ({ duration }) => nanosOf(duration));
  expect(Object.keys(locks)).toEqual(expect.arrayContaining(['Recorded.round', 'Recorded.lockedRound']));
  for (const [stack, nanos] of Object.entries(locks)) expect(pathsOf(file, 'lock')[stack]).toBeCloseTo(nanos, -3);
  expect(sum(Object.values(pathsOf(file, 'wait', 'counts')))).toBe(of(/Monitor|Park/).length - contended.length);
});

test('it is stored whole, gzipped or not, and nothing of its arguments, properties or environment is', async () => {
  const { types, fromMs, toMs } = await server.import(gzipSync(recording), { service: 'jdk' });
  // It has live objects only if one of the few that were sampled has survived a collection.
  expect(types.map(({ type }) => type).filter((type) => type !== 'live')).toEqual(['cpu', 'alloc', 'lock', 'wait']);
  for (const { type, total } of types)
    expect(
      await server.get('functions', { query: `${type}{service_name="jdk"}`, from: fromMs, to: toMs }),
    ).toMatchObject({ total });
  expect(await server.import(recording, { service: 'plain' })).toMatchObject({ types, fromMs, toMs });
  expect(await server.import(recording, { service: 'jdk' })).toMatchObject({ duplicate: true, types, fromMs, toMs });
  expect(await server.get('functions', { query: 'cpu{service_name="jdk"}' })).toMatchObject({ modes: ['jfr'] });

  let stored = '';
  for (const { name } of await sql`select tablename as name from pg_tables where schemaname = 'public'`)
    for (const { row } of await sql`select t::text as row from ${sql(name)} t`) stored += row;
  for (const { names } of await sql`select names from name_blocks`) stored += JSON.stringify(decodeNames(names));
  expect(stored).toContain('Recorded.compute');
  for (const secret of SECRETS) {
    expect(recording.includes(secret)).toBe(true);
    expect(stored.includes(secret) || stored.includes(Buffer.from(secret).toString('hex'))).toBe(false);
  }
});

test('damage to it never breaks the reader', () => {
  expect(fuzz(recording, importJfr, 100)).toBeGreaterThan(20);
});

test.each([
  ['at its own time', -3 * HOUR_MS, false],
  ['ending now, if it reaches back past retention', -7 * DAY_MS - HOUR_MS, true],
  ['ending now, if it reaches into the future', -HOUR_MS, true],
])('a long recording keeps its timeline, %s', async (service, agoMs, moved) => {
  const startMs = floorTo(Date.now(), MINUTE_MS) + agoMs;
  const chunks = [0, 1].map((hour) => {
    const events = [5, 1805, 1806].map((at) => ({ type: 'jdk.ExecutionSample', at, frames: ['A a'] }));
    return jfrChunk({ startMs: startMs + hour * HOUR_MS, seconds: 3600, events });
  });
  const send = () => server.import(Buffer.concat(chunks), { service, rate: 1 });
  const answer = await send();
  const { fromMs, toMs } = answer;
  expect([answer.moved, toMs - fromMs, fromMs === startMs]).toEqual([moved, 2 * HOUR_MS, !moved]);
  expect(await send()).toMatchObject({ duplicate: true, fromMs, toMs });
  const query = `cpu{service_name="${service}"}`;
  const secondsAt = async (minute) => {
    const from = fromMs + minute * MINUTE_MS;
    return (await server.get('functions', { query, from, to: from + 10_000 })).total / 1e9;
  };
  expect(await Promise.all([0, 15, 30, 60, 90].map(secondsAt))).toEqual([1, 0, 2, 1, 2]);
});

test('a file with more stacks than one transaction takes is stored exactly, and once', async () => {
  const lines = Array.from({ length: 9000 }, (_, index) => `main;part${index % 95};step${index} ${index + 1}\n`);
  for (const duplicate of [false, true])
    expect(await server.import(lines.join(''), { service: 'wide', type: 'steps' })).toMatchObject({ duplicate });
  const exported = await (await fetch(`${server.url}/api/v1/export?query=steps`)).text();
  expect(exported.split(/(?<=\n)/).sort()).toEqual(lines.sort());
});

const phasesStartMs = floorTo(Date.now(), MINUTE_MS) - HOUR_MS;
/** Three chunks of one recording, of three seconds each, with a sample for each second. */
const PHASES = ['first', 'second', 'third'].map((name, index) => {
  const events = [0, 1, 2].map((at) => ({ type: 'jdk.ExecutionSample', at, frames: [`Phase ${name}`] }));
  return jfrChunk({ startMs: phasesStartMs + 3000 * index, seconds: 3, events });
});
const dump = (chunks) => Buffer.concat(PHASES.slice(0, chunks));
const secondsByFunction = async (service) => {
  const { functions } = await server.get('functions', { query: `cpu{service_name="${service}"}`, from: 'now-3h' });
  return Object.fromEntries(functions.map(({ name, self }) => [name.replace('Phase.', ''), self / 1e9]));
};

test.each([
  ['at their own time', undefined, phasesStartMs],
  ['at a given time', phasesStartMs - HOUR_MS, phasesStartMs - HOUR_MS],
])('dumps of a running recording add only their new chunks, %s', async (service, at, startMs) => {
  const send = (body) => server.import(body, { service, at, rate: 1 });
  await send(dump(1));
  expect(await send(gzipSync(dump(3)))).toMatchObject({
    duplicate: false,
    fromMs: startMs + 3000,
    toMs: startMs + 9000,
    types: [{ total: 6e9 }],
    skipped: [{ type: 'repeated chunks', reason: expect.stringContaining('1 of 3') }],
  });
  const stored = { duplicate: true, fromMs: startMs + 3000, toMs: startMs + 6000, types: [{ total: 3e9 }] };
  expect(await send(PHASES[1])).toMatchObject(stored);
  expect(await send(dump(2))).toMatchObject({ duplicate: true, fromMs: startMs, toMs: startMs + 6000 });
  expect(await secondsByFunction(service)).toEqual({ first: 3, second: 3, third: 3 });
});

test('a file that is cut off, or left by a killed JVM, stores what is sound, and the whole one adds the rest', async () => {
  const send = (body) => server.import(body, { service: 'killed', rate: 1 });
  for (const body of [dump(2).subarray(0, -9), Buffer.concat([dump(1), unfinished(PHASES[1])])])
    expect(await send(body)).toMatchObject({ types: [{ total: 3e9 }], warnings: [expect.stringContaining('killed')] });
  await send(dump(3));
  expect(await secondsByFunction('killed')).toEqual({ first: 3, second: 3, third: 3 });
});

test('an import stores nothing if another stores one of its chunks first', async () => {
  const store = new RecordingStore(sql, { series: 1e6, stacks: 1e6, functions: 1e6 });
  const read = (bytes) =>
    readNewChunks(sql, bytes, { service: 'raced', scope: 'raced' }, () => importJfr(bytes, { periodNanos: 1e9 }));
  const parts = await Promise.all([dump(1), dump(2)].map(read));
  const save = ({ file, chunks }, name) => store.store([name], [{ ...file, service: 'raced', labels: {} }], chunks);
  await save(parts[0], 'shorter');
  await expect(save(parts[1], 'longer')).rejects.toThrow('Send it again');
  expect(await secondsByFunction('raced')).toEqual({ first: 3 });
});

test('a file that has only the receipt of its whole body counts once, also as the start of a later dump', async () => {
  const send = (body) => server.import(body, { service: 'upgraded', label: 'env=prod', rate: 1 });
  await send('main 1');
  for (const body of ['main 2', gzipSync(PHASES[2]), dump(1)]) {
    const runId = createHash('sha256').update('["upgraded",{"env":"prod"},null,null,1]').update(body).digest();
    // Whichever windows it made then.
    await sql`
      insert into receipts select id, ${runId.subarray(0, 16)}, 'wall', '{[0,1)}', 1234, ${Date.now()}
      from services where name = 'upgraded'`;
    expect(await send(body)).toMatchObject({ duplicate: true, fromMs: 1234 });
  }
  await send(dump(2));
  expect(await secondsByFunction('upgraded')).toEqual({ main: 1, second: 3 });
});

test.each([
  ['cut off', (bytes) => bytes.subarray(0, -100), 'cut off in chunk 1'],
  [
    'wiped in its second chunk',
    (bytes) => Buffer.concat([bytes, Buffer.from(bytes).fill(0, 68, 5000)]),
    'damaged at byte',
  ],
  ['not yet flushed', (bytes) => Buffer.from(bytes).fill(0, 8, 32), 'still being written'],
  ['of an unknown version', (bytes) => Buffer.from(bytes).fill(9, 5, 6), 'version 9.'],
  ['without samples', () => jfrChunk({ startMs: 1, seconds: 1, events: [] }), 'holds no samples'],
])('a recording that is %s is refused, and stores nothing', async (_, damage, cause) => {
  await expect(server.import(damage(recording), { service: 'bad' })).rejects.toThrow(cause);
  expect(await sql`select from services where name = 'bad'`).toHaveLength(0);
});

function startUpload(bytes) {
  const upload = request(`${server.url}/api/v1/import?service=bad`, {
    method: 'POST',
    headers: { 'content-length': bytes },
  });
  upload.on('error', () => {}).write('main');
  return upload;
}

test('a body that is too large is refused before it is sent', async () => {
  const upload = startUpload(300 << 20);
  const [response] = await once(upload, 'response');
  expect([response.statusCode, await text(response)]).toEqual([413, expect.stringContaining('larger than 256 MB')]);
  upload.destroy();
});

test('uploads that declare much and then stall keep out no import or push, and store nothing', async () => {
  const uploads = [1, 2, 3, 4].map(() => startUpload(256 << 20));
  await Promise.all(uploads.map((upload) => new Promise((sent) => upload.write(' 1', sent))));
  expect(await server.import('main 1', { service: 'small' })).toMatchObject({ duplicate: false });
  const body = jfrChunk({ startMs: Date.now(), seconds: 1, events: [{ type: 'jdk.GarbageCollection' }] });
  expect((await fetch(`${server.url}/ingest?name=idle`, { method: 'POST', body })).status).toBe(200);
  await server.process.waitForOutput(/idle.*Left out: jdk.GarbageCollection/);
  for (const upload of uploads) upload.destroy();
  expect(await sql`select from services where name = 'bad'`).toHaveLength(0);
});

test('the command shows the progress of a large file, and exports its function table as CSV', async () => {
  writeFileSync(join(folder, 'large.txt'), `main;=work 3\nmain 1\n${`# ${'-'.repeat(1 << 20)}\n`.repeat(9)}`);
  const client = (...args) => fleetflame([...args, '--url', server.url], { cwd: folder });
  const { stdout, stderr } = await client('import', 'large.txt', '--service', 'large');
  expect(stderr).toMatch(/large.txt: sending 9.00 MiB, 50%\n(.*\n)*large.txt: sent;/);
  expect(stdout).toMatch(/^large.txt: stored 40.00 ms of cpu in large at \S+\n$/);
  const { stdout: csv } = await client('export', 'cpu{service_name="large"}', '--format', 'csv');
  expect(csv.split('\r\n').slice(1)).toEqual([
    "'=work,unknown,30000000,30000000,75.0000,75.0000",
    'main,unknown,10000000,40000000,25.0000,100.0000',
    '',
  ]);
});
