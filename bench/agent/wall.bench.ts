import { nanosIn, readRun, stacksOf, startProfiled } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { allThreadsCpuNanos } from './meter.ts';
import { keepRunning } from './programs.ts';

const THREADS = 2000;
const PARK = 'java.util.concurrent.locks.LockSupport.park';

/** The whole process's CPU as a share of a core, and the share of the idle threads' time that wall shows. */
async function measure(types: string, seconds: number): Promise<{ corePercent: number; seenPercent: number }> {
  const spool = temporaryFolder();
  const jvm = await startProfiled(spool, {
    jdk: await findJdk(25),
    agent: `types=${types}`,
    command: ['Scenes', `idleThreads=${THREADS}`, 'await'],
  });
  await jvm.printed('waiting');
  const idleSinceMs = performance.now();
  await keepRunning(jvm, seconds / 4);
  const [startMs, before] = [performance.now(), allThreadsCpuNanos(jvm)];
  await keepRunning(jvm, seconds);
  const [endMs, after] = [performance.now(), allThreadsCpuNanos(jvm)];
  const idleMs = performance.now() - idleSinceMs;
  await jvm.stop('SIGTERM');
  const seenNanos = nanosIn(stacksOf(readRun(spool, jvm), 'wall'), PARK);
  return { corePercent: (after - before) / (endMs - startMs) / 1e4, seenPercent: seenNanos / THREADS / idleMs / 1e4 };
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 4 : 40;
  const without = await measure('-wall', seconds);
  const all = await measure('+wall', seconds);
  const added = all.corePercent - without.corePercent;
  console.log(`The CPU of a whole JVM with ${THREADS} parked threads, as a share of one core, over ${seconds} s on JDK 25. The time
seen is a little over 100% because the threads start one by one, before the clock does.\n`);
  const percents = [without.corePercent, all.corePercent, added, all.seenPercent].map((each) => `${each.toFixed(2)}%`);
  printTable(
    ['Without wall', 'With wall', 'Added', 'Idle time seen', 'Adds under 1%'],
    [[...percents, verdict(added < 1)]],
  );
}
