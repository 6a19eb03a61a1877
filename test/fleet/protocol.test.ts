import { Client, credentials, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import fc from 'fast-check';
import { service as healthService } from 'grpc-health-check';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readSpoolWindow } from '../../agent/host/spool/spool-window.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { STREAM_METHOD } from '../../proto/ingest-service.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect, type Sql } from '../../store/database.ts';
import { serviceDay, utcDay } from '../../store/days.ts';
import { SampleReader } from '../../store/read/sample-reader.ts';
import { writeServiceRetention } from '../../store/retention.ts';
import { ensureService } from '../../store/services.ts';
import { listWindows, readEntries } from '../../store/windows.ts';
import { windowFile } from '../host/made-up-run.ts';
import { Postgres } from '../support/postgres.ts';
import { type Server, startServer } from '../support/server.ts';
import { deliver, Host } from './host.ts';
import { daemonLife, dictionaryFiller, play, storedWeights } from './mixed-windows.ts';
import { RawStream, type StacksMessage, type WindowMessage } from './raw-stream.ts';
import { BY_INSTANCE, expectStored, storedTable, summarised } from './stored.ts';
import { distinctStacks, newRunId, PAST_HOUR_MS, tableOf, windowMessage, windowOf } from './windows.ts';

const SAMPLES = { 'main;parse': 3, 'main;render': 2, 'main;render;render': 1 };
let server: Server;
let replica: Server;
let sql: Sql;

beforeAll(async () => {
  const databaseUrl = await (await Postgres.start()).createDatabase();
  [server, replica] = await Promise.all([
    startServer({ databaseUrl, args: ['--summary-interval', '200ms'] }),
    startServer({ databaseUrl, role: 'ingest' }),
  ]);
  sql = connect({ url: databaseUrl }, 1);
});
afterAll(() => sql.end());

const openBoth = () => Promise.all([RawStream.open(server.grpcAddress), RawStream.open(replica.grpcAddress)]);

describe('a window counts once', () => {
  test('when it is resent to either replica, also under another time or labels', async () => {
    const [first, second] = await openBoth();
    const window = windowOf('resent', SAMPLES);
    expect(await first.send(window)).toMatchObject({ outcome: 'STORED', asked: 3 });
    const answers = await Promise.all([
      first.send(window),
      second.send(window),
      second.send({ ...window, startMs: window.startMs - DAY_MS }),
      second.send({ ...window, labels: { instance: 'other' } }),
    ]);
    expect(answers.map(({ outcome }) => outcome)).toEqual(answers.map(() => 'DUPLICATE'));
    await expectStored(server, sql, [window]);
    expect(await first.send({ ...window, type: 'wall' })).toMatchObject({ outcome: 'STORED' });
  });

  test('when both replicas get it at the same moment, out of order', async () => {
    const streams = await openBoth();
    const runId = newRunId();
    const windows = Array.from({ length: 30 }, (_, i) =>
      windowOf('raced', { ...SAMPLES, [`main;own${i}`]: 1 }, { runId, sequence: (i * 7) % 30 }),
    );
    const answers = await Promise.all(windows.map((window) => Promise.all(streams.map((one) => one.send(window)))));
    for (const pair of answers) expect(pair.map(({ outcome }) => outcome).sort()).toEqual(['DUPLICATE', 'STORED']);
    await expectStored(server, sql, windows);
  });
});

test('a second host sends ids only, and just the stacks that are new to the service', async () => {
  const [first, second] = await Promise.all([1, 2].map(() => RawStream.open(server.grpcAddress)));
  const windows = [SAMPLES, SAMPLES, { ...SAMPLES, 'main;flush': 4 }].map((samples) => windowOf('shared', samples));
  expect(await first.send(windows[0])).toMatchObject({ outcome: 'STORED', asked: 3 });
  expect(await second.send(windows[1])).toMatchObject({ outcome: 'STORED', asked: 0 });
  expect(await second.send(windows[2])).toMatchObject({ outcome: 'STORED', asked: 1 });
  await expectStored(server, sql, windows);
});

