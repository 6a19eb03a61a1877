import { inParallel } from '../../scripts/native-toolchain.ts';
import { nanosIn, truthsOf, worstShareError } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { printTable, verdict } from '../report.ts';
import type { Profiler } from './peers.ts';

const TARGET_POINTS = 3;

interface Trial {
  version: number;
  profiler: Profiler;
  workloads: string[];
  seconds: number;
}

interface Score {
  points: number;
  /** Of the CPU that the methods really took, the share that the profile gives to them. */
  found: number;
}

async function score({ version, profiler, workloads, seconds }: Trial): Promise<Score[]> {
  const folder = temporaryFolder();
  const jvm = await startJvm({
    jdk: await findJdk(version),
    jvmArgs: await profiler.jvmArgs(folder),
    command: ['InTurn', `${seconds}`, ...workloads],
    cwd: folder,
    timeoutMs: 900_000,
  });
  if ((await jvm.exited) !== 0) throw new Error(`${profiler.name} on JDK ${version}:\n${jvm.stdout}${jvm.stderr}`);
  const stacks = await profiler.stacks(folder, jvm);
  const total = (values: number[]): number => values.reduce((sum, value) => sum + value, 0);
  return truthsOf(jvm).map((truth) => ({
    points: worstShareError(truth, stacks),
    found: total(Object.keys(truth).map((method) => nanosIn(stacks, method))) / total(Object.values(truth)),
  }));
}

/** Runs trials two at a time, and prints each profiler's error on each workload and JDK. */
export async function compareShares(trials: Trial[]): Promise<void> {
  const scores = new Map<string, Score>();
  await inParallel(trials, async (trial) => {
    for (const [index, each] of (await score(trial)).entries()) {
      scores.set(`${trial.workloads[index]} ${trial.version} ${trial.profiler.name}`, each);
    }
  });

  console.log(`The worst error in a method's share, in points, and how much of the methods' CPU the profile holds.
Chance alone gives 3,000 samples a standard error of 0.9 points, and 1,200 samples one of 1.4.\n`);
  const names = [...new Set(trials.map(({ profiler }) => profiler.name))];
  const versions = [...new Set(trials.map(({ version }) => version))];
  const rows = trials[0].workloads.flatMap((workload) =>
    versions.map((version) => {
      const row = names.map((name) => scores.get(`${workload} ${version} ${name}`));
      const cells = row.map((each) => (each ? `${each.points.toFixed(1)} (${(100 * each.found).toFixed(0)}%)` : ''));
      return [workload, version, ...cells, verdict(row[0] !== undefined && row[0].points <= TARGET_POINTS)];
    }),
  );
  printTable(['Workload', 'JDK', ...names, `Within ${TARGET_POINTS} points`], rows);
}
