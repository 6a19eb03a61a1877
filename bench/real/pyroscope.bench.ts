import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { floorTo, HOUR_MS, MINUTE_MS, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import type { FlameGraphAnswer } from '../../services/query/api/flamegraph-schema.ts';
import { storedBytes } from '../../store/sizes.ts';
import { Deployment } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import { labelsOf } from '../fleet/model.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, during, heldMegabytes, progress, secondsOf } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { gzippedPprof, Pyroscope } from './pyroscope.ts';
import { type RecordedWindow, type Recording, samplesOf } from './recordings.ts';
import { recordingFor, roundsOf } from './replay.ts';

/** The recordings are played this many times as fast as they were made, and the worker's rounds come as much sooner. */
const SPEED = 5;
const MEMORY_POLL_MS = 500;

/** One of the two servers. */
interface Side {
  pids: (number | undefined)[];
  graphTotal(type: string, service: string): Promise<number>;
}

/** What one service sends: all the windows of one recorded JVM. */
interface Sender {
  service: RecordedService;
  rounds: RecordedWindow[][];
}

/** The last minutes. They must not reach into an hour that has its summary, or we would pay for late windows. */
async function recentRange({ windows }: Recording): Promise<TimeRange> {
  const lengthMs = floorTo(windows[windows.length - 1].startMs - windows[0].startMs, MINUTE_MS) + MINUTE_MS;
  const earliestMs = floorTo(Date.now(), HOUR_MS) + lengthMs;
  if (Date.now() < earliestMs) {
    progress(`waiting until the hour is ${lengthMs / MINUTE_MS} minutes old`);
    await sleep(earliestMs - Date.now() + 1000);
  }
  const toMs = floorTo(Date.now(), MINUTE_MS);
  return { fromMs: toMs - lengthMs, toMs };
}

/** In ms: the first graph that the server draws, then the medians of each other service's first and of their second. */
async function timeGraphs(side: Side, senders: Sender[]): Promise<number[]> {
  const timesMs: number[] = [];
  for (const { service } of [...senders, ...senders])
    timesMs.push(1000 * (await secondsOf(() => side.graphTotal('cpu', service.name))));
  const later = [timesMs.slice(1, senders.length), timesMs.slice(senders.length)];
  return [timesMs[0], ...later.map((some) => percentile(some, 0.5))];
}

async function checkTotals(side: Side, { service, rounds }: Sender): Promise<void> {
  for (const [type, windows] of groupBy(rounds.flat(), (window) => window.type)) {
    const sent = sum(windows.map(({ weights }) => sum(weights)));
    const stored = await side.graphTotal(type, service.name);
    if (stored !== sent) throw new Error(`The ${type} of ${service.name} is ${stored}, but ${sent} was sent.`);
  }
}

async function compare(binary: string, recording: Recording, services: number, quick: boolean): Promise<void> {
  const range = await recentRange(recording);
  const shiftMs = range.fromMs - recording.windows[0].startMs;
  const release = new Release(recording);
  const pprofs = new Map(
    recording.windows.map((window) => [window, gzippedPprof(recording, window, window.startMs + shiftMs)]),
  );
  const recordedJvms = [...groupBy(recording.windows, ({ jvm }) => jvm).values()].map(roundsOf);
  const senders = Array.from({ length: services }, (_, index) => ({
    service: new RecordedService(`${recording.name}${index}`, release),
    rounds: recordedJvms[index % recordedJvms.length],
  }));

  progress(`playing ${recording.name}`);
  // Postgres's default. Both sides leave the rest to the kernel's cache, which is counted for neither.
  const settings = { shared_buffers: '128MB' };
  const [deployment, pyroscope] = await Promise.all([
    Deployment.start(['serve'], { args: ['--summary-interval', `${30 / SPEED}s`], settings }),
    Pyroscope.start(binary),
  ]);
  const { serve } = deployment.parts;
  const sides: Side[] = [
    {
      pids: [serve.process.child.pid, deployment.postgres.pid],
      graphTotal: async (type, service) => {
        const parameters = { query: `${type}{service_name="${service}"}`, from: range.fromMs, to: range.toMs };
        return (await serve.get<FlameGraphAnswer>('flamegraph', parameters)).total;
      },
    },
    { pids: [pyroscope.process.child.pid], graphTotal: (type, service) => pyroscope.graphTotal(type, service, range) },
  ];
  const driver = new FleetDriver(serve.grpcAddress, services);
  await driver.connected();
  const emptyBytes = await storedBytes(deployment.sql);
  const cpuOf = ({ pids }: Side): number => sum(pids.map(cpuSeconds));
  const idleSeconds = sides.map(cpuOf);

  const startMs = Date.now();
  const send = async ({ service, rounds }: Sender, index: number): Promise<void> => {
    const [jvm] = jvmsOf(service, 1);
    for (const [step, round] of rounds.entries()) {
      await sleep(Math.max(0, startMs + ((step + index / services) * WINDOW_MS) / SPEED - Date.now()));
      for (const window of round) driver.send(0, jvm, window.startMs + shiftMs + WINDOW_MS, release.content(window));
      const profiles = round.map((window) => ({ type: window.type, pprof: pprofs.get(window) as Uint8Array }));
      await pyroscope.push(service.name, labelsOf(service, 0), profiles);
    }
  };
  const storing = Promise.all(senders.map(send)).then(async () => {
    await driver.settled();
    const [blockBytes] = await Promise.all([
      pyroscope.compact(quick ? 1 : 2, range.fromMs),
      deployment.waitForJobs(
        (service) => service.summarisedSerial === service.lastSerial && (quick || service.totalledSerial > 0),
      ),
    ]);
    return blockBytes;
  });
  const held = await during(storing, MEMORY_POLL_MS, () => sides.map(({ pids }) => pids.map(heldMegabytes)));
  const cpu = sides.map((side, index) => cpuOf(side) - idleSeconds[index]);
  const bytes = [(await storedBytes(deployment.sql)) - emptyBytes, await storing];

  // Neither has answered anything yet. This starts what any request needs, and finds no samples.
  for (const side of sides) await side.graphTotal('wall', 'none');
  const graphsMs: number[][] = [];
  for (const side of sides) graphsMs.push(await timeGraphs(side, senders));
  for (const side of sides) for (const sender of senders) await checkTotals(side, sender);
  await driver.stop();
  await Promise.all([deployment.stop(), pyroscope.process.stop('SIGKILL')]);

  const windows = senders.flatMap(({ rounds }) => rounds.flat());
  const peaks = (count: (one: { data: number; code: number }) => number): number[] =>
    sides.map((_, side) => Math.max(...held.map((moment) => sum(moment[side].map(count)))));
  const row = (name: string, [ours, theirs]: number[], target: number): string[] => [
    name,
    ours.toFixed(1),
    theirs.toFixed(1),
    `${(ours / theirs).toFixed(2)} (${target}: ${verdict(ours / theirs <= target)})`,
  ];
  printTable(
    [`${recording.name}: ${services} services, ${windows.length} windows`, 'Ours, with Postgres', 'Pyroscope', 'Ratio'],
    [
      row(
        'CPU for a window, ms',
        cpu.map((seconds) => (1000 * seconds) / windows.length),
        0.5,
      ),
      row(
        'Peak memory until all is stored, MB',
        peaks(({ data }) => data),
        1,
      ),
      row(
        'The same with mapped code',
        peaks(({ data, code }) => data + code),
        1,
      ),
      row(
        'Bytes stored for a sample',
        bytes.map((stored) => stored / samplesOf(windows)),
        1,
      ),
      ...["One JVM's graph, the server's first, ms", "A service's first, median", 'Warm, median'].map((name, index) =>
        row(
          name,
          graphsMs.map((timesMs) => timesMs[index]),
          1,
        ),
      ),
    ],
  );
}

/** Sends the same windows at once to `fleetflame serve` and to Pyroscope, as `--jvms` services of one JVM each. */
export async function run({ quick, jvms = quick ? 2 : 10 }: BenchOptions): Promise<void> {
  const binary = process.env.PYROSCOPE_BINARY;
  if (!binary) {
    console.log('Not run: set PYROSCOPE_BINARY to the path of a server of Pyroscope 2.');
    return;
  }
  for (const name of quick ? ['spring'] : ['spring', 'javac'])
    await compare(binary, await recordingFor(name, quick), jvms, quick);
}
