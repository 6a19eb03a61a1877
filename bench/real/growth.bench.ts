import { HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import type { FlameGraphAnswer } from '../../services/query/api/flamegraph-schema.ts';
import { Deployment, pastHourMs, startQueryThreads } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import type { BenchOptions } from '../main.ts';
import { duration, peakMegabytes, progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { noveltyOf, warmWindows } from './recordings.ts';
import { recordingFor, sendRange } from './replay.ts';

const GROWTH = 10;
const MAX_MEGABYTES = 2048;

type Step = { name: string; cpuSeconds: number; megabytes: number };

/** CPU includes Postgres's. Memory is the peak of the step's own process. */
async function measure(release: Release, jvmCount: number): Promise<{ samples: number; steps: Step[] }> {
  progress(`sending a minute of ${jvmCount} JVMs`);
  const deployment = await Deployment.start(['ingest', 'query']);
  const { parts } = deployment;
  const steps: Step[] = [];
  const step = async (name: string, part: keyof typeof parts, work: () => Promise<unknown>): Promise<void> => {
    const before = deployment.cpu();
    await work();
    const after = deployment.cpu();
    const cpuSeconds = after[part] + after.postgres - before[part] - before.postgres;
    steps.push({ name, cpuSeconds, megabytes: peakMegabytes(parts[part].process.child.pid) });
  };

  const fromMs = pastHourMs();
  const driver = new FleetDriver(parts.ingest.grpcAddress, jvmCount);
  await driver.connected();
  const jvms = jvmsOf(new RecordedService('javac', release), jvmCount);
  await step('Storing them', 'ingest', () => sendRange(driver, jvms, { fromMs, toMs: fromMs + MINUTE_MS }));
  await driver.stop();

  await startQueryThreads(parts.query);
  await step('A cold graph, from windows', 'query', async () => {
    const { total } = await parts.query.get<FlameGraphAnswer>('flamegraph', {
      query: 'cpu',
      from: fromMs,
      to: fromMs + HOUR_MS,
    });
    if (total === 0) throw new Error('The graph is empty.');
  });

  const postgresBefore = deployment.cpu().postgres;
  const worker = await deployment.finishJobs();
  const cpuSeconds = worker.cpuSeconds + deployment.cpu().postgres - postgresBefore;
  steps.push({ name: 'Summaries and totals', cpuSeconds, megabytes: worker.megabytes });
  await deployment.stop();
  return { samples: driver.storedSamples, steps };
}

/** Sends a minute of `--jvms` that run javac, where most samples bring a new stack, and of a tenth as many. */
export async function run({ quick, jvms = quick ? 10 : 400 }: BenchOptions): Promise<void> {
  const release = new Release(await recordingFor('javac', quick));
  const { newShare } = noveltyOf(warmWindows(release.recording));
  const few = await measure(release, Math.ceil(jvms / GROWTH));
  const many = await measure(release, Math.ceil(jvms / GROWTH) * GROWTH);
  const sizes = [few, many].map(({ samples }) => `About ${Math.round((samples * newShare) / 1000)},000 new stacks`);
  printTable(
    ['CPU, peak memory', ...sizes, `Ratio of CPU (${GROWTH})`, 'Under 2 GB'],
    many.steps.map((large, index) => {
      const small = few.steps[index];
      const ratio = large.cpuSeconds / small.cpuSeconds;
      return [
        large.name,
        ...[small, large].map(({ cpuSeconds, megabytes }) => `${duration(cpuSeconds)}, ${megabytes} MB`),
        `${ratio.toFixed(1)}, ${verdict(ratio <= GROWTH)}`,
        verdict(large.megabytes < MAX_MEGABYTES),
      ];
    }),
  );
}
