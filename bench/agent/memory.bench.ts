import { ALL_TYPES } from '../../test/native/control.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { agentMemoryBytes, megabytes, meterEnv, processResidentBytes } from './meter.ts';
import { asyncProfiler, fleetflame, flightRecorder } from './peers.ts';
import { javac, keepRunning } from './programs.ts';

// A fixed, touched heap takes the collector's whims out of the process's size.
const FIXED_HEAP = ['-Xms512m', '-Xmx512m', '-XX:+AlwaysPreTouch'];

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 2 : 22;
  const rows: string[][] = [];
  for (const profiler of [undefined, fleetflame('Fleetflame', ALL_TYPES), asyncProfiler('jfr'), flightRecorder]) {
    const folder = temporaryFolder();
    const isOurs = profiler?.name === 'Fleetflame';
    const jvm = await javac.start({
      jdk: await findJdk(25),
      jvmArgs: [...FIXED_HEAP, ...((await profiler?.jvmArgs(folder)) ?? [])],
      env: isOurs ? await meterEnv(folder, profiler, true) : {},
      cwd: folder,
    });
    await keepRunning(jvm, seconds);
    const own = isOurs ? agentMemoryBytes(folder, jvm) : undefined;
    const ownCells = own === undefined ? ['', ''] : [megabytes(own), verdict(own < 32e6)];
    rows.push([profiler?.name ?? 'None', megabytes(processResidentBytes(jvm)), ...ownCells]);
    await jvm.stop();
  }
  console.log(`After ${seconds} s of javac on JDK 25, Fleetflame with all types. The agent's own memory is its peak heap plus its resident mappings. The
process's size also holds what the JVM keeps for a profiler, and varies by tens of MB with the JIT's work.\n`);
  printTable(['Profiler', 'Process, MB', "Agent's own, MB", 'Under 32 MB'], rows);
}
