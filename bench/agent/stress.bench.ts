import { jemallocEnv } from '../../test/native/native-memory.ts';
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
    const env = collector === 'Z' ? jemallocEnv() : undefined;
    await stress(jdk, collector, Math.round((seconds * 1000) / collectors.length), env).then((run) => {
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

/** Takes `--seconds`, for each JDK. */
export async function run({ quick, seconds = quick ? 3 : 300 }: BenchOptions): Promise<void> {
  const restarts = Math.ceil(seconds / 15);
  const rows = await Promise.all(
    (quick ? [25] : JDK_VERSIONS).map((version) => stressOneJdk(version, seconds, restarts)),
  );
  console.log(`${seconds} s of Stress.java on each JDK, all at the same time, with all types turned on and off at random, probes and named work, beside async-profiler (Parallel)
or the flight recorder (the others), and on jemalloc with ZGC. Then safepoint mode, native threads that attach, and exits and attaches at random
moments; some attaches race with the exit.\n`);
  printTable(
    ['JDK', 'Collectors', 'Samples', 'Exits', 'Attaches in time', 'Crashes, hangs or false deadlocks', 'None'],
    rows,
  );
}
