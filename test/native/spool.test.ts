import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { sum } from '../../profile/model.ts';
import { VERSION } from '../../runtime/package.ts';
import { startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { nanosIn, profile, readRun, runFolders, startProfiled, windowFiles } from './profiled-run.ts';

test('run.json identifies the JVM and holds no secrets, and windows follow one another', async () => {
  const before = Date.now();
  const run = await profile({
    agent: 'service=a%2C "shop",label.env=prod,label.k8s.zone=a,window=100ms',
    jvmArgs: ['-Dpassword=hunter2'],
    env: { OTEL_SERVICE_NAME: 'otel', OTEL_RESOURCE_ATTRIBUTES: 'service.version=1.4', TOKEN: 'hunter2' },
    command: ['Scenes', 'sleep=400'],
  });
  expect(run.info).toMatchObject({
    runId: basename(run.folder),
    pidNamespace: Number(/\d+/.exec(readlinkSync('/proc/self/ns/pid'))[0]),
    agentVersion: VERSION,
    service: 'a, "shop"',
    labels: { env: 'prod', 'k8s.zone': 'a' },
    javaVersion: expect.stringMatching(/^\d+/),
    mode: 'async',
    attachedLate: false,
    controllable: true,
    intervalNanos: 10e6,
    windowNanos: 100e6,
    javaCommand: 'Scenes',
    otelServiceName: 'otel',
    otelResourceAttributes: 'service.version=1.4',
  });
  expect(JSON.stringify(run.info)).not.toMatch(/hunter2|sleep=/);
  expect(run.info.jvmStartMs).toBeGreaterThan(before - 1000);
  expect(run.info.jvmStartMs).toBeLessThanOrEqual(run.windows[0].startMs);
  expect(statSync(run.folder).mode & 0o777).toBe(0o700);
  expect(run.end).toMatchObject({ windows: run.windows.length, droppedWindows: 0 });
  expect(basename(run.windows[1].file)).toBe('00000001.cpu.pprof');
  for (const [index, window] of run.windows.slice(1).entries()) {
    expect(Math.abs(run.windows[index].startMs + run.windows[index].durationMs - window.startMs)).toBeLessThan(100);
  }
});

test.each([
  ['exit=7', 7],
  ['halt=8', 8],
  ['await', 143],
])('the last window is written on %s', async (scene, status) => {
  const spool = temporaryFolder();
  const jvm = await startProfiled(spool, { command: ['Scenes', 'burn=100', scene] });
  if (scene === 'await') await jvm.printed('waiting').then(() => jvm.stop('SIGTERM'));
  expect(await jvm.exited).toBe(status);
  const run = readRun(spool, jvm);
  expect(run.end).toBeDefined();
  expect(nanosIn(run.stacks, 'Scenes.burn')).toBeGreaterThan(0);
});

test.each([
  ['interval=fast', "bad option 'interval=fast': give a time from 1ms to 1s"],
  ['spool=/proc/none', 'cannot use the spool /proc/none'],
])('with %s it says why, and the program runs', async (agent, message) => {
  const jvm = await startJvm({ agent, command: ['Scenes', 'printThreads'] });
  expect(await jvm.exited).toBe(0);
  expect(jvm.stdout).toBe('threads 1\n');
  expect(jvm.stderr).toContain(message);
});

test('with no daemon, the oldest windows and the oldest ended runs make room, and are counted', async () => {
  const spool = temporaryFolder();
  const agent = 'types=cpu,spool-limit=16k,window=100ms';
  const live = await startProfiled(spool, { agent, command: ['Scenes', 'await'] });
  const first = await profile({ agent, command: ['Scenes', 'burn=1000'] }, spool);
  expect(first.windows.length).toBeLessThanOrEqual(4);
  expect(first.end.droppedWindows).toBe(first.end.windows - first.windows.length);
  expect(first.end.droppedSamples).toBeGreaterThan(0);
  expect(first.windows.at(-1).comments.dropped_windows).toBe(`${first.end.droppedWindows}`);

  await profile({ agent, command: ['Scenes'] }, spool);
  const third = await profile({ agent: 'types=cpu,spool-limit=16k', command: ['Scenes'] }, spool);
  expect(existsSync(first.folder)).toBe(false);
  expect(third.windows[0].comments.evicted_windows).toBe(`${first.windows.length}`);
  await live.stop('SIGTERM');
  expect(readRun(spool, live).end.droppedWindows).toBe(
    readRun(spool, live).end.windows - readRun(spool, live).windows.length,
  );
});

test('each type counts its own dropped samples', async () => {
  const run = await profile({ agent: 'spool-limit=16k,window=100ms', command: ['Scenes', 'garbage=2', 'burn=1000'] });
  const { dropped_samples, dropped_samples_of_type } = run.windows.at(-1).comments;
  expect(Number(dropped_samples_of_type)).toBeGreaterThan(0);
  expect(Number(dropped_samples_of_type)).toBeLessThan(Number(dropped_samples));
  expect(sum(Object.values(run.end.droppedByType))).toBe(run.end.droppedSamples);
  expect(run.end.droppedByType.cpu).toBeGreaterThanOrEqual(Number(dropped_samples_of_type));
});

test('the newest of the evicted runs keep what tells whose windows they had, and when', async () => {
  const spool = temporaryFolder();
  const folders = [3000, 2000, 1000].map((endSeconds) => {
    const folder = join(spool, 'v1', String(endSeconds).repeat(8));
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'run.json'), '{}');
    for (const type of ['cpu', 'lock']) writeFileSync(join(folder, `00000000.${type}.pprof`), Buffer.alloc(100_000));
    utimesSync(folder, endSeconds, endSeconds);
    return folder;
  });
  await (await startJvm({ agent: `spool=${spool},spool-limit=200k`, command: ['Scenes'] })).exited;
  const [whole, named, gone] = folders;
  expect([readdirSync(whole).length, existsSync(gone)]).toEqual([3, false]);
  expect(readdirSync(named).sort()).toEqual(['evicted.json', 'run.json']);
  expect(JSON.parse(readFileSync(join(named, 'evicted.json'), 'utf8'))).toEqual({ endMs: 2e6, types: 'cpu+lock' });
  expect(statSync(named).mtimeMs).toBe(2e6);
});

