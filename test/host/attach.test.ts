import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { attachAgent } from '../../agent/host/attach/attach.ts';
import { parseAttachRule } from '../../agent/host/attach/attach-rules.ts';
import { DeathWatch } from '../../agent/host/attach/death-watch.ts';
import { inspectJvm } from '../../agent/host/discovery/inspect.ts';
import { openJvmSpools } from '../../agent/host/discovery/jvm-spools.ts';
import { readStat, readStatus } from '../../agent/host/discovery/proc.ts';
import { JvmState } from '../../proto/gen/fleetflame/v1/status_pb.ts';
import { compileWorkloads, defaultJdk, execute, Jvm } from '../support/jvm.ts';
import { fleetflame, temporaryFolder } from '../support/process.ts';
import { ScriptedIngest } from './scripted-ingest.ts';
import { brokenServer, listJvms, testDaemon, testJvm, uniqueService, waitingJvm } from './support.ts';

test('ps and attach: a jar gives the name and version, and a second attach is refused', async () => {
  const [folder, spool, service] = [temporaryFolder(), temporaryFolder(), uniqueService()];
  const bin = join(defaultJdk().home, 'bin');
  const [manifest, jar] = [join(folder, 'manifest'), join(folder, 'app-3.jar')];
  writeFileSync(manifest, `Main-Class: Scenes\nImplementation-Title: ${service}\nImplementation-Version: 3.1.4\n`);
  await execute(join(bin, 'jar'), ['cfm', jar, manifest, '-C', await compileWorkloads(), '.']);
  const jvm = new Jvm(spawn(join(bin, 'java'), ['-jar', jar, 'await', 'burn=300', 'await']));
  onTestFinished(async () => void (await jvm.stop()));
  await jvm.printed('waiting');
  // As a deployment would.
  rmSync(jar);
  const reason = expect.stringContaining(`fleetflame attach ${jvm.pid}`);
  expect(await listJvms(service)).toMatchObject([{ pid: jvm.pid, command: jar, profiled: false, reason }]);

  const attach = ['attach', `${jvm.pid}`, '--spool', spool, '--label', 'team=a b', '--options'];
  const refused = await fleetflame([...attach, 'interval=soon']);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('refused its options') });
  expect(await fleetflame([...attach, 'window=200ms'])).toMatchObject({ code: 0, stderr: '' });
  expect(await fleetflame([...attach, 'window=1s'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('already'),
  });
  expect(await listJvms(service, '--spool', spool)).toMatchObject([{ profiled: true, mode: 'async' }]);

  const ingest = await new ScriptedIngest().start();
  const { daemon } = await testDaemon(ingest.address, spool);
  jvm.resume();
  await expect.poll(() => daemon.status().jvms[0]?.samples).toBeGreaterThan(20);
  await expect
    .poll(() => ingest.windows[0])
    .toMatchObject({
      service,
      labels: { version: '3.1.4', team: 'a b', attached_late: 'true' },
    });
  jvm.resume();
  expect([await jvm.exited, jvm.stdout]).toEqual([0, 'waiting\nwaiting\n']);
});

test('a program behind a launcher has the same name in ps and in its windows, and other programs keep theirs', async () => {
  const [folder, spool, service] = [temporaryFolder(), temporaryFolder(), uniqueService()];
  const bin = join(defaultJdk().home, 'bin');
  const [manifest, launcher, own] = ['manifest', 'quarkus-run.jar', 'own-name.jar'].map((name) => join(folder, name));
  writeFileSync(manifest, `Main-Class: Scenes\nImplementation-Title: ${service}-title\n`);
  await execute(join(bin, 'jar'), ['cfm', launcher, manifest, '-C', await compileWorkloads(), '.']);
  copyFileSync(launcher, own);
  const start = (jar: string, jvmArgs: string[], env = {}, args: string[] = []) =>
    testJvm({ command: ['-jar', jar, 'await', ...args], agent: `spool=${spool}`, jvmArgs, env });
  const jvms = await Promise.all([
    start(launcher, []),
    start(launcher, [`-Dotel.service.name=${service}-property`]),
    start(launcher, [], { QUARKUS_APPLICATION_NAME: `${service}-variable` }),
    start(launcher, [], { SPRING_APPLICATION_NAME: 'weaker' }, [
      `--spring.application.name=${service}-argument`,
      'secret',
    ]),
    start(own, [`-Dotel.service.name=${service}`]),
  ]);
  await Promise.all(jvms.map((jvm) => jvm.printed('waiting')));
  const names = [...['title', 'property', 'variable', 'argument'].map((source) => `${service}-${source}`), 'own-name'];
  const seen = await Promise.all(jvms.map(({ pid }) => inspectJvm(readStat(pid))));
  expect(seen.map((jvm) => jvm.service)).toEqual(names);
  await Promise.all(jvms.map((jvm) => jvm.stop()));
  const { daemon } = await testDaemon(await brokenServer(), spool);
  await daemon.flush(0);
  expect(jvms.map(({ pid }) => daemon.status().jvms.find((jvm) => jvm.pid === pid)?.service)).toEqual(names);
});

