import { chmodSync, chownSync, cpSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { ScriptedIngest } from '../host/scripted-ingest.ts';
import { listJvms, testDaemon, testJvm, uniqueService } from '../host/support.ts';
import { findJdk, JDK_VERSIONS } from '../support/jdks.ts';
import { compileWorkloads, type JvmOptions } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';

const NOBODY = 65534;

beforeAll(async () => {
  for (const version of JDK_VERSIONS) await findJdk(version);
});

async function attachAndProfile(spool: string, options: Partial<JvmOptions>) {
  const service = uniqueService();
  const jvm = await testJvm({
    command: ['Scenes', 'await', 'burn=300'],
    env: { OTEL_SERVICE_NAME: service },
    ...options,
  });
  await jvm.printed('waiting');
  expect(await fleetflame(['attach', `${jvm.pid}`, '--spool', spool])).toMatchObject({ code: 0, stderr: '' });
  expect(await listJvms(service)).toMatchObject([{ profiled: true }]);
  jvm.resume();
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'waiting\n']);

  const ingest = await new ScriptedIngest().start();
  const { daemon } = await testDaemon(ingest.address, spool);
  await daemon.flush(60_000);
  const [report] = daemon.status().jvms;
  expect(report).toMatchObject({ service, state: JvmState.ENDED, attachedLate: true, mode: 'async' });
  expect(report.samples).toBeGreaterThan(20);
  return report;
}

test.each(JDK_VERSIONS)('attaches to JDK %i', async (version) => {
  const { javaVersion } = await attachAndProfile(temporaryFolder(), { jdk: await findJdk(version) });
  expect(javaVersion).toMatch(new RegExp(`^(1\\.)?${version}\\b`));
});

test.each(['-Xrs', '-XX:-UsePerfData'])('attaches with %s; as root, to the JVM of another user', async (option) => {
  const [spool, classes] = [temporaryFolder(), temporaryFolder()];
  cpSync(await compileWorkloads(), classes, { recursive: true });
  chmodSync(classes, 0o755);
  const isRoot = process.geteuid?.() === 0;
  if (isRoot) chownSync(spool, NOBODY, NOBODY);
  const wrapper = isRoot ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'] : [];
  await attachAndProfile(spool, { wrapper, jvmArgs: [option], classPath: [classes], cwd: classes });
});

test('a JVM that forbids dynamic agents is left alone, and ps says so', async () => {
  const service = uniqueService();
  const jvmArgs = ['-XX:-EnableDynamicAgentLoading', `-Dspring.application.name=${service}`];
  const jvm = await testJvm({ command: ['Scenes', 'await'], jdk: await findJdk(25), jvmArgs });
  await jvm.printed('waiting');
  expect(await listJvms(service)).toMatchObject([{ reason: expect.stringContaining('EnableDynamicAgentLoading') }]);
});
