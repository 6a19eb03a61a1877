import { collectorsOf } from '../../test/native/peers.ts';
import { profile } from '../../test/native/profiled-run.ts';
import { attachAfter, attachNativeThreads, exitAfter, stress } from '../../test/native/stress.ts';
import { findJdk, JDK_VERSIONS } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';

async function stressOneJdk(version: number, seconds: number, restarts: number): Promise<(string | number)[]> {
  const jdk = await findJdk(version);
  const collectors = collectorsOf(jdk);
  const randomMs = (most: number): number => Math.floor(Math.random() * most);
  let [samples, attached, failures] = [0, 0, 0];
  const report = (error: Error): void => {
    failures++;
    console.error(`JDK ${version}: ${error.message}`);
  };
  for (const collector of collectors) {
    await stress(jdk, collector, Math.round((seconds * 1000) / collectors.length)).then((run) => {
      samples += run.stacks.reduce((sum, stack) => sum + stack.count, 0);
    }, report);
  }
  await profile({ jdk, agent: 'mode=safepoint,interval=1ms', command: ['Stress', '1500'] }).catch(report);
  await attachNativeThreads(jdk).catch(report);
  for (let i = 0; i < restarts; i++) {
    await exitAfter(jdk, randomMs(500), i % 2 === 0).catch(report);
    if (await attachAfter(jdk, randomMs(300), randomMs(999)).catch(report)) attached++;
  }
  return [
    version,
    collectors.join(', '),
    samples,
    restarts,
    `${attached} of ${restarts}`,
    failures,
    verdict(failures === 0),
  ];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const [seconds, restarts] = quick ? [3, 1] : [300, 20];
  const rows = await Promise.all(
    (quick ? [25] : JDK_VERSIONS).map((version) => stressOneJdk(version, seconds, restarts)),
  );
  console.log(`${seconds} s of Stress.java on each JDK, all at the same time, with all types, changing control and probes, beside async-profiler (Parallel)
or the flight recorder (the others). Then safepoint mode, native threads that attach, and exits and attaches at random
moments; some attaches race with the exit.\n`);
  printTable(['JDK', 'Collectors', 'Samples', 'Exits', 'Attaches in time', 'Crashes or hangs', 'None'], rows);
}
