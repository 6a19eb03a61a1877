import { readdirSync } from 'node:fs';
import { Client, credentials, status } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { HOUR_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { lockService } from '../../store/services.ts';
import { startPgBouncer } from '../support/pgbouncer.ts';
import { Postgres } from '../support/postgres.ts';
import { fleetflame, waitUntil } from '../support/process.ts';
import { type Server, startServer } from '../support/server.ts';
import { TcpProxy } from '../support/tcp-proxy.ts';
import { deliver, Host } from './host.ts';
import { RawStream } from './raw-stream.ts';
import { expectStored, storedTable } from './stored.ts';
import { distinctStacks, PAST_HOUR_MS, tableOf, windowOf } from './windows.ts';

// Every process in this file is behind PgBouncer in transaction mode, as a user that is no superuser.
let postgres: Postgres;
let databaseUrl: string;
let server: Server;
let replica: Server;

beforeAll(async () => {
  postgres = await Postgres.start();
  databaseUrl = await startPgBouncer(await postgres.createDatabase());
  [server, replica] = await Promise.all([
    startServer({ databaseUrl, args: ['--summary-interval', '200ms', '--max-stream-age', '600ms'] }),
    startServer({ databaseUrl, role: 'ingest' }),
  ]);
});

function openPool(url = databaseUrl) {
  const sql = connect({ url }, 1);
  onTestFinished(() => sql.end({ timeout: 0 }));
  return sql;
}

test('ingest, imports, summaries, queries and retention work behind PgBouncer with no superuser', async () => {
  const sql = openPool();
  expect([...(await sql`select rolsuper from pg_roles where rolname = current_user`)]).toEqual([{ rolsuper: false }]);
  const services = ['a', 'b', 'c', 'd'].map((service) =>
    Array.from({ length: 20 }, (_, i) =>
      windowOf(service, distinctStacks('work', 5 + i), { startMs: PAST_HOUR_MS - i * HOUR_MS }),
    ),
  );
  await Promise.all([server, replica].map(({ grpcAddress }) => deliver(grpcAddress, services.flat())));
  await Promise.all(services.map((windows) => expectStored(server, sql, windows)));
  expect(await replica.import('main;work 3\n', { service: 'imported' })).toMatchObject({ duplicate: false });
  expect(await storedTable(server, 'imported')).toEqual(tableOf([windowOf('imported', { 'main;work': 3 })]));
  expect((await server.fetch('services/imported', { method: 'DELETE' })).ok).toBe(true);
  await expect.poll(async () => (await sql`select from services where name is null`).length).toBe(0);
  expect(server.process.stderr + replica.process.stderr).not.toMatch(/"level":[456]0/);
});

test('processes that migrate at once apply each migration once', async () => {
  const url = await startPgBouncer(await postgres.createDatabase());
  const sql = openPool(url);
  const [{ name }] = await sql`select current_database() as name`;
  const watcher = openPool(postgres.superuserUrl);
  // A table of that name, not yet committed, holds the first process up until the other has come as far.
  const blocker = await sql.reserve();
  await blocker`begin`;
  await blocker`create table schema_migrations ()`;
  const runs = Promise.all([1, 2].map(() => fleetflame(['migrate', '--database-url', url])));
  await waitUntil('both to wait', async () => {
    return (
      (await watcher`select from pg_stat_activity where datname = ${name} and wait_event_type = 'Lock'`).length === 2
    );
  });
  await blocker`rollback`;
  const files = readdirSync(packagePath('migrations')).sort().join(', ');
  expect((await runs).map(({ code, stdout }) => [code, stdout]).sort()).toEqual([
    [0, `Applied ${files}.\n`],
    [0, 'The schema is up to date.\n'],
  ]);
});

test('streams move to a replica that came later', async () => {
  const balancer = await TcpProxy.start(server.options.grpcPort ?? 0);
  const hosts = Array.from({ length: 4 }, () => new Host(balancer.address));
  onTestFinished(async () => void (await Promise.all(hosts.map(({ client }) => client.stop()))));
  const windows = Array.from({ length: 8 }, (_, i) => windowOf('moving', distinctStacks('work', i + 1)));
  for (const [i, host] of hosts.entries()) host.send(windows[i]);
  await Promise.all(hosts.map((host) => host.delivered()));
  balancer.targetPorts.push(replica.options.grpcPort ?? 0);
  await expect.poll(() => replica.metric('fleetflame_ingest_streams')).toBe(4);
  for (const [i, host] of hosts.entries()) host.send(windows[i + 4]);
  await Promise.all(hosts.map((host) => host.delivered()));
  await expectStored(server, openPool(), windows);
});

test("a replica that vanishes while it holds a service's lock does not hold up the others for good", async () => {
  const windows = [1, 2].map((count) => windowOf('locked', { 'main;work': count }));
  await deliver(replica.grpcAddress, windows.slice(0, 1));
  const network = await TcpProxy.start(Number(new URL(databaseUrl).port));
  onTestFinished(() => network.cut());
  const sql = openPool(network.reroute(databaseUrl));
  const [{ id }] = await sql`select id from services where name = 'locked'`;
  const limit = await new Promise((locked) => {
    const holdForGood = async (transaction) => {
      const [shown] = await transaction`show idle_in_transaction_session_timeout`;
      await lockService(transaction, id);
      // Cuts the wait short, now that the real limit is known.
      await transaction`set local idle_in_transaction_session_timeout = 1000`;
      locked(shown.idle_in_transaction_session_timeout);
      await new Promise(() => {});
    };
    sql.begin(holdForGood).catch(() => {});
  });
  expect(limit).toBe('15s');
  network.silence();
  await deliver(replica.grpcAddress, windows.slice(1));
  await expectStored(server, openPool(), windows);
});

test('at shutdown, windows in flight are stored, and a health watcher does not keep the process', async () => {
  const client = new Client(replica.grpcAddress, credentials.createInsecure());
  onTestFinished(() => client.close());
  const { path, requestSerialize, responseDeserialize } = healthService.Watch;
  const health: string[] = [];
  client
    .makeServerStreamRequest(path, requestSerialize, responseDeserialize, { service: '' })
    .on('data', (reply) => health.push(reply.status))
    .on('error', () => {});
  await waitUntil('a health report', () => health.length > 0);

  const stream = await RawStream.open(replica.grpcAddress);
  const window = windowOf('draining', distinctStacks('work', 5));
  const answer = await stream.send(window, {}, () => {
    replica.process.child.kill('SIGTERM');
    return stream.next((reply) => reply.case === 'drain');
  });
  expect(answer.outcome).toBe('STORED');
  stream.connection.call.end();
  expect((await stream.ended).code).toBe(status.OK);
  expect(await replica.process.exited).toBe(0);
  expect(health).toEqual(['SERVING', 'NOT_SERVING']);
  await expectStored(server, openPool(), [window]);
});