test('windows that cannot be written are counted, and a deleted spool is made again', async () => {
  const spool = join(temporaryFolder(), 'spool');
  const jvm = await startJvm({ agent: `spool=${spool},window=100ms`, command: ['Scenes', 'await'] });
  await jvm.printed('waiting');
  jvm.child.kill('SIGSTOP');
  rmSync(spool, { recursive: true, maxRetries: 5 });
  writeFileSync(spool, 'in the way');
  jvm.child.kill('SIGCONT');
  await expect.poll(() => jvm.stderr).toContain('Windows are dropped meanwhile');
  rmSync(spool);
  await expect.poll(() => runFolders(spool).flatMap(windowFiles).length).toBeGreaterThan(0);
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  expect(readRun(spool, jvm).end.droppedWindows).toBeGreaterThan(0);
});

test('a full disk costs windows, not the program', async () => {
  const spool = temporaryFolder();
  const mount = `mount -t tmpfs -o size=12k tmpfs ${spool} && exec "$@"`;
  const jvm = await startJvm({
    wrapper: ['unshare', '--map-root-user', '--mount', 'sh', '-c', mount, 'sh'],
    agent: `spool=${spool},window=100ms`,
    command: ['Scenes', 'await', 'printThreads'],
  });
  await expect.poll(() => jvm.stderr).toContain('No space left on device');
  jvm.resume();
  expect(await jvm.exited).toBe(0);
  expect(jvm.stdout).toContain('threads 1');
});

test('a spool made for several users stays open to them', async () => {
  const spool = join(temporaryFolder(), 'shared');
  mkdirSync(spool);
  chmodSync(spool, 0o1777);
  const run = await profile({ command: ['Scenes'] }, spool);
  expect([join(spool, 'v1'), run.folder].map((path) => statSync(path).mode & 0o7777)).toEqual([0o1777, 0o700]);
});
