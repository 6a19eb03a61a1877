import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statfsSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { callApi, sendJson } from '../../cli/api-client.ts';
import { DAY_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect, isOutage, type Sql } from '../../store/database.ts';
import { RawStream } from '../fleet/raw-stream.ts';
import { windowOf } from '../fleet/windows.ts';
import { fleetflame, Process, temporaryFolder, waitUntil } from '../support/process.ts';
import { embeddedFolder, Server, startServer } from '../support/server.ts';

const MB = 2 ** 20;
const totalOf = async (server: Server, service: string) =>
  (await server.get('functions', { query: `cpu{service_name="${service}"}`, from: 'now-1d' })).total;

// Both suites mostly wait, so they run side by side.
describe.concurrent('on a small disk of its own', () => {
  const tmp = temporaryFolder();
  const trace = join(tmp, 'syncs');
  let server: Server;
  let sql: Sql;
  /** The disk, as seen from outside the server's mount namespace. */
  let disk: string;

  beforeAll(async () => {
    const [cluster, data] = [await embeddedFolder(), temporaryFolder()];
    const setUp = `mount -t tmpfs -o size=300m tmpfs '${data}'; cp -r '${cluster}/postgres' '${data}'; exec "$@"`;
    const command = [
      ...['--user', '--map-root-user', '--mount', 'sh', '-ec', setUp, 'sh'],
      ...['strace', '-D', '-f', '-y', '--seccomp-bpf', '-e', 'trace=fsync,fdatasync', '-o', trace],
      ...[
        packagePath('bin', 'fleetflame'),
        'serve',
        '--data',
        data,
        '--http-port',
        '0',
        '--grpc-port',
        '0',
        '--insecure',
      ],
    ];
    const started = new Process('unshare', command, { env: { TMPDIR: tmp } });
    const { url, grpc } = JSON.parse((await started.waitForOutput(/^.* is ready"\}$/m))[0]);
    server = new Server(started, url, grpc, {});
    disk = `/proc/${started.child.pid}/root${data}`;
    const socketFolder = readdirSync(tmp).find((name) => name.startsWith('fleetflame.db.'));
    sql = connect({ embeddedSocket: join(tmp, socketFolder, 'socket') }, 1);
  });
  afterAll(() => sql.end());

  const freeBytes = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
  const fillDisk = (leftBytes: number) => writeFileSync(join(disk, 'filler'), Buffer.alloc(freeBytes() - leftBytes));

  test.sequential('a commit syncs the WAL, and a checkpoint the tables and their folders', async () => {
    const syncsOf = (path: RegExp) => readFileSync(trace, 'utf8').match(path)?.length ?? 0;
    const walSyncs = () => syncsOf(/sync\(\d+<.*\/pg_wal\/\w{24}>/g);
    const before = walSyncs();
    await server.import('main 7', { service: 'durable' });
    expect(walSyncs()).toBeGreaterThan(before);
    await sql`checkpoint`;
    const [{ path }] = await sql`select pg_relation_filepath('name_blocks') as path`;
    expect(syncsOf(new RegExp(`/(${path}|pg_xact)>`, 'g'))).toBeGreaterThanOrEqual(2);
  });

  test.sequential('a deleted service gives its disk back, the WAL stays small, and tables are analysed', async () => {
    const before = freeBytes();
    await server.import('main 1', { service: 'large' });
    await sql`
      insert into name_blocks select id, n, n, ${randomBytes(1800)}
      from services, generate_series(10, 30000) n where name = 'large'`;
    expect(before - freeBytes()).toBeGreaterThan(60 * MB);
    await callApi(server, 'services/large', {}, { method: 'DELETE' });
    await waitUntil('the disk to come back', () => before - freeBytes() < 35 * MB);
    expect(await sql`select from pg_stats where tablename = 'name_blocks'`).not.toHaveLength(0);
    expect(await totalOf(server, 'durable')).toBe(7e7);
  });

  test.sequential('while the disk is nearly full profiles are put off, all else works, and it recovers', async () => {
    const stream = await RawStream.open(server.grpcAddress);
    const window = windowOf('patient', { main: 3 });
    fillDisk(15 * MB);
    await expect(server.import('main 1', { service: 'refused' })).rejects.toThrow('nearly full');
    expect(await stream.send(window)).toMatchObject({ outcome: 'RETRY', reason: expect.stringMatching(/nearly full/) });
    await server.process.waitForOutput(/nearly full/);
    await sendJson(server, 'PUT', 'sampling', { service: 'other', sampling: 'off' });
    expect(await totalOf(server, 'durable')).toBe(7e7);
    rmSync(join(disk, 'filler'));
    expect(await stream.send(window)).toMatchObject({ outcome: 'STORED' });
  });

  test.sequential('a disk with no room for the WAL is logged as an outage, which ends when there is room', async () => {
    fillDisk(MB);
    const useUpWal = async () => {
      for (let i = 0; i < 8; i++) await sql`select pg_switch_wal(), pg_logical_emit_message(true, 'test', 'x')`;
    };
    expect(await useUpWal().catch(isOutage)).toBe(true);
    await server.process.waitForOutput(/embedded database stopped.*No space left on device/);
    const statusOf = async (path: string) => (await fetch(server.url + path)).status;
    expect(await Promise.all(['/readyz', '/api/v1/storage'].map(statusOf))).toEqual([503, 503]);
    rmSync(join(disk, 'filler'));
    await waitUntil('readiness', async () => (await statusOf('/readyz')) === 200);
    expect(await totalOf(server, 'patient')).toBe(3e7);
    expect(await server.stop()).toBe(0);
  });
});

describe.concurrent('the data folder', () => {
  const inUse = { code: 1, stderr: expect.stringContaining('is in use by another process') };

  test('refuses a second process while the first is suspended, and is whole after a kill and a step of the clock', async () => {
    const first = await startServer({ role: 'query' });
    const { data } = first.options;
    await first.import('main 7', { service: 'durable' });
    first.process.child.kill('SIGSTOP');
    expect(await fleetflame(['migrate', '--data', data])).toMatchObject(inUse);
    await first.stop('SIGKILL');
    const tomorrow = new Date(Date.now() + DAY_MS);
    utimesSync(join(data, 'lock'), tomorrow, tomorrow);
    const second = await startServer(first.options);
    expect(await totalOf(second, 'durable')).toBe(7e7);
    await second.stop();
  });

  test('refuses a process while a machine whose clock is ahead renews the lock', async () => {
    const lock = join(temporaryFolder(), 'lock');
    const renew = () => utimesSync(lock, new Date(), new Date(Date.now() + DAY_MS));
    mkdirSync(lock);
    renew();
    const renewing = setInterval(renew, 200);
    const result = await fleetflame(['migrate', '--data', join(lock, '..')]).finally(() => clearInterval(renewing));
    expect(result).toMatchObject(inUse);
  });
});