test("a sample's labels are stored as its tags, whether its window goes by ids or by numbers", async () => {
  const states = ['io', 'idle', undefined];
  const samples = states.map((state, index) => ({
    frames: ['main', 'poll'],
    count: index + 1,
    labels: state ? { thread_state: state } : {},
  }));
  const { profile } = readSpoolWindow(windowFile(samples, PAST_HOUR_MS), { exactThreadNames: false, ownerUid: 0 });
  const host = new Host(server.grpcAddress);
  onTestFinished(() => host.client.stop());
  for (let sent = 0; sent < 2; sent++) {
    host.send({ ...windowOf('labelled', {}), profile });
    await host.delivered();
  }
  const { id, lastSerial } = await ensureService(sql, 'labelled');
  const windows = await listWindows(sql, { serviceId: id, throughSerial: lastSerial }, 10);
  const names = await new SampleReader(sql, 1 << 20).names(id, [1]);
  const stored = (await readEntries(sql, id, windows).next()).value.map(([, { counts, tags }]) => {
    const { values, places } = tags.find(({ tag }) => tag.name === 'thread_state');
    return Object.fromEntries(
      Array.from(counts, (count, i) => [count, places[i] && names.get(values[places[i] - 1]).name]),
    );
  });
  const expected = { 1: '[thread_state: io]', 2: '[thread_state: idle]', 3: 0 };
  expect(stored).toEqual([expected, expected]);
});

describe('numbered stacks', () => {
  /** After `main;parse`, whose frames and functions are 1 and 2: that stack again, and `main;flush` under a pool. */
  const NUMBERED = {
    stackIds: new Uint8Array(),
    counts: [3, 4],
    stackSteps: [5, 0],
    newStacks: {
      functions: [{ name: 'flush', file: 'App.java', kind: 1 }],
      stacks: [{ prefixStep: 1, frames: [0, 7] }],
    },
    tags: [{ name: 'pool', values: ['io'], places: [0, 1] }],
  };

  async function openNumbered(service: string) {
    const stream = await RawStream.open(server.grpcAddress);
    const first = windowOf(service, { 'main;parse': 1 });
    const { numbers } = await stream.send(first);
    const send = (window, changes = {}, to = stream) =>
      to.send(window, { ...NUMBERED, numbering: numbers?.numbering, ...changes });
    return { first, numbers, send };
  }

  test('are stored with no question, and the answer numbers what was new', async () => {
    const { first, numbers, send } = await openNumbered('numbered');
    expect(numbers).toMatchObject({ functionRuns: [0, 1, 2], stackRuns: [0, 1, 2] });
    const window = windowOf('numbered', { 'main;parse': 3, 'main;flush': 4 });
    expect(await send(window)).toMatchObject({ asked: 0, numbers: { functionRuns: [0, 3, 1], stackRuns: [0, 3, 1] } });
    await expectStored(server, sql, [first, window]);
  });

  test('must come again for another replica, another day, another service, or one that was deleted', async () => {
    const { first, send } = await openNumbered('renumbered');
    const answers = await Promise.all([
      send(windowOf('renumbered', {}), {}, await RawStream.open(replica.grpcAddress)),
      send(windowOf('renumbered', {}, { startMs: PAST_HOUR_MS - DAY_MS })),
      send(windowOf('numbered', {})),
    ]);
    await expectStored(server, sql, [first]);
    await server.fetch('services/renumbered', { method: 'DELETE' });
    answers.push(await send(windowOf('renumbered', {})));
    expect(answers).toMatchObject(answers.map(() => ({ outcome: 'RETRY', isNumberingUnknown: true })));
  });

  test('are rejected if a number or a tag is unsound', async () => {
    const { first, send } = await openNumbered('misnumbered');
    const withStack = (stack) => ({ newStacks: { stacks: [stack] } });
    const cases: [RegExp, object][] = [
      [/never given/, { stackSteps: [7, 0] }],
      [/never given/, withStack({ prefixStep: 3 })],
      [/never given/, withStack({ frames: [50, 0] })],
      [/out of range/, { stackSteps: [2, 0] }],
      [/out of range/, { numbering: 0n }],
      [/out of range/, withStack({ prefixDistance: 1 })],
      [/no stack/, { stackSteps: [0, 0] }],
      [/tag "colour" is unknown/, { tags: [{ name: 'colour' }] }],
      [/place among its values/, { tags: [{ name: 'pool', values: ['io'], places: [1, 2] }] }],
      [/no entries/, { lossCause: 'killed' }],
    ];
    expect(await Promise.all(cases.map(([, changes]) => send(windowOf('misnumbered', {}), changes)))).toMatchObject(
      cases.map(([cause]) => ({ outcome: 'REJECTED', reason: expect.stringMatching(cause) })),
    );
    await expectStored(server, sql, [first]);
  });
});

