import { Queue } from 'bullmq';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect, type Sql } from '../../store/database.ts';
import { findService } from '../../store/services.ts';
import { OtlpCollector } from '../support/otlp-collector.ts';
import { Postgres } from '../support/postgres.ts';
import { Redis } from '../support/redis.ts';
import { type Server, startServer } from '../support/server.ts';
import { TcpProxy } from '../support/tcp-proxy.ts';
import { deliver } from './host.ts';
import { RawStream } from './raw-stream.ts';
import { expectStored, storedTable } from './stored.ts';
import { distinctStacks, windowOf } from './windows.ts';

let postgres: Postgres;
let redis: Redis;
let toRedis: TcpProxy;
let collector: OtlpCollector;
let server: Server;
let sql: Sql;

beforeAll(async () => {
  [postgres, redis, collector] = await Promise.all([Postgres.start(), Redis.start(), OtlpCollector.start()]);
  toRedis = await TcpProxy.start(redis.port);
  const databaseUrl = await postgres.createDatabase();
  const env = {
    REDIS_URL: toRedis.reroute(redis.url),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_METRIC_EXPORT_INTERVAL: '500',
    OTEL_BSP_SCHEDULE_DELAY: '200',
    OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=test',
  };
  server = await startServer({ databaseUrl, env, args: ['--summary-interval', '200ms'] });
  sql = connect({ url: databaseUrl }, 1);
});
afterAll(() => sql.end());

async function expectSummarised(service: string) {
  const window = windowOf(service, distinctStacks('work', 3));
  await deliver(server.grpcAddress, [window]);
  await expectStored(server, sql, [window]);
}

describe('telemetry', () => {
  test('Prometheus gets ingest lag, the dedup rate, drops and query time', async () => {
    const startMs = Date.now() - 130_000;
    const windows = [0, 7].map((droppedSamples) =>
      windowOf('measured', distinctStacks('work', 10), { startMs, droppedSamples }),
    );
    for (const window of [...windows, windowOf('', { main: 1 })]) await deliver(server.grpcAddress, [window]);
    await storedTable(server, 'measured');
    const read = (name: string, labels = '') => server.metric(`fleetflame_${name}`, labels);
    expect({
      stored: await read('ingest_windows_total', 'outcome="stored"'),
      rejected: await read('ingest_windows_total', 'outcome="rejected"'),
      ids: await read('ingest_stack_ids_total'),
      stacks: await read('ingest_stacks_received_total'),
      dropped: await read('ingest_dropped_samples_total'),
      queries: await read('query_seconds_count', 'view="functions"'),
    }).toEqual({ stored: 2, rejected: 1, ids: 20, stacks: 10, dropped: 7, queries: 1 });
    const meanLagSeconds = (await read('ingest_lag_seconds_sum')) / 2;
    expect(meanLagSeconds).toBeGreaterThanOrEqual(120);
    expect(meanLagSeconds).toBeLessThanOrEqual((Date.now() - startMs) / 1000 - 10);
  });

  test('traces and metrics arrive over OTLP', async () => {
    await expectSummarised('exported');
    await expect
      .poll(() => [...collector.spans, ...collector.metrics])
      .toEqual(
        expect.arrayContaining([
          ...['ingest.write', 'worker.summarise', 'query.functions'],
          ...['fleetflame_ingest_lag_seconds', 'fleetflame_summary_lag_seconds', 'fleetflame_query_seconds'],
        ]),
      );
    expect(collector.resource).toMatchObject({
      'service.name': 'fleetflame-serve',
      'service.instance.id': expect.any(String),
      'deployment.environment.name': 'test',
    });
  });
});

test('while Postgres is away, windows are put off and readiness fails; both recover', async () => {
  const stream = await RawStream.open(server.grpcAddress);
  const window = windowOf('outage', { main: 1 });
  await postgres.stop();
  const statusOf = async (path: string) => (await fetch(server.url + path)).status;
  const answers = await Promise.all([
    stream.send(window),
    ...['/healthz', '/readyz', '/api/v1/functions'].map(statusOf),
  ]);
  await postgres.launch();
  expect(answers).toMatchObject([{ outcome: 'RETRY' }, 200, 503, 503]);
  await deliver(server.grpcAddress, [window]);
  await expectStored(server, sql, [window]);
});

describe('summaries', () => {
  test('are made by BullMQ jobs, and their lag shows while its queue is paused', async () => {
    const queue = new Queue('{fleetflame}', { connection: { host: '127.0.0.1', port: redis.port } });
    onTestFinished(() => queue.close());
    await queue.pause();
    const window = windowOf('queued', { main: 1 });
    await deliver(server.grpcAddress, [window]);
    await expect.poll(() => server.metric('fleetflame_summary_lag_seconds')).toBeGreaterThan(0.5);
    await queue.resume();
    await expectStored(server, sql, [window]);
    const job = { name: 'summarise', serviceId: (await findService(sql, 'queued'))?.id };
    await expect.poll(async () => (await queue.getCompleted()).map(({ data }) => data)).toContainEqual(job);
    await expect.poll(() => server.metric('fleetflame_summary_lag_seconds')).toBe(0);
  });

  test('go on while Redis is full', async () => {
    redis.command('config', 'set', 'maxmemory', '1');
    await expectSummarised('redis-full');
  });

  test('go on while Redis is down, and return to it afterwards', async () => {
    await redis.stop();
    await expectSummarised('redis-down');
    await redis.launch();
    await expect.poll(() => Number(redis.command('zcard', 'bull:{fleetflame}:completed'))).toBeGreaterThan(0);
  });

  test('go on while Redis is silent, which does not keep the process from stopping', async () => {
    toRedis.silence();
    await expectSummarised('redis-silent');
    expect(await server.stop()).toBe(0);
  });
});
