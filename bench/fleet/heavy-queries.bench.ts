import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE_MS } from '../../profile/time.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress, secondsOf } from '../measures.ts';
import { RecordedService, Release } from '../real/model.ts';
import { recordingFor, sendRange } from '../real/replay.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { Deployment, pastHourMs } from './deployment.ts';
import { FleetDriver, jvmsOf } from './driver.ts';

const HEAVY_QUERIES = 12;
const TARGET_RATIO = 2;
/** Between timelines, so that each meets the heavy queries in full flow. */
const PAUSE_MS = 100;
const SERVICE = 'cpu{service_name="compiler"}';

type Parameters = Record<string, string>;

/** Each reads every window of the service. */
const HEAVY_KINDS: [route: string, parameters: Parameters][] = [
  ['flamegraph', { invert: 'true' }],
  ['export', { format: 'pprof' }],
  ['functions', { hide: '^java\\.', limit: '1000' }],
];

async function ask(server: Server, route: string, parameters: Parameters): Promise<void> {
  const response = await server.fetch(`${route}?${new URLSearchParams({ query: SERVICE, ...parameters })}`);
  if (!response.ok) throw new Error(await response.text());
  await response.arrayBuffer();
}

async function timelineSeconds(server: Server, range: Parameters, seconds: number): Promise<number[]> {
  const times: number[] = [];
  for (const untilMs = performance.now() + 1000 * seconds; performance.now() < untilMs; await sleep(PAUSE_MS)) {
    times.push(await secondsOf(() => ask(server, 'timeline', range)));
  }
  return times;
}

async function measure(
  name: string,
  ingest: Server,
  query: Server,
  { quick, jvms = 0, seconds = 0 }: BenchOptions,
): Promise<string[]> {
  progress(`filling ${name}`);
  const service = new RecordedService('compiler', new Release(await recordingFor('javac', quick)));
  const driver = new FleetDriver(ingest.grpcAddress, jvms);
  await driver.connected();
  const fromMs = pastHourMs();
  const range = { from: String(fromMs), to: String(fromMs + MINUTE_MS) };
  await sendRange(driver, jvmsOf(service, jvms), { fromMs, toMs: fromMs + MINUTE_MS });
  await driver.stop();

  progress('measuring');
  const askHeavy = (index: number): Promise<void> => {
    const [route, parameters] = HEAVY_KINDS[index % HEAVY_KINDS.length];
    return ask(query, route, { ...range, ...parameters });
  };
  await askHeavy(0);
  await timelineSeconds(query, range, seconds / 2);
  const alone = await timelineSeconds(query, range, seconds);

  let isMeasuring = true;
  const heavySeconds: number[] = [];
  const askers = Array.from({ length: HEAVY_QUERIES }, async (_, index) => {
    while (isMeasuring) heavySeconds.push(await secondsOf(() => askHeavy(index)));
  });
  const behind = await timelineSeconds(query, range, seconds);
  isMeasuring = false;
  await Promise.all(askers);

  const ratio = percentile(behind, 0.5) / percentile(alone, 0.5);
  const spread = (times: number[]): string => [0.5, 0.9, 1].map((part) => duration(percentile(times, part))).join(', ');
  const judged = `${ratio.toFixed(2)} (${TARGET_RATIO}: ${verdict(ratio <= TARGET_RATIO)})`;
  return [name, spread(alone), spread(behind), judged, duration(percentile(heavySeconds, 0.5))];
}

/** Times a timeline for `--seconds`, alone and then behind twelve queries that each merge a minute of `--jvms` of javac. */
export async function run({ quick, jvms = quick ? 4 : 50, seconds = quick ? 4 : 20 }: BenchOptions): Promise<void> {
  const options = { quick, jvms, seconds };
  const deployment = await Deployment.start(['ingest', 'query']);
  const rows = [await measure('Postgres', deployment.parts.ingest, deployment.parts.query, options)];
  await deployment.stop();
  const embedded = await startServer();
  rows.push(await measure('Embedded', embedded, embedded, options));
  await embedded.stop();
  printTable(
    [
      'A timeline: median, p90, most',
      'Alone',
      `Behind ${HEAVY_QUERIES}`,
      'Ratio of medians',
      'A heavy query, with its wait',
    ],
    rows,
  );
}