test('any mix of ids, numbers, forgotten numberings and evictions stores exactly what the windows hold', async () => {
  const retries = () => server.metric('fleetflame_ingest_windows_total', 'outcome="retry"');
  const retriesBefore = await retries();
  const lives = fc.sample(daemonLife, { seed: 1, numRuns: 12 });
  await deliver(server.grpcAddress, [dictionaryFiller('mix-0-a')]);
  // Each service has two daemons, so that one meets by id the stacks that the other has brought.
  const names = Array.from({ length: lives.length / 2 }, (_, pair) => [`mix-${pair}-a`, `mix-${pair}-b`]);
  const sent = await Promise.all(lives.map((life, index) => play(life, names[index >> 1], [server, replica])));
  for (const [pair, services] of names.entries()) {
    for (const [index, service] of services.entries()) {
      const expected = { ...sent[2 * pair][index] };
      for (const [key, weight] of Object.entries(sent[2 * pair + 1][index]))
        expected[key] = (expected[key] ?? 0) + weight;
      expect(await storedWeights(server, service), service).toEqual(expected);
    }
  }
  expect(await retries()).toBeGreaterThan(retriesBefore);
});

describe('bad messages', () => {
  const BAD_WINDOWS: [RegExp, Partial<WindowMessage>][] = [
    [/service name/, { service: ' ' }],
    [/label name "1st"/, { labels: { '1st': 'x' } }],
    [/holds a NUL/, { labels: { env: 'a\0b' } }],
    [/service_name is reserved/, { labels: { service_name: 'other' } }],
    [/41 labels/, { labels: Object.fromEntries(Array.from({ length: 41 }, (_, i) => [`l${i}`, 'x'])) }],
    [/run_id/, { runId: new Uint8Array(3) }],
    [/type "cpu time"/, { type: 'cpu time' }],
    [/unit "bytes"/, { unit: 'bytes' }],
    [/one stack id or step for each count/, { counts: [1] }],
    [/more weights than stacks/, { weights: [1n, 1n, 1n, 1n] }],
    [/neither a period nor a weight/, { period: 0n }],
    [/sequence/, { sequence: 2n ** 63n }],
    [/too large/, { weights: [2n ** 64n - 1n] }],
  ];
  const BAD_STACKS: [RegExp, (message: StacksMessage) => unknown][] = [
    [/position 0 does not hash/, ({ stacks }) => stacks[0].frames[1]++],
    [/position 99 was not asked for/, ({ stacks }) => Object.assign(stacks[0], { position: 99 })],
    [/out of range/, ({ stacks }) => stacks[0].frames.push(99, 0)],
    [/lacks a line/, ({ stacks }) => stacks[0].frames.pop()],
    [/too deep/, ({ stacks }) => stacks[0].frames.push(...Array(8192).fill(0))],
    [/no frame/, ({ stacks }) => stacks.splice(0, 3, { ...stacks[0], frames: [] })],
    [/holds a NUL/, ({ functions }) => Object.assign(functions[0], { name: 'a\0' })],
    [/kind 99/, ({ functions }) => Object.assign(functions[0], { kind: 99 })],
  ];

  test('are rejected with their cause, store nothing, and spare the windows around them', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    const forged = windowOf('mixed', distinctStacks('forged', 3));
    const good = [windowOf('mixed', SAMPLES), windowOf('mixed', SAMPLES)];
    const [before, ...answers] = await Promise.all([
      stream.send(good[0]),
      ...BAD_WINDOWS.map(([, changes]) => stream.send(windowOf('mixed', SAMPLES), changes)),
      ...BAD_STACKS.map(([, alter]) => stream.send(forged, {}, alter)),
      stream.send(good[1]),
    ]);
    expect([before.outcome, answers.pop()?.outcome]).toEqual(['STORED', 'STORED']);
    expect(answers).toMatchObject(
      [...BAD_WINDOWS, ...BAD_STACKS].map(([cause]) => ({ outcome: 'REJECTED', reason: expect.stringMatching(cause) })),
    );
    expect(await stream.send(forged)).toMatchObject({ outcome: 'STORED', asked: 3 });
    await expectStored(server, sql, [...good, forged]);
  });

  test('spare the rest of their commit when only the database can tell', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    const inUnit = (unit: string) => stream.send(windowOf('units', SAMPLES, { type: 'io', unit }));
    await inUnit('bytes');
    expect(await Promise.all(['bytes', 'bytes', 'count', 'bytes'].map(inUnit))).toMatchObject([
      ...[{ outcome: 'STORED' }, { outcome: 'STORED' }],
      ...[{ outcome: 'REJECTED', reason: expect.stringMatching(/in bytes, not count/) }, { outcome: 'STORED' }],
    ]);
  });

  test('with extreme numbers are stored or rejected, never put off, and never stall summaries or queries', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    const uint32 = fc.constantFrom(0, 1, 2 ** 31, 2 ** 32 - 1);
    const uint64 = fc.constantFrom(0n, 1n, 2n ** 32n, 2n ** 53n - 2n, 2n ** 62n, 2n ** 64n - 1n);
    const extremes = fc.record(
      {
        ...{ sequence: uint64, runStartUnixMs: uint64, startUnixMs: uint64, period: uint64 },
        ...{ durationMs: uint32, failedSamples: uint32, droppedSamples: uint32 },
        counts: fc.array(uint32, { minLength: 3, maxLength: 3 }),
        weights: fc.array(uint64, { maxLength: 3 }),
      },
      { requiredKeys: [] },
    );
    const id = windowOf('extreme', SAMPLES).ids.subarray(0, 8);
    const odd = [{ counts: [], stackIds: new Uint8Array() }, { stackIds: Buffer.concat([id, id, id]) }];
    await stream.send(windowOf('extreme', SAMPLES));
    for (const seed of [1, 2, 3]) {
      const cases = [...odd, ...fc.sample(extremes, { seed, numRuns: 60 })];
      const answers = await Promise.all(cases.map((changes) => stream.send(windowOf('extreme', SAMPLES), changes)));
      expect(new Set(answers.map(({ outcome }) => outcome)), server.process.stderr).toEqual(
        new Set(['STORED', 'REJECTED']),
      );
    }
    await summarised(sql, 'extreme');
    const [fromWindows, fromSummaries] = await Promise.all(
      [BY_INSTANCE, ''].map((by) => storedTable(server, 'extreme', by)),
    );
    expect(fromSummaries.main[1] / fromWindows.main[1]).toBeCloseTo(1, 9);
  });

  test('that break the protocol end only their own stream', async () => {
    const bystander = await RawStream.open(server.grpcAddress);
    const window = { case: 'window', value: windowMessage(1, windowOf('broken', SAMPLES)).message } as const;
    const [noHello, noVersion] = [new RawStream(server.grpcAddress), new RawStream(server.grpcAddress)];
    noHello.write(window);
    noVersion.write({ case: 'hello', value: {} });
    const [sameTicket, tooLarge] = await openBoth();
    sameTicket.write(window);
    sameTicket.write(window);
    tooLarge.write({ case: 'window', value: { stackIds: new Uint8Array(5 << 20) } });
    const client = new Client(server.grpcAddress, credentials.createInsecure());
    onTestFinished(() => client.close());
    const garbage = client.makeBidiStreamRequest(STREAM_METHOD.path, (bytes: Buffer) => bytes, String).resume();
    const garbageEnded = new Promise((resolve) => garbage.on('error', resolve).write(Buffer.from('\x12\x7fcut short')));

    expect(
      await Promise.all([noHello.ended, noVersion.ended, sameTicket.ended, tooLarge.ended, garbageEnded]),
    ).toMatchObject([
      { code: status.FAILED_PRECONDITION, details: expect.stringMatching(/must be Hello/) },
      { code: status.INVALID_ARGUMENT, details: expect.stringMatching(/protocol_version/) },
      { code: status.INVALID_ARGUMENT, details: expect.stringMatching(/Ticket 1/) },
      { code: status.RESOURCE_EXHAUSTED },
      { code: status.INTERNAL },
    ]);
    bystander.write({ case: undefined });
    expect(await bystander.send(windowOf('broken', SAMPLES))).toMatchObject({ outcome: 'STORED' });
    bystander.connection.close();
    for (const one of [server, replica]) {
      await expect.poll(() => one.metric('fleetflame_ingest_streams')).toBe(0);
      await expect.poll(() => one.metric('fleetflame_ingest_held_bytes')).toBe(0);
    }
  });
});

