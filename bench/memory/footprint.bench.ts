import { findJdk } from '../../test/support/jdks.ts';
import { temporaryFolder } from '../../test/support/process.ts';
import { agentMemoryBytes, megabytes, meterEnv } from '../agent/meter.ts';
import { fleetflame } from '../agent/peers.ts';
import { javac, keepRunning } from '../agent/programs.ts';
import type { BenchOptions } from '../main.ts';
import { verdict } from '../report.ts';

/** Takes `--seconds`. */
export async function run({ quick, seconds = quick ? 2 : 22 }: BenchOptions): Promise<void> {
  const folder = temporaryFolder();
  const profiler = fleetflame('Fleetflame', 'types=live,live-interval=8k');
  const jvm = await javac.start({
    jdk: await findJdk(25),
    jvmArgs: ['-Xmx512m', '-XX:TieredStopAtLevel=1', ...(await profiler.jvmArgs(folder))],
    env: await meterEnv(folder, profiler, true),
    cwd: folder,
  });
  await keepRunning(jvm, seconds);
  const bytes = agentMemoryBytes(folder, jvm);
  await jvm.stop();
  console.log(`With only live on, at an interval of 8k, the whole agent takes ${megabytes(bytes)} MB after ${seconds} s of javac.
That is its peak heap plus its resident mappings. Under 16 MB: ${verdict(bytes < 16e6)}`);
}
