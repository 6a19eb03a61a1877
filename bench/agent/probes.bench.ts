import { percentileNanos } from '../../profile/call-latency.ts';
import { sum } from '../../profile/model.ts';
import { packagePath } from '../../runtime/package.ts';
import { ProbedRun } from '../../test/probes/probed-run.ts';
import { findJdk, JDK_VERSIONS } from '../../test/support/jdks.ts';
import { compileFolder } from '../../test/support/jvm.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';

const METHOD = 'ProbeCost.probed';
const TARGET_NANOS = 100;

async function measure(version: number, threads: number): Promise<(string | number)[]> {
  const run = await ProbedRun.start({
    jdk: await findJdk(version),
    agent: `probe=${METHOD}`,
    classPath: [await compileFolder(packagePath('bench/agent/probe-cost'))],
    command: ['ProbeCost', `${threads}`],
  });
  const { stdout, stderr } = (await run.ended()).jvm;
  const [made, counted] = [Number(/^calls (\d+)$/m.exec(stdout)?.[1]), run.totals('calls')[METHOD]];
  if (counted !== made) throw new Error(`The probe counted ${counted} of ${made} calls.\n${stderr}`);
  const medians = [...stdout.matchAll(/^medians (\S+) (\S+) (\S+)$/gm)];
  const [plain, probed, clock] = [1, 2, 3].map((column) => sum(medians.map((row) => Number(row[column]))) / threads);
  const besidesClock = probed - plain - 2 * clock;
  const nanos = [probed - plain, 2 * clock, besidesClock, plain, percentileNanos(run.buckets(METHOD), 50)];
  return [version, threads, ...nanos.map((each) => `${each.toFixed(0)} ns`), verdict(besidesClock < TARGET_NANOS)];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const version of quick ? [25] : JDK_VERSIONS) {
    for (const threads of [1, 2]) rows.push(await measure(version, threads));
  }
  console.log(`What a probe adds to each call of a one-line method: the median of 3,000 rounds of 2,000 calls.
The last two figures are the method's own time, and the median that the probe reports after subtracting its cost.\n`);
  printTable(
    ['JDK', 'Threads', 'Added', 'Two clock readings', 'The rest', 'True', 'Reported', 'Rest under 100 ns'],
    rows,
  );
}
