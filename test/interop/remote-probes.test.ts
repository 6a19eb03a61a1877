import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { addRule, standings, switchSampling, totalOf } from '../host/control-client.ts';
import { testJvm } from '../host/support.ts';
import { startFleetflame, temporaryFolder } from '../support/process.ts';
import { startOnPostgres } from '../support/server.ts';

const WINDOW_MS = 300;
const CALLS = 7;

test('a probe turned on from the API counts calls exactly, and a stop of the fleet ends all samples', async () => {
  const server = await startOnPostgres();
  onTestFinished(async () => void (await server.stop()));
  const spool = temporaryFolder();
  const burns = Array(CALLS).fill('burn=20');
  const jvm = await testJvm({
    command: ['Scenes', 'await', ...burns, 'await', ...burns, 'printThreads', 'await'],
    agent: `service=shop,spool=${spool},window=${WINDOW_MS}ms`,
  });
  const daemon = startFleetflame(['agent', '--server', server.grpcAddress, '--spool', spool, '--allow-probes']);
  await jvm.printed('waiting');

  const { id } = await addRule(server, { selector: '{service_name="shop"}', probes: ['Scenes.burn'], expires: '10m' });
  await standings(server, id).toEqual(['applied: ']);
  jvm.resume();
  await expect.poll(() => totalOf(server, 'calls')).toBe(CALLS);

  await switchSampling(server, '*', 'off');
  await expect
    .poll(() => server.get('sampling/jvms', { service: '*' }))
    .toMatchObject({ jvms: [{ standing: 'applied' }] });
  const stoppedMs = Date.now();
  jvm.resume();
  await jvm.printed('threads');
  await sleep(3 * WINDOW_MS);
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  await expect
    .poll(() => server.get('agents'))
    .toMatchObject({ jvms: [{ state: 'ended' }], hosts: [{ spoolWindows: 0 }] });
  expect(await totalOf(server, 'calls')).toBe(CALLS);
  expect(await totalOf(server, 'cpu')).toBeGreaterThan(0);
  expect(await totalOf(server, 'cpu', stoppedMs)).toBe(0);
  await daemon.stop();
});
