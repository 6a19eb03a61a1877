import { existsSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import type { Jdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { readApplied, writeControl } from './control.ts';
import { nanosIn, runFolders, type Stack, startProfiled, windowsOf } from './profiled-run.ts';

const SITE_BYTES = 32 << 20;
const PATIENCE = { timeout: 30_000 };

/** The environment of a JVM that allocates with Debian's jemalloc. */
export function jemallocEnv(): Record<string, string> {
  const path = `/usr/lib/${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-linux-gnu/libjemalloc.so.2`;
  if (!existsSync(path)) throw new Error('Install jemalloc (apt install libjemalloc2): a test runs a JVM on it.');
  return { LD_PRELOAD: path };
}

/** Turns live_native on in a running NativeLeaks.java, and holds each site against what the program kept there. */
export async function expectTrueNativeBytes(jdk: Jdk, env?: Record<string, string>): Promise<void> {
  const spool = temporaryFolder();
  const jvmArgs = ['-Xmx256m', '-XX:TieredStopAtLevel=1'];
  const jvm = await startProfiled(spool, {
    jdk,
    agent: 'types=cpu,window=100ms',
    jvmArgs,
    env,
    command: ['NativeLeaks'],
  });
  onTestFinished(async () => void (await jvm.stop()));
  await jvm.printed('waiting');
  const [folder] = runFolders(spool);
  const setTypes = async (revision: string, types: string): Promise<void> => {
    writeControl(folder, [`revision=${revision}`, `types=${types}`]);
    await expect.poll(() => readApplied(folder), PATIENCE).toMatchObject({ revision, problems: [] });
  };
  const nextSnapshot = async (): Promise<Stack[]> => {
    const nowMs = Date.now();
    const find = () => windowsOf({ folder }, 'live_native').find(({ startMs }) => startMs > nowMs);
    await expect.poll(find, PATIENCE).toBeDefined();
    return find()?.stacks ?? [];
  };
  const snapshotOnce = (text: string): Promise<Stack[]> => {
    jvm.resume();
    return jvm.printed(text).then(nextSnapshot);
  };

  await setTypes('on', '+live_native');
  const leaked = await snapshotOnce('leaked');
  for (const site of ['buffers', 'unsafe', 'deflaters', 'library']) {
    expect(Math.abs(nanosIn(leaked, `NativeLeaks.${site}`) / SITE_BYTES - 1), site).toBeLessThan(0.2);
  }
  expect(nanosIn(leaked, 'NativeLeaks.decoy') + nanosIn(leaked, 'NativeLeaks.early')).toBeLessThan(0.05 * SITE_BYTES);
  expect(nanosIn(leaked, 'Java_java_util_zip_Deflater_init')).toBeGreaterThan(0.8 * SITE_BYTES);
  expect(leaked.filter(({ frames }) => frames[0].file.includes('fleetflame'))).toEqual([]);

  const freed = await snapshotOnce('freed');
  expect(nanosIn(freed, 'NativeLeaks.unsafe')).toBeLessThan(0.05 * SITE_BYTES);
  expect(nanosIn(freed, 'NativeLeaks.buffers')).toBeGreaterThan(0.8 * SITE_BYTES);

  await setTypes('off', 'cpu');
  await setTypes('again', 'live_native');
  expect(nanosIn(await nextSnapshot(), 'NativeLeaks.buffers')).toBe(0);
  jvm.resume();
  expect(await jvm.exited).toBe(0);
}
