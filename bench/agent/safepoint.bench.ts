import { inParallel } from '../../scripts/native-toolchain.ts';
import { nanosIn, profile, truthsOf } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import type { BenchOptions } from '../main.ts';
import { printTable } from '../report.ts';

const METHODS = ['Split.inlined', 'Split.scramble', 'Split.stub', 'Split.system'];

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 1 : 15;
  const trials = [
    { version: 25, collector: 'G1', mode: 'async' },
    { version: 25, collector: 'G1', mode: 'safepoint' },
    { version: 25, collector: 'Parallel', mode: 'safepoint' },
    { version: 8, collector: 'Parallel', mode: 'safepoint' },
  ].map((trial) => ({ ...trial, cells: [] as string[] }));
  await inParallel(trials, async (trial) => {
    const { stacks, jvm } = await profile({
      jdk: await findJdk(trial.version),
      agent: `mode=${trial.mode}`,
      jvmArgs: [`-XX:+Use${trial.collector}GC`],
      command: ['Split', `${seconds}`],
    });
    const [truth] = truthsOf(jvm);
    const trueTotal = Object.values(truth).reduce((sum, nanos) => sum + nanos);
    const total = nanosIn(stacks, 'Phases.run');
    const percents = METHODS.map((method) => (100 * nanosIn(stacks, method)) / total);
    const elsewhere = 100 - percents[0] - percents[2] - percents[3];
    trial.cells = [...percents, elsewhere].map((percent, index) => {
      const trueNanos = truth[METHODS[index]];
      return percent.toFixed(1) + (trueNanos ? ` (${((100 * trueNanos) / trueTotal).toFixed(1)})` : '');
    });
  });
  console.log(`Percent of Split's CPU given to each method and its callees, in ${seconds} s; the truth is in brackets.
Split.scramble is inlined into Split.inlined, and is nearly all of it.\n`);
  printTable(
    ['Mode', 'JDK', 'Collector', ...METHODS, 'Elsewhere'],
    trials.map((trial) => [trial.mode, trial.version, trial.collector, ...trial.cells]),
  );
}
