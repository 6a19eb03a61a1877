import { setTimeout as sleep } from 'node:timers/promises';
import { nanosIn, nanosOf } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { processCpuNanos } from './meter.ts';
import { asyncProfiler, fleetflame, type Profiler } from './peers.ts';
import { javac, jetty, keepRunning, type Program } from './programs.ts';

const shortThreads: Program = {
  name: 'Threads of 50 µs',
  start: (options) => startJvm({ ...options, command: ['Scenes', 'shortThreads=100000000'] }),
};

/** The profile's total, and the part of it that is [unsampled], as percentages of the kernel's figure. */
async function measure(program: Program, profiler: Profiler, seconds: number): Promise<[number, number]> {
  const folder = temporaryFolder();
  const jvm = await program.start({ jdk: await findJdk(25), jvmArgs: await profiler.jvmArgs(folder), cwd: folder });
  await keepRunning(jvm, seconds);
  let clockNanos = processCpuNanos(jvm);
  // The profile runs on until the JVM's last moments, so the clock is read for as long as the process is there.
  const exited = jvm.stop('SIGTERM');
  for (; jvm.child.exitCode === null && jvm.child.signalCode === null; await sleep(5))
    clockNanos = processCpuNanos(jvm);
  await exited;
  const stacks = await profiler.stacks(folder, jvm);
  return [(100 * nanosOf(stacks)) / clockNanos, (100 * nanosIn(stacks, '[unsampled]')) / clockNanos];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 4 : 24;
  const profilers = [fleetflame(), fleetflame('Fleetflame, safepoint', 'mode=safepoint'), asyncProfiler()];
  const rows: string[][] = [];
  for (const program of [javac, jetty, shortThreads]) {
    const results = await Promise.all(profilers.map((profiler) => measure(program, profiler, seconds)));
    const cells = results.map(([total, unsampled], index) =>
      index < 2 ? `${total.toFixed(1)}% (${unsampled.toFixed(1)}%)` : `${total.toFixed(1)}%`,
    );
    rows.push([program.name, ...cells, verdict(results.slice(0, 2).every(([total]) => Math.abs(total - 100) <= 2))]);
  }
  console.log(`The profile's total against the CPU time in /proc as the JVM exits, on JDK 25.
In brackets, the part that is [unsampled].\n`);
  printTable(['Program', ...profilers.map((profiler) => profiler.name), 'Within 2%'], rows);
}
