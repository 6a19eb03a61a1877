import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { deliver } from '../host/support.ts';
import { defaultJdk } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { readApplied, writeControl } from './control.ts';
import { expectTrueLiveHeap, MB, SMALL_JVM } from './live-heap.ts';
import { nanosIn, readRun, runFolders, startProfiled, windowsOf } from './profiled-run.ts';

const G1 = ['-XX:+UseG1GC'];

test('live is true beside a decoy and a rare alloc, and names a class that it lets unload', async () => {
  await expectTrueLiveHeap(defaultJdk(), G1, 'types=alloc+live,alloc-interval=1g');
});

test('live lets G1 free humongous garbage, and its last window outlives the JVM', async () => {
  const spool = temporaryFolder();
  const log = `${spool}/gc.log`;
  const jvm = await startProfiled(spool, {
    agent: 'types=cpu,window=100ms',
    jvmArgs: [...SMALL_JVM, ...G1, '-Xms128m', `-Xlog:gc:file=${log}`, '-XX:+ExitOnOutOfMemoryError'],
    command: ['Leaks', 'await=1', `chunk=${MB}`, 'leak=20', 'gc', 'await=2', 'chunk=4096', 'exhaust'],
  });
  await jvm.printed('waiting 1');
  const [folder] = runFolders(spool);
  writeControl(folder, ['types=+live']);
  await expect.poll(() => readApplied(folder)?.types).toContain('live');
  jvm.resume();
  await jvm.printed('waiting 2');
  const lastHeld = (): number => nanosIn(windowsOf({ folder }, 'live').at(-1)?.stacks ?? [], 'Leaks.leak');
  await expect.poll(lastHeld).toBeGreaterThan(0);
  // With a weak reference to each, the decoy's arrays would outlive every young collection.
  const afterYoung = [...readFileSync(log, 'utf8').matchAll(/Pause Young.*->(\d+)M/g)].map(([, left]) => Number(left));
  expect(Math.max(...afterYoung)).toBeLessThan(48);

  jvm.resume();
  expect(await jvm.exited).toBe(3);
  expect(readRun(spool, jvm).end).toBeUndefined();
  expect(lastHeld()).toBeGreaterThan(50 * MB);
  const { ingest } = await deliver(spool);
  const sent = ingest.windows.filter(({ type, lossCause }) => type === 'live' && !lossCause);
  expect(sent.length).toBeGreaterThan(1);
  for (const { labels } of sent) expect(labels.attached_late).toBe('true');
});