test('what is not a JVM ready for it is never signalled', async () => {
  const script = "process.on('SIGQUIT', () => process.exit(3)); console.log('ready'); process.stdin.resume()";
  const impostor = spawn(process.execPath, ['-e', script], { argv0: 'java' });
  const impostorEnded = once(impostor, 'exit');
  await once(impostor.stdout, 'data');
  const service = uniqueService();
  const [disabled, deaf] = await Promise.all([
    waitingJvm(service, { jvmArgs: ['-XX:+DisableAttachMechanism'] }),
    waitingJvm(service, { jvmArgs: ['-Xrs'] }),
  ]);
  // With -Xrs, SIGQUIT would kill the JVM, and there is no other way to make it listen again.
  await expect.poll(() => rmSync(`/tmp/.java_pid${deaf.pid}`)).toBeUndefined();

  const pids = [impostor.pid, disabled.pid, deaf.pid, 2 ** 22];
  const results = await Promise.all(pids.map((pid) => fleetflame(['attach', `${pid}`, '--spool', temporaryFolder()])));
  expect(results).toMatchObject(
    ['is not a JVM', 'DisableAttachMechanism', '-Xrs', 'no process'].map((cause) => ({
      code: 1,
      stderr: expect.stringContaining(cause),
    })),
  );
  impostor.stdin.end();
  expect(await impostorEnded).toEqual([0, null]);
  for (const jvm of [disabled, deaf]) {
    jvm.resume();
    expect([await jvm.exited, jvm.stdout]).toEqual([0, 'waiting\n']);
  }
});

test('rules pick JVMs; after a crash in a walk, but not after a kill, the next starts in safepoint mode', async () => {
  const [spool, service] = [temporaryFolder(), uniqueService()];
  const [crashing, killed, unselected, ...next] = await Promise.all([
    waitingJvm(`${service}-a`, { jvmArgs: ['-XX:-CreateCoredumpOnCrash'], command: ['faultInWalk', 'burn=20000'] }),
    waitingJvm(`${service}-b`),
    waitingJvm(`${service}-c`),
    waitingJvm(`${service}-a`),
    waitingJvm(`${service}-b`),
  ]);
  const ingest = await new ScriptedIngest().start();
  const start = (...conditions: string[]) => {
    const attach = [parseAttachRule([`service=${service}-*`, 'service!=*-c', ...conditions].join())];
    return testDaemon(ingest.address, spool, { attach, attachOptions: 'window=500ms' });
  };
  const first = await start(...next.map(({ pid }) => `pid!=${pid}`));
  const reported = ({ pid }: Jvm) => ingest.statuses.at(-1)?.jvms.find((jvm) => jvm.pid === pid);
  for (const jvm of [crashing, killed]) await expect.poll(() => reported(jvm)?.lastWindowUnixMs).toBeGreaterThan(0);
  for (const jvm of [crashing, killed])
    await expect.poll(() => first.messages.join()).toContain(`Attached to JVM ${jvm.pid}`);
  expect(reported(unselected)).toMatchObject({ state: JvmState.NOT_PROFILED, reason: 'No --attach rule selects it' });

  crashing.resume();
  await Promise.all([crashing.exited, killed.stop()]);
  // As when a container is replaced: only the daemon remembers.
  rmSync(join(spool, 'guard'), { recursive: true });
  for (const jvm of [crashing, killed]) await expect.poll(() => reported(jvm)?.state).toBe(JvmState.ENDED_ABRUPTLY);
  expect(reported(crashing)?.reason).toContain('in a stack walk');
  expect(reported(killed)?.lostMs).toBeGreaterThan(0);
  expect(reported(killed)?.lostMs).toBeLessThanOrEqual(500);

  await first.daemon.stop();
  await start();
  await expect.poll(() => next.map((jvm) => reported(jvm)?.mode)).toEqual(['safepoint', 'async']);
  expect(reported(next[0])?.modeReason).toMatch(/crash guard: JVM \d+ died/);
  expect(new Set(ingest.windows.map((window) => window.service))).toEqual(new Set([`${service}-a`, `${service}-b`]));
});

test('a JVM that exits during an attach has not died of it, and one that is killed may have', async () => {
  const jvms = await Promise.all([waitingJvm(uniqueService()), waitingJvm(uniqueService())]);
  const watches = await Promise.all(jvms.map(async ({ pid }) => new DeathWatch(await inspectJvm(readStat(pid)))));
  jvms[0].resume();
  await Promise.all([jvms[0].exited, jvms[1].stop()]);
  expect(await Promise.all(watches.map((watch) => watch.death()))).toEqual([
    undefined,
    { cause: expect.stringContaining('may have been killed') },
  ]);
});

// No JDK with -XX:AltTempDir is at hand, so this process plays the JVM's listener.
test('a JVM with another temporary folder is reached there, and gets its library and spool there', async () => {
  const tmpFolder = temporaryFolder();
  let request: string[] = [];
  const listener = createServer((socket) =>
    socket.once('data', (data) => {
      request = data.toString().split('\0');
      socket.end('0\nreturn code: 0\n');
    }),
  ).listen(join(tmpFolder, `.java_pid${process.pid}`));
  onTestFinished(() => void listener.close());
  const { pid } = process;
  const jvm = { ...readStat(pid), ...readStatus(pid), options: [], libc: '/libc.so.6', tmpFolder };
  expect(await attachAgent(jvm, {})).toEqual({ failure: '', mayRetry: false });
  const spool = join(tmpFolder, `fleetflame-${jvm.uid}`);
  expect(request).toEqual(['1', 'load', expect.stringContaining(`${spool}/lib/`), 'true', `spool=${spool}`, '']);
  expect(openJvmSpools(jvm).map(({ shownPath }) => shownPath)).toContain(`/proc/${pid}/root${spool}`);
});
