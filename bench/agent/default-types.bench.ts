import { nanosOf, readRun, stacksOf } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { isEventWork, meterEnv, readCpu } from './meter.ts';
import { fleetflame } from './peers.ts';
import { javac, jetty, keepRunning, type Program } from './programs.ts';

const WINDOW_SECONDS = 10;

async function measure(program: Program, jdkVersion: number, seconds: number): Promise<(string | number)[]> {
  const [folder, profiler] = [temporaryFolder(), fleetflame()];
  const [jvmArgs, env] = [await profiler.jvmArgs(folder), await meterEnv(folder, profiler)];
  const jvm = await program.start({ jdk: await findJdk(jdkVersion), jvmArgs, env, cwd: folder });
  // Long enough to use up the samples that a quiet JVM saves.
  await keepRunning(jvm, seconds * 0.6);
  const before = readCpu(folder, jvm, profiler);
  await keepRunning(jvm, seconds);
  const after = readCpu(folder, jvm, profiler);
  await jvm.stop('SIGTERM');

  const run = readRun(folder, jvm);
  const stacks = run.windows.slice(Math.floor((seconds * 0.6) / WINDOW_SECONDS)).flatMap((window) => window.stacks);
  const share = (key: keyof typeof after): number =>
    (after[key] - before[key]) / (after.processNanos - before.processNanos);
  const parts = [share('handlerNanos'), share('threadNanos'), nanosOf(stacks, isEventWork) / nanosOf(stacks)];
  const total = parts[0] + parts[1] + parts[2];
  const samples = ['alloc', 'lock'].map((type) => stacksOf(run, type).reduce((sum, { count }) => sum + count, 0));
  const percents = [...parts, total].map((part) => `${(100 * part).toFixed(2)}%`);
  return [program.name, jdkVersion, ...samples, ...percents, verdict(total < 0.02)];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 5 : 50;
  const rows: (string | number)[][] = [];
  // Before JDK 25, the agent asks the JVM for more allocation samples.
  for (const jdkVersion of [17, 25])
    for (const program of [jetty, javac]) rows.push(await measure(program, jdkVersion, seconds));
  console.log(`The cost of the default types together, as a share of the process's CPU, over ${seconds} s. Handlers and
the agent's thread are timed from outside. Events are the cpu samples that fell in the agent's or JVMTI's code.\n`);
  printTable(
    ['Program', 'JDK', 'alloc samples', 'lock samples', 'Handlers', 'Thread', 'Events', 'Total', 'Under 2%'],
    rows,
  );
}