describe('time', () => {
  test('a wrong clock loses nothing: its windows are stored at their arrival, and counted as moved', async () => {
    const stream = await RawStream.open(replica.grpcAddress);
    const from = Date.now();
    const windows = [0, 3 * DAY_MS, from + 20 * MINUTE_MS, from + 3650 * DAY_MS].map((startMs) =>
      windowOf('skewed', SAMPLES, { startMs }),
    );
    const answers = await Promise.all(windows.map((window) => stream.send(window)));
    expect(answers).toMatchObject(
      windows.map(() => ({ outcome: 'STORED', reason: expect.stringMatching(/host's clock/) })),
    );
    expect(await storedTable(server, 'skewed', '', { from, to: Date.now() + 1 })).toEqual(tableOf(windows));
    expect(await replica.metric('fleetflame_ingest_moved_windows_total')).toBe(4);
    expect(await stream.send(windows[0])).toMatchObject({ outcome: 'DUPLICATE' });
    await expectStored(server, sql, windows);
  });

  test('a backlog that is older than retention is rejected and counted, not stored as a spike now', async () => {
    const stream = await RawStream.open(replica.grpcAddress);
    const { id } = await ensureService(sql, 'backlog');
    const [early, late] = [0, 1].map(() => windowOf('backlog', SAMPLES, { startMs: PAST_HOUR_MS - 3 * DAY_MS }));
    const fresh = windowOf('backlog', SAMPLES);
    await stream.send(early);
    await writeServiceRetention(sql, id, { windowDays: 2 });
    expect(await Promise.all([late, early, fresh].map((window) => stream.send(window)))).toMatchObject([
      { outcome: 'REJECTED', reason: expect.stringContaining('windows are kept only from') },
      { outcome: 'DUPLICATE' },
      { outcome: 'STORED' },
    ]);
    expect(await replica.metric('fleetflame_ingest_expired_windows_total')).toBe(1);
    const lastDay = { from: Date.now() - DAY_MS, to: Date.now() + 1 };
    expect(await storedTable(server, 'backlog', '', lastDay)).toEqual(tableOf([fresh]));
  });

  test('an outage across midnight loses nothing', async () => {
    const { id } = await ensureService(sql, 'nightly');
    const midnightMs = (utcDay(PAST_HOUR_MS) - 1) * DAY_MS;
    const runId = newRunId();
    const windows = Array.from({ length: 140 }, (_, sequence) =>
      windowOf('nightly', SAMPLES, { runId, sequence, startMs: midnightMs + (sequence - 10) * 30_000 }),
    );
    expect(serviceDay(id, windows[139].startMs)).toBe(serviceDay(id, windows[0].startMs) + 1);
    await deliver(server.grpcAddress, windows.slice(0, 2));

    await deliver(replica.grpcAddress, windows.slice(2).reverse());
    await expectStored(server, sql, windows);
    const afterMidnight = { from: midnightMs, to: midnightMs + DAY_MS };
    expect(await storedTable(server, 'nightly', '', afterMidnight)).toEqual(tableOf(windows.slice(10)));
  });
});

test('health and reflection answer', async () => {
  const client = new Client(server.grpcAddress, credentials.createInsecure());
  onTestFinished(() => client.close());
  const { path, requestSerialize, responseDeserialize } = healthService.Check;
  for (const service of ['', 'fleetflame.v1.IngestService']) {
    const health = await new Promise((resolve) =>
      client.makeUnaryRequest(path, requestSerialize, responseDeserialize, { service }, (error, reply) =>
        resolve(error ?? reply),
      ),
    );
    expect(health).toMatchObject({ status: 'SERVING' });
  }

  const file = packagePath('node_modules/@grpc/reflection/build/proto/grpc/reflection/v1/reflection.proto');
  const { ServerReflectionInfo: info } = loadSync(file)['grpc.reflection.v1.ServerReflection'];
  const call = client.makeBidiStreamRequest(info.path, info.requestSerialize, info.responseDeserialize);
  call.write({ listServices: '*' });
  call.end({ fileContainingSymbol: 'fleetflame.v1.IngestService' });
  const [listed, described] = await call.toArray();
  expect(listed.listServicesResponse.service).toContainEqual({ name: 'fleetflame.v1.IngestService' });
  expect(Buffer.concat(described.fileDescriptorResponse.fileDescriptorProto).toString()).toContain('NeedStacks');
});
