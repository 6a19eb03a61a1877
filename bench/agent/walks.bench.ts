import { failedPercent, nanosIn, nanosOf, readRun } from '../../test/native/profiled-run.ts';
import { findJdk, JDK_VERSIONS } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { javac, jetty, keepRunning } from './programs.ts';

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 3 : 12;
  const rows: (string | number)[][] = [];
  for (const program of [javac, jetty]) {
    for (const version of quick ? [25] : JDK_VERSIONS) {
      const spool = temporaryFolder();
      const jvm = await program.start({
        jdk: await findJdk(version),
        agent: `spool=${spool},interval=4ms`,
        cwd: spool,
      });
      await keepRunning(jvm, seconds);
      await jvm.stop('SIGTERM');
      const { stacks } = readRun(spool, jvm);
      const failed = failedPercent(stacks);
      const unnamed = ['[unknown method]', '[unloaded method]', '[unknown code]'].map((name) => nanosIn(stacks, name));
      rows.push([
        program.name,
        version,
        stacks.reduce((sum, stack) => sum + stack.count, 0),
        `${((100 * unnamed.reduce((sum, nanos) => sum + nanos)) / nanosOf(stacks)).toFixed(2)}%`,
        `${failed.toFixed(2)}%`,
        verdict(failed < 1),
      ]);
    }
  }
  console.log(`${seconds} s from each JVM's start, at 250 Hz. A walk is whole only if it reaches its thread's root.\n`);
  printTable(['Program', 'JDK', 'Samples', 'With an unnamed frame', 'Failed or cut short', 'Under 1%'], rows);
}
