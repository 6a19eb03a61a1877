import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { DAY_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import type { AgentsAnswer } from '../../services/query/api/agents-schema.ts';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { compileWorkloads, defaultJdk } from '../support/jvm.ts';
import { fleetflame, startFleetflame, temporaryFolder, waitUntil } from '../support/process.ts';
import { type Server, startOnPostgres, startServer } from '../support/server.ts';
import { distinctStacks, MadeUpRun, PERIOD, windowFile } from './made-up-run.ts';
import { brokenServer, testDaemon } from './support.ts';

let server: Server;
const CRASHES = 4;

beforeAll(async () => {
  server = await startOnPostgres();
});

function functionsOf(service: string) {
  return server.get<FunctionsAnswer>('functions', { query: `cpu{service_name="${service}"}` });
}

// The demo's test takes real JVMs through the embedded database.
test("run, then top, shows javac's methods", async () => {
  const java = [join(defaultJdk().home, 'bin/java'), '-cp', await compileWorkloads()];
  const compile = [...java, 'Compile', '1', packagePath('test/workloads')];
  const run = await fleetflame([
    'run',
    '--service',
    'javac',
    '--server',
    server.grpcAddress,
    '--strict',
    '--',
    ...compile,
  ]);
  const [, selector, link] = /^fleetflame: Select this profile with (.+)\nfleetflame: See it at (.+)\n$/.exec(
    run.stderr,
  );
  const { q: query, ...range } = Object.fromEntries(new URL(link).searchParams);
  expect([run.code, new URL(link).origin, query]).toEqual([0, server.url, selector]);
  expect((await server.get('functions', { query, ...range })).total).toBe((await functionsOf('javac')).total);
  const top = await fleetflame(['top', 'cpu{service_name="javac"}', '--url', server.url, '--limit', '200']);
  expect(top.stdout).toContain('com.sun.tools.javac.');
  const signals = await fleetflame(['signals', '{service_name="javac"}', '--url', server.url, '--by', 'host']);
  expect(signals.stdout).toMatch(/^gc_pause +\d.*^resident_memory +- +[\d.]+ MiB.*^HOST +GC_PAUSE/ms);

  let samples = 0;
  for (const type of ['cpu', 'wall', 'alloc', 'lock', 'lock_holder']) {
    samples += (await server.get<FunctionsAnswer>('functions', { query: `${type}{service_name="javac"}` })).samples;
  }
  expect(await server.get<AgentsAnswer>('agents', { service: 'javac' })).toMatchObject({
    hosts: [{ state: 'stopped', transient: true, spoolBytes: 0 }],
    jvms: [{ command: 'Compile', state: 'ended', mode: 'async', samples, droppedSamples: 0 }],
  });
});

test('a second host with the same stacks sends ids only', async () => {
  const stacksSentBy = async (host: string) => {
    const spool = temporaryFolder();
    new MadeUpRun(spool, { service: 'twin' }).addWindow(distinctStacks(50));
    const before = await server.metric('fleetflame_ingest_stacks_received_total');
    await (await testDaemon(server.grpcAddress, spool, { labels: { host } })).daemon.flush(60_000);
    return (await server.metric('fleetflame_ingest_stacks_received_total')) - before;
  };
  expect([await stacksSentBy('first'), await stacksSentBy('second')]).toEqual([50, 0]);
  expect(await functionsOf('twin')).toMatchObject({ samples: 100, total: 100 * PERIOD });
});

/** Three JVMs whose windows bring both new stacks and known ones, so that kills fall in each step of the exchange. */
function busySpool(service: string) {
  const spool = temporaryFolder();
  const runs = [1, 2, 3].map(() => new MadeUpRun(spool, { service }));
  let serial = 0;
  return {
    spool,
    addWindows: () => {
      for (let i = 0; i < 60; i++) {
        runs[i % 3].addWindow([...distinctStacks(30), ...distinctStacks(1 + (i % 7), `new${serial++}_`)]);
      }
    },
    /** Expects every sample to be stored exactly once. */
    finish: async () => {
      for (const run of runs) run.end();
      const isEmpty = (folder: string) => readdirSync(join(spool, folder)).length === 0;
      await waitUntil('the spool to empty', () => isEmpty('v1') && isEmpty('daemon/windows'));
      const samples = runs.reduce((total, run) => total + run.samples, 0);
      expect(await functionsOf(service)).toMatchObject({ samples, total: samples * PERIOD, droppedSamples: 0 });
      const reported = async () => (await server.get<AgentsAnswer>('agents', { service })).jvms;
      const counts = async () => (await reported()).map((jvm) => jvm.samples).sort();
      await expect.poll(counts).toEqual(runs.map((run) => run.samples).sort());
    },
  };
}

/** Waits until the daemon has windows waiting, and has just had one acknowledged. */
async function midStream(spool: string, addWindows: () => void) {
  const waiting = () => readdirSync(join(spool, 'daemon/windows')).filter((name) => !name.startsWith('.'));
  for (let before = waiting(); ; await sleep(1)) {
    const now = waiting();
    if (now.length > 0 && before.some((name) => !now.includes(name))) return;
    if (now.length === 0 && before.length > 0) addWindows();
    before = now;
  }
}

test('kill -9 of the daemon in mid-stream loses and doubles nothing', async () => {
  const { spool, addWindows, finish } = busySpool('killed-daemon');
  const start = () => startFleetflame(['agent', '--server', server.grpcAddress, '--spool', spool]);
  for (let crash = 0; crash < CRASHES; crash++) {
    const daemon = start();
    await daemon.waitForOutput(/Connected/);
    addWindows();
    await midStream(spool, addWindows);
    await sleep(crash * 7);
    await daemon.stop('SIGKILL');
  }
  const daemon = start();
  await finish();
  expect(await daemon.stop()).toBe(0);
});

test('what a daemon drops between kills, and a backlog that has expired, are in the answers about their time', async () => {
  const spool = temporaryFolder();
  const run = new MadeUpRun(spool, { service: 'outage' });
  const away = await brokenServer();
  for (let crash = 0; crash < CRASHES / 2; crash++) {
    const daemon = startFleetflame(['agent', '--server', away, '--spool', spool, '--spool-limit', '20KB']);
    for (let i = 0; i < 100; i++) run.addWindow(distinctStacks(50, `w${i}`));
    await daemon.waitForOutput(/Dropped the oldest/);
    await sleep(crash * 7);
    await daemon.stop('SIGKILL');
  }
  run.publish(run.nextName(), windowFile(distinctStacks(7), Date.now() - 10 * DAY_MS));
  await (await testDaemon(server.grpcAddress, spool, { spoolLimitBytes: 1e9 })).daemon.flush(60_000);

  const { samples, droppedSamples, warnings } = await functionsOf('outage');
  expect([samples + droppedSamples, warnings.join()]).toEqual([run.samples, expect.stringContaining('--spool-limit')]);
  const then = await server.get('functions', { query: 'cpu{service_name="outage"}', from: 'now-11d', to: 'now-9d' });
  expect(then).toMatchObject({ samples: 0, droppedSamples: 7 });
  expect(then.warnings.join()).toContain('--window-days');
});

test('kill -9 of ingest in mid-stream loses and doubles nothing', async () => {
  const { spool, addWindows, finish } = busySpool('killed-ingest');
  let ingest = await startServer({ role: 'ingest', databaseUrl: server.options.databaseUrl });
  onTestFinished(async () => void (await ingest.stop()));
  const { daemon, messages } = await testDaemon(ingest.grpcAddress, spool);
  // It then reconnects without long pauses.
  await daemon.flush(0);
  for (let crash = 0; crash < CRASHES / 2; crash++) {
    addWindows();
    await midStream(spool, addWindows);
    await ingest.stop('SIGKILL');
    ingest = await startServer(ingest.options);
  }
  await finish();
  expect(messages.join()).toContain('Windows are kept');
});
