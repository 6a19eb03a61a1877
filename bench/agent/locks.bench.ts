import { measureHolders } from '../../test/native/lock-watch.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { compileWorkloads, defaultJdk } from '../../test/support/jvm.ts';
import { startFleetflame, waitUntil } from '../../test/support/process.ts';
import { startOnPostgres } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';

/** From the moment that the threads block to the finding, with every setting at its default. */
async function secondsToFinding(): Promise<number> {
  const server = await startOnPostgres({ args: ['--summary-interval', '30s'] });
  const java = [`${defaultJdk().home}/bin/java`, '-cp', await compileWorkloads(), 'Deadlocks', 'healthy', 'mixed'];
  const run = startFleetflame(['run', '--service', 'bank', '--server', server.grpcAddress, '--', ...java]);
  try {
    await run.waitForOutput(/blocked/);
    const startMs = performance.now();
    await waitUntil(
      'the finding',
      async () => (await server.get<{ findingCount: number }>('findings')).findingCount > 0,
    );
    return (performance.now() - startMs) / 1000;
  } finally {
    await run.stop();
    await server.stop();
  }
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 4 : 30;
  const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
  console.log(`Holders of locks that three threads contend for, over ${seconds} s on JDK 25. Under one lock of each class they sleep,
and under another they compute. The total is held against the program's own clocks.\n`);
  printTable(
    ['Lock', 'Total', 'Holder sleeps', 'Holder computes', 'Work outside the lock', 'Not sampled'],
    (await measureHolders(await findJdk(25), seconds * 1000)).map((row) => [
      row.lockClass,
      ...[row.ofTruth, row.sleeping, row.computing, row.outside, row.unsampled].map(percent),
    ]),
  );
  const foundSeconds = await secondsToFinding();
  printTable(
    ['From a deadlock to its finding', 'Within a minute'],
    [[`${foundSeconds.toFixed(0)} s`, verdict(foundSeconds < 60)]],
  );
}
