import { sum } from '../../profile/model.ts';
import { WINDOW_MS } from '../../profile/time.ts';
import { startQueryThreads } from '../fleet/deployment.ts';
import { jvmsOf } from '../fleet/driver.ts';
import type { ServiceModel, WindowContent } from '../fleet/model.ts';
import { RunningFleet } from '../fleet/running-fleet.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { Release } from './model.ts';
import { recordingFor } from './replay.ts';

const TARGET_RATIO = 1.5;
const SMALL_JVMS = 2;
const LARGE_JVMS = 50;
/** Every service repeats this many of Spring Boot's `cpu` windows, so once it is warm no stack is new. */
const REPEATED_WINDOWS = 3;

interface Costs {
  /** For a window. */
  cpuMs: Record<string, number>;
  walBytes: number;
  /** A worker that falls behind has not spent all that the windows cost. */
  lagSeconds: number;
  /** By route: cold, then warm. */
  queryCpuSeconds: Record<string, number[]>;
}

function repeatingService(name: string, contents: WindowContent[]): ServiceModel {
  let played = 0;
  return { name, version: '1.0', types: ['cpu'], nextWindow: () => contents[played++ % contents.length] };
}

async function measure(contents: WindowContent[], services: number, jvms: number, seconds: number): Promise<Costs> {
  progress(`warming up ${services} services of ${jvms} JVMs`);
  const fleet = await RunningFleet.start(
    Array.from({ length: services }, (_, index) => jvmsOf(repeatingService(`service${index}`, contents), jvms)).flat(),
  );
  const { deployment, driver } = fleet;
  // Each JVM has then had each window, and each service has had it twice.
  for (let round = 0; round < contents.length; round++) {
    await fleet.play(WINDOW_MS / 1000);
    await driver.settled();
  }
  await deployment.waitForJobs(({ summarisedSerial, lastSerial }) => summarisedSerial === lastSerial);

  progress('measuring');
  const before = deployment.cpu();
  const walBefore = await deployment.walBytes();
  const { offered } = await fleet.play(seconds);
  await driver.settled();
  const after = deployment.cpu();
  const walBytes = ((await deployment.walBytes()) - walBefore) / offered;
  const msOf = (part: keyof typeof after): number => (1000 * (after[part] - before[part])) / offered;

  const { query, worker } = deployment.parts;
  const lagSeconds = await worker.metric('fleetflame_summary_lag_seconds');
  await startQueryThreads(query);
  const queryCpuSeconds: Costs['queryCpuSeconds'] = { services: [], functions: [] };
  for (const route of ['services', 'services', 'functions', 'functions']) {
    const idle = deployment.cpu();
    await query.get(route, route === 'functions' ? { query: 'cpu' } : {});
    const busy = deployment.cpu();
    queryCpuSeconds[route].push(busy.query + busy.postgres - idle.query - idle.postgres);
  }
  await driver.checkStored(query);
  await fleet.stop();
  return {
    cpuMs: { ingest: msOf('ingest'), worker: msOf('worker'), Postgres: msOf('postgres') },
    walBytes,
    lagSeconds,
    queryCpuSeconds,
  };
}

/** Plays `--jvms` for `--seconds`, once as many small services and once as a few large ones. */
export async function run({ quick, jvms = quick ? 50 : 1000, seconds = quick ? 10 : 60 }: BenchOptions): Promise<void> {
  const release = new Release(await recordingFor('spring', quick));
  const windows = release.recording.windows.filter(({ type }) => type === 'cpu').slice(quick ? -1 : -REPEATED_WINDOWS);
  const contents = windows.map((window) => release.content(window));
  const shapes = [SMALL_JVMS, LARGE_JVMS].map((size) => ({ size, services: Math.ceil(jvms / size) }));
  const costs: Costs[] = [];
  for (const { services, size } of shapes) costs.push(await measure(contents, services, size, seconds));

  const row = (name: string, digits: number, costOf: (one: Costs) => number, hasTarget = false): string[] => {
    const [small, large] = costs.map(costOf);
    const target = hasTarget ? ` (${TARGET_RATIO}: ${verdict(small / large <= TARGET_RATIO)})` : '';
    return [name, small.toFixed(digits), large.toFixed(digits), (small / large).toFixed(2) + target];
  };
  const names = shapes.map(({ services, size }) => `${services} services of ${size}`);
  printTable(
    ['For a window', ...names, 'Ratio'],
    [
      row('CPU, ms', 2, ({ cpuMs }) => sum(Object.values(cpuMs)), true),
      ...Object.keys(costs[0].cpuMs).map((part) => row(`of which ${part}`, 2, ({ cpuMs }) => cpuMs[part])),
      row('WAL, bytes', 0, ({ walBytes }) => walBytes, true),
      row('Longest wait for a summary, s', 0, ({ lagSeconds }) => lagSeconds),
    ],
  );
  printTable(
    ['CPU of query and Postgres for the fleet: cold, warm', ...names],
    ['services', 'functions'].map((route) => [
      `/${route}`,
      ...costs.map(({ queryCpuSeconds }) => queryCpuSeconds[route].map(duration).join(', ')),
    ]),
  );
}
