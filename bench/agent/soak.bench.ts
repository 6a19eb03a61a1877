import { startProfiled } from '../../test/native/profiled-run.ts';
import { findJdk } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import type { BenchOptions } from '../main.ts';
import { printTable, verdict } from '../report.ts';
import { agentMemoryBytes, megabytes, meterEnv, processResidentBytes } from './meter.ts';
import { fleetflame } from './peers.ts';
import { keepRunning } from './programs.ts';

const READINGS = 10;
const FLAT_BYTES = 1e6;
/** Leaves most of a core free, so that other benchmarks can run meanwhile. */
const PAUSE_MS = 50;

export async function run({ quick }: BenchOptions): Promise<void> {
  const seconds = quick ? 5 : 1200;
  const spool = temporaryFolder();
  const jvm = await startProfiled(spool, {
    jdk: await findJdk(25),
    agent: 'interval=1ms',
    jvmArgs: ['-Xms128m', '-Xmx128m', '-XX:+AlwaysPreTouch'],
    command: ['Stress', `${seconds * 2000}`, `${PAUSE_MS}`],
    env: await meterEnv(spool, fleetflame(), true),
    timeoutMs: seconds * 2000,
  });
  const own: number[] = [];
  const rows: string[][] = [];
  for (let reading = 1; reading <= READINGS; reading++) {
    await keepRunning(jvm, seconds / READINGS);
    own.push(agentMemoryBytes(spool, jvm));
    const minute = (reading * seconds) / READINGS / 60;
    rows.push([minute.toFixed(1), megabytes(own[reading - 1]), megabytes(processResidentBytes(jvm))]);
  }
  await jvm.stop();
  console.log('New classes and threads without end, sampled at 1 ms on JDK 25, with no daemon to collect the spool.\n');
  printTable(['Minute', "Agent's own, MB", 'Process, MB'], rows);
  const growth = own[READINGS - 1] - own[READINGS / 2 - 1];
  const isMet = growth < FLAT_BYTES && Math.max(...own) < 32e6;
  printTable(
    ['Growth in the second half, MB', 'Under 1 MB, and under 32 MB in all'],
    [[megabytes(growth), verdict(isMet)]],
  );
}
