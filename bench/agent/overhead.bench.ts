import { findJdk } from '../../test/support/jdks.ts';
import { startJvm } from '../../test/support/jvm.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { meterEnv, readCpu } from './meter.ts';
import { asyncProfiler, fleetflame, flightRecorder, type Profiler } from './peers.ts';
import { javac, jetty, keepRunning, type Program, programsClassPath } from './programs.ts';

const SETTLING_SECONDS = 2;
/** As the peers are. `agent/all-defaults` adds the rest. */
const cpuOnly = fleetflame('Fleetflame', 'types=cpu');

interface Cost {
  microsPerSignal: number;
  handlerPercent: number;
  threadPercent: number;
}

async function measureCost(program: Program, profiler: Profiler, seconds: number): Promise<Cost> {
  const folder = temporaryFolder();
  const env = await meterEnv(folder, profiler);
  const jvm = await program.start({
    jdk: await findJdk(25),
    jvmArgs: await profiler.jvmArgs(folder),
    env,
    cwd: folder,
  });
  await keepRunning(jvm, SETTLING_SECONDS);
  const before = readCpu(folder, jvm, profiler);
  await keepRunning(jvm, seconds);
  const after = readCpu(folder, jvm, profiler);
  await jvm.stop();
  const used = (key: keyof typeof after): number => after[key] - before[key];
  return {
    microsPerSignal: used('handlerNanos') / used('signals') / 1000,
    handlerPercent: (100 * used('handlerNanos')) / used('processNanos'),
    threadPercent: (100 * used('threadNanos')) / used('processNanos'),
  };
}

async function directCost(seconds: number): Promise<void> {
  const profilers = [cpuOnly, asyncProfiler('jfr'), asyncProfiler('collapsed'), flightRecorder];
  const rows: string[][] = [];
  for (const program of [javac, jetty]) {
    const costs: Cost[] = [];
    for (const profiler of profilers) costs.push(await measureCost(program, profiler, seconds));
    const totals = costs.map((cost) => cost.handlerPercent + cost.threadPercent);
    for (const [index, cost] of costs.entries()) {
      const percents = [cost.handlerPercent, cost.threadPercent, totals[index]].map((each) => `${each.toFixed(2)}%`);
      const result = index === 0 ? verdict(totals[0] < 1 && totals[0] <= Math.min(totals[1], totals[2])) : '';
      rows.push([program.name, profilers[index].name, cost.microsPerSignal.toFixed(1), ...percents, result]);
    }
  }
  console.log(`CPU in each profiler's signal handlers and own threads, as a share of the process's, over ${seconds} s at
100 Hz on JDK 25. The kernel's work to deliver a signal is not included.\n`);
  printTable(
    ['Program', 'Profiler', 'µs a signal', 'Handlers', 'Threads', 'Total', "Under 1% and at most async-profiler's"],
    rows,
  );
}

async function roundsPerSecond(profiler: Profiler | undefined, seconds: number): Promise<number> {
  const folder = temporaryFolder();
  const jvm = await startJvm({
    jdk: await findJdk(25),
    jvmArgs: ['-Xms256m', '-Xmx256m', '-XX:+AlwaysPreTouch', '-Xbatch', ...((await profiler?.jvmArgs(folder)) ?? [])],
    classPath: await programsClassPath(),
    command: ['Throughput', `${seconds}`],
  });
  await jvm.printed('rounds');
  await jvm.exited;
  return Number(/rounds (\S+)/.exec(jvm.stdout)?.[1]);
}

async function throughput(rounds: number, seconds: number): Promise<void> {
  const profilers = [undefined, cpuOnly, asyncProfiler('jfr')];
  const rates: number[][] = profilers.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < profilers.length; turn++) {
      const index = (round + turn) % profilers.length;
      rates[index].push(await roundsPerSecond(profilers[index], seconds));
    }
  }
  const baseline = percentile(rates[0], 0.5);
  const change = (rate: number): string => `${(100 * (rate / baseline - 1)).toFixed(1)}%`;
  console.log(`Throughput against the median with no profiler, in ${rounds} alternating runs of ${seconds} s each. A change
smaller than the spread of the first row is noise.\n`);
  printTable(
    ['Profiler', 'Median', 'Lower quartile', 'Upper quartile', 'Loses under 1%'],
    profilers.map((profiler, index) => [
      profiler?.name ?? 'None',
      ...[0.5, 0.25, 0.75].map((fraction) => change(percentile(rates[index], fraction))),
      index === 1 ? verdict(percentile(rates[index], 0.5) > 0.99 * baseline) : '',
    ]),
  );
}

export async function run({ quick }: BenchOptions): Promise<void> {
  await directCost(quick ? 1 : 20);
  await throughput(quick ? 1 : 9, quick ? 0.5 : 2);
}
