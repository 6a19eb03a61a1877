import { availableParallelism } from 'node:os';
import { sum } from '../../profile/model.ts';
import { truthsOf, worstShareError } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { asyncProfiler, fleetflame, type Weighted } from './peers.ts';

const INTERVAL_MS = 4;
const TARGET_POINTS = 1.5;
const PROFILERS = [fleetflame('Fleetflame', `interval=${INTERVAL_MS}ms`), asyncProfiler(undefined, `${INTERVAL_MS}ms`)];
const TRIALS = [
  { workload: 'Split', jvmsACore: 1 },
  { workload: 'Split', jvmsACore: 2 },
  { workload: 'NoClock', jvmsACore: 2 },
];

/** One JVM under both profilers. */
async function profile(
  workload: string,
  seconds: number,
): Promise<{ truth: Record<string, number>; stacks: Weighted[][] }> {
  const folder = temporaryFolder();
  const jvm = await startJvm({
    jdk: await findJdk(25),
    jvmArgs: (await Promise.all(PROFILERS.map((profiler) => profiler.jvmArgs(folder)))).flat(),
    command: [workload, `${seconds}`],
    timeoutMs: 900_000,
  });
  if ((await jvm.exited) !== 0) throw new Error(jvm.stdout + jvm.stderr);
  return { truth: truthsOf(jvm)[0], stacks: await Promise.all(PROFILERS.map((each) => each.stacks(folder, jvm))) };
}

/** Shares `--seconds` of CPU among as many JVMs as there are cores, and among twice as many. */
export async function run({ quick, seconds = quick ? 4 : 120 }: BenchOptions): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const { workload, jvmsACore } of TRIALS) {
    const jvms = jvmsACore * availableParallelism();
    const runs = await Promise.all(Array.from({ length: jvms }, () => profile(workload, seconds / jvms)));
    const methods = Object.keys(runs[0].truth);
    const truth = Object.fromEntries(methods.map((name) => [name, sum(runs.map((one) => one.truth[name]))]));
    const [ours, theirs] = PROFILERS.map((_, index) =>
      worstShareError(
        truth,
        runs.flatMap(({ stacks }) => stacks[index]),
      ),
    );
    const errors = [ours, theirs].map((points) => points.toFixed(1));
    rows.push([workload, jvmsACore, ...errors, verdict(ours <= Math.max(TARGET_POINTS, theirs))]);
  }
  console.log(`The worst error in a method's share, in points, over ${(1000 * seconds) / INTERVAL_MS} samples.\n`);
  const names = PROFILERS.map(({ name }) => name);
  printTable(['Workload', 'JVMs a core', ...names, `Within ${TARGET_POINTS}, or no worse`], rows);
}
