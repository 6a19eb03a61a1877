import { expect, test } from 'vitest';
import { sum } from '../../profile/model.ts';
import { defaultJdk, startJvm } from '../support/jvm.ts';
import { temporaryFolder } from '../support/process.ts';
import { attach } from './attach.ts';
import { profile, readRun, runFolders, windowFiles } from './profiled-run.ts';
import { expectTrueSignals, runCollecting, signalValues } from './signals.ts';

test('signals agree with the log, and add no safepoint', async () => {
  const run = await runCollecting(defaultJdk(), 'G1', 600, { jvmArgs: ['-XX:+PerfDisableSharedMem'] });
  expectTrueSignals(run, 'G1');
  const total = (name) => sum(signalValues(run, name));
  expect(total('gc_old_collections')).toBeGreaterThanOrEqual(2);
  expect(total('gc_collections')).toBeGreaterThan(total('gc_old_collections'));
  expect(total('safepoint_time')).toBeGreaterThan(total('gc_pause'));
  expect(total('safepoints')).toBeGreaterThanOrEqual(run.loggedPauses);
  expect(signalValues(run, 'loaded_classes').at(-1)).toBeGreaterThan(300);
  expect(run.safepoints.filter((name) => !/^(G1|CGC|Cleanup|ICBufferFull|\w+Bias\w*)/.test(name))).toEqual([]);
});

test("with none of HotSpot's counters, and in safepoint mode, what is unknown is left out", async () => {
  const options = { jvmArgs: ['-XX:-UsePerfData', '-Xcheck:jni'], agent: 'mode=safepoint' };
  const run = await runCollecting(defaultJdk(), 'Parallel', 100, options);
  expectTrueSignals(run, 'Parallel');
  expect(['safepoints', 'safepoint_time', 'loaded_classes'].flatMap((name) => signalValues(run, name))).toEqual([]);
});

test('threads that end keep their time in the run queue', async () => {
  const run = await profile({ agent: '', jvmArgs: ['-XX:TieredStopAtLevel=1'], command: ['Signals', 'crowd=400'] });
  const waitedNanos = Number(/waited (\d+)/.exec(run.jvm.stdout)[1]);
  const share = sum(signalValues(run, 'run_queue')) / waitedNanos;
  expect(share).toBeGreaterThan(0.85);
  expect(share).toBeLessThan(2);
  expect(signalValues(run, 'heap_after_gc')).not.toContain(0);
});

test('after a late attach, sums count from the attach', async () => {
  const spool = temporaryFolder();
  const jvmArgs = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
  const jvm = await startJvm({ jvmArgs, command: ['Scenes', 'garbage=2', 'await', 'garbage=1'] });
  await jvm.printed('waiting');
  expect(await attach(jvm, `spool=${spool},window=200ms`)).toBe(0);
  await expect.poll(() => windowFiles(runFolders(spool)[0]).length).toBeGreaterThan(0);
  jvm.resume();
  await jvm.exited;
  const run = readRun(spool, jvm);
  expect(sum(signalValues(run, 'gc_old_collections'))).toBe(1);
  expect(sum(signalValues(run, 'gc_pause'))).toBeGreaterThan(0);
  expect(signalValues(run, 'heap_after_gc').at(-1)).toBeGreaterThan(9e6);
});
