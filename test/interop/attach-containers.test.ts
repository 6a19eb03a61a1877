import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseAttachRule } from '../../agent/host/attach/attach-rules.ts';
import { sum } from '../../profile/model.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { packagePath } from '../../runtime/package.ts';
import { inContainer } from '../host/namespaces.ts';
import { ScriptedIngest } from '../host/scripted-ingest.ts';
import { listJvms, testDaemon, testJvm, uniqueService } from '../host/support.ts';
import { AGENT_PATH, compileWorkloads, defaultJdk } from '../support/jvm.ts';
import { fleetflame, Process, temporaryFolder } from '../support/process.ts';

async function containedJvm(service: string, setUp?: string) {
  const env = { OTEL_SERVICE_NAME: service };
  const jvm = await testJvm({ command: ['Scenes', 'await', 'burn=300'], env, wrapper: inContainer(setUp) });
  await jvm.printed('waiting');
  return jvm;
}

test('attaches inside a container, finds it again after a restart, and gets the last window once it is gone', async () => {
  const [spool, service] = [temporaryFolder(), uniqueService()];
  const jvm = await containedJvm(service);
  const [{ pid }] = await listJvms(service);
  const ingest = await new ScriptedIngest().start();
  const options = { attach: [parseAttachRule(service)], attachOptions: 'window=10m' };
  const first = await testDaemon(ingest.address, spool, options);
  const state = () => ingest.statuses.at(-1)?.jvms.find((report) => report.service === service)?.state;
  await expect.poll(state).toBe(JvmState.PROFILED);
  await first.daemon.stop();

  const { daemon } = await testDaemon(ingest.address, spool, options);
  await daemon.flush(0);
  jvm.resume();
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'waiting\n']);
  await expect.poll(state).toBe(JvmState.ENDED);
  const cpuWindows = () => ingest.windows.filter(({ type }) => type === 'cpu');
  await expect.poll(cpuWindows).toMatchObject([{ service, labels: { pid: `${pid}` } }]);
  expect(sum(cpuWindows()[0].counts)).toBeGreaterThan(20);
});

test('a container with a read-only /tmp is not signalled, and the message says what to do', async () => {
  const service = uniqueService();
  const jvm = await containedJvm(service, 'mount -o remount,bind,ro /tmp');
  const [{ pid }] = await listJvms(service);
  const { code, stderr } = await fleetflame(['attach', `${pid}`]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/read-only.*-agentpath/)]);
  jvm.resume();
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'waiting\n']);
});

// The daemon's whole "host" is itself a container here, so it sees no JVM and no spool but this test's.
test('with no --spool, a daemon collects from ended JVMs and from containers, and attaches to none', async () => {
  const ingest = await new ScriptedIngest().start();
  const java = (agent: string, scenes: string) =>
    `'${join(defaultJdk().home, 'bin/java')}' ${agent && `'-agentpath:${AGENT_PATH}=${agent}'`} -cp "$CLASSES" Scenes ${scenes}`;
  const setUp = [
    java('service=ended', 'burn=100'),
    `${java('', 'sleep=170000')} &`,
    'mkdir /tmp/volume',
    `unshare --pid --mount --mount-proc --kill-child sh -c 'mount -t tmpfs tmpfs /tmp/volume; exec "$@"' sh ${java('service=contained,window=500ms,spool=/tmp/volume/spool', 'sleep=170000')} &`,
  ];
  const args = ['agent', '--server', ingest.address, '--state', '/tmp/state'];
  const [unshare, ...wrapper] = inContainer(setUp.join('\n'));
  const env = { CLASSES: await compileWorkloads() };
  const host = new Process(unshare, [...wrapper, packagePath('bin/fleetflame'), ...args], { env });
  onTestFinished(async () => void (await host.stop('SIGKILL')));

  const states = () => ingest.statuses.at(-1)?.jvms.map(({ service, state, reason }) => [service, state, reason]);
  await expect.poll(states).toEqual([
    ['contained', JvmState.PROFILED, ''],
    ['Scenes', JvmState.NOT_PROFILED, 'No --attach rule selects it'],
    ['ended', JvmState.ENDED, ''],
  ]);
  await expect
    .poll(() => new Set(ingest.windows.map(({ service }) => service)))
    .toEqual(new Set(['ended', 'contained']));
});
