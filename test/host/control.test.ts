import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { compileWorkloads, defaultJdk } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { startOnPostgres, startServer } from '../support/server.ts';
import { addRule, standings, switchSampling, totalOf } from './control-client.ts';
import { listJvms, testDaemon, testJvm } from './support.ts';

const WINDOW_MS = 300;
/** Works for a moment and then rests, over and over. */
const WORK = ['Scenes', ...Array(1500).fill(['burn=20', 'sleep=80']).flat()];

test('a rule adds wall to a running JVM, and a stop of the fleet holds across restarts with the server down', async () => {
  let server = await startOnPostgres();
  onTestFinished(async () => void (await server.stop()));
  const { grpcAddress, options } = server;
  const [spool, runsFolder] = [temporaryFolder(), temporaryFolder()];
  const agent = `service=shop,spool=${spool},types=cpu,window=${WINDOW_MS}ms`;
  const stateOfJvms = () => expect.poll(async () => (await server.get('agents')).jvms.map(({ state }) => state));
  const java = [join(defaultJdk().home, 'bin/java'), '-cp', await compileWorkloads(), 'Scenes', 'burn=200'];
  const run = () =>
    fleetflame(['run', '--service', 'batch', '--server', grpcAddress, '--', ...java], { env: { TMPDIR: runsFolder } });

  const first = await testJvm({ command: WORK, agent });
  const { daemon } = await testDaemon(grpcAddress, spool);
  await expect.poll(() => totalOf(server, 'cpu')).toBeGreaterThan(0);
  expect(await totalOf(server, 'wall')).toBe(0);
  const { id } = await addRule(server, {
    selector: '{service_name="shop"}',
    types: ['cpu', 'wall'],
    intervals: { wall: '10ms' },
  });
  await standings(server, id).toEqual(['applied: ']);
  await expect.poll(() => totalOf(server, 'wall')).toBeGreaterThan(0);

  await switchSampling(server, '*', 'off');
  await stateOfJvms().toEqual(['switched-off']);
  const stoppedMs = Date.now();
  expect(await listJvms('shop')).toContainEqual(expect.objectContaining({ pid: first.pid, switchedOff: true }));
  await sleep(3 * WINDOW_MS);
  await first.stop();
  await stateOfJvms().toEqual(['ended-abruptly']);
  expect(await server.get('agents')).toMatchObject({ jvms: [{ lostSeconds: 0, droppedSamples: 0 }] });
  const told = { code: 0, stderr: expect.stringMatching(/^fleetflame: Sampling of batch is switched off[^\n]*\n$/) };
  expect(await run()).toMatchObject(told);
  await Promise.all([server.stop(), daemon.stop()]);

  await testJvm({ command: WORK, agent });
  const runFile = (name: string) => join(spool, 'v1', readdirSync(join(spool, 'v1'))[0] ?? '', name);
  await expect.poll(() => JSON.parse(readFileSync(runFile('applied.json'), 'utf8'))).toMatchObject({ sampling: false });
  const restarted = await testDaemon(grpcAddress, spool);
  await expect.poll(() => existsSync(runFile('control'))).toBe(true);
  expect(await run()).toMatchObject(told);

  server = await startServer(options);
  await restarted.daemon.flush(0);
  await stateOfJvms().toContain('switched-off');
  expect([await totalOf(server, 'cpu', stoppedMs), await totalOf(server, 'wall', stoppedMs)]).toEqual([0, 0]);
  await switchSampling(server, '*', 'on');
  await expect.poll(() => totalOf(server, 'wall', stoppedMs)).toBeGreaterThan(0);
});
