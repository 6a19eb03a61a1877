import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_SETTINGS } from '../../cli/server/server-settings.ts';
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
import { recordingFor, sendRange } from './replay.ts';

const TARGET_RATIO = 1.5;
const SMALL_JVMS = 2;
const LARGE_JVMS = 50;
/** Every service repeats this many of Spring Boot's `cpu` windows, so once it is warm no stack is new. */
const REPEATED_WINDOWS = 3;
const ROUND_MS = DEFAULT_SETTINGS.summaryInterval;
/** Each service has its turn for the worker's slower jobs once in this time. */
const CYCLE_MS = 20 * ROUND_MS;

/** For a window. */
interface Costs {
  cpuMs: Record<string, number>;
  walBytes: number;
  /** A worker that falls behind has not spent all that the windows cost. */
  lagSeconds: number;
}

function repeatingService(name: string, contents: WindowContent[]): ServiceModel {
  let played = 0;
  return { name, version: '1.0', types: ['cpu'], nextWindow: () => contents[played++ % contents.length] };
}

async function measure(fleet: RunningFleet, seconds: number): Promise<Costs> {
  const { deployment, driver } = fleet;
  const before = deployment.cpu();
  const walBefore = await deployment.walBytes();
  const { offered } = await fleet.play(seconds);
  await driver.settled();
  const after = deployment.cpu();
  const msOf = (part: keyof typeof after): number => (1000 * (after[part] - before[part])) / offered;
  return {
    cpuMs: { ingest: msOf('ingest'), worker: msOf('worker'), Postgres: msOf('postgres') },
    walBytes: ((await deployment.walBytes()) - walBefore) / offered,
    lagSeconds: await deployment.parts.worker.metric('fleetflame_summary_lag_seconds'),
  };
}

/** The CPU of query and Postgres for a request about the whole fleet: cold, then warm. */
async function queryCpu({ deployment }: RunningFleet, route: string): Promise<string> {
  const { query } = deployment.parts;
  await startQueryThreads(query);
  const seconds: number[] = [];
  while (seconds.length < 2) {
    const idle = deployment.cpu();
    await query.get(route, route === 'functions' ? { query: 'cpu' } : {});
    const busy = deployment.cpu();
    seconds.push(busy.query + busy.postgres - idle.query - idle.postgres);
  }
  return seconds.map(duration).join(', ');
}

/**
 * Plays `--jvms` for `--seconds` as many small services and, beside them, as a few large ones. First each JVM sends
 * `--steps` earlier windows, by default so many that a service whose turn comes has as much pending as on any day.
 */
export async function run({
  quick,
  jvms = quick ? 50 : 1000,
  seconds = quick ? 10 : 60,
  ...given
}: BenchOptions): Promise<void> {
  const usualSteps = Math.max(REPEATED_WINDOWS, Math.round((CYCLE_MS - ROUND_MS - seconds * 500) / WINDOW_MS));
  const steps = given.steps ?? (quick ? REPEATED_WINDOWS : usualSteps);
  const release = new Release(await recordingFor('spring', quick));
  const windows = release.recording.windows.filter(({ type }) => type === 'cpu').slice(quick ? -1 : -REPEATED_WINDOWS);
  const contents = windows.map((window) => release.content(window));
  const shapes = [SMALL_JVMS, LARGE_JVMS].map((size) => ({ size, services: Math.ceil(jvms / size) }));
  const fleets = await Promise.all(
    shapes.map(({ services, size }) => {
      const models = Array.from({ length: services }, (_, index) => repeatingService(`service${index}`, contents));
      return RunningFleet.start(models.flatMap((model) => jvmsOf(model, size)));
    }),
  );

  progress('sending earlier windows');
  const toMs = Date.now() - WINDOW_MS;
  await Promise.all(
    fleets.map(({ driver, jvms }) => sendRange(driver, jvms, { fromMs: toMs - steps * WINDOW_MS, toMs })),
  );
  if (!quick) {
    // One round of the worker takes those in, and the measurement then starts and ends just before a round.
    await sleep(ROUND_MS - ((Date.now() + 2000) % ROUND_MS));
    await Promise.all(fleets.map((fleet) => fleet.play(ROUND_MS / 1000)));
  }
  progress('measuring');
  const costs = await Promise.all(fleets.map((fleet) => measure(fleet, seconds)));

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
      ['Lag of the worker', ...costs.map(({ lagSeconds }) => duration(lagSeconds)), ''],
    ],
  );
  const queryRows: string[][] = [];
  for (const route of ['services', 'functions'])
    queryRows.push([`/${route}`, await queryCpu(fleets[0], route), await queryCpu(fleets[1], route)]);
  printTable(['CPU of query and Postgres for the fleet: cold, warm', ...names], queryRows);
  for (const fleet of fleets) {
    await fleet.driver.checkStored(fleet.deployment.parts.query);
    await fleet.stop();
  }
}
