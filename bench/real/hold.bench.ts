import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../profile/model.ts';
import { type Jvm, jvmsOf } from '../fleet/driver.ts';
import { REFERENCE_FLEET } from '../fleet/model.ts';
import { type CatchUp, RunningFleet } from '../fleet/running-fleet.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { recordingFor } from './replay.ts';

const TARGET_JVMS = 5000;
/** The next size aims at this share of the machine, which leaves room for the release and for the worker's totals. */
const AIMED_LOAD = 0.75;
const SIZE_STEP = 100;

/** Each service's share of the JVMs. Spring's 90% is split as the reference fleet is. */
const SHARES: Record<string, number[]> = {
  spring: REFERENCE_FLEET.services.map((jvms) => (0.9 * jvms) / sum(REFERENCE_FLEET.services)),
  kafka: [0.09],
  javac: [0.01],
};

function fleetOf(releases: Release[], size: number): Jvm<RecordedService>[] {
  let shareSoFar = 0;
  return releases.flatMap((release) => {
    const { name } = release.recording;
    return SHARES[name].flatMap((share, index) => {
      const jvmsBefore = Math.round(shareSoFar * size);
      shareSoFar += share;
      return jvmsOf(new RecordedService(`${name}${index}`, release), Math.round(shareSoFar * size) - jvmsBefore);
    });
  });
}

/** Estimated from the CPU that a fleet took if it kept up, and else from how much of it was stored. */
function nextSize(size: number, { isCaughtUp, cores, storedWindowsASecond, offeredWindowsASecond }: CatchUp): number {
  // The generator has one thread.
  const load = Math.max(sum(Object.values(cores)) / availableParallelism(), cores.generator);
  const capacity = isCaughtUp ? size / load : size * Math.min(1, storedWindowsASecond / offeredWindowsASecond);
  return Math.max(SIZE_STEP, Math.floor((capacity * AIMED_LOAD) / SIZE_STEP) * SIZE_STEP);
}

/**
 * Starts a fleet of `--jvms` on an empty database, and then larger or smaller ones, `--steps` sizes at most. The largest
 * that caught up is held for `--seconds`. Halfway, every service has a release.
 */
export async function run({ quick, ...given }: BenchOptions): Promise<void> {
  const { jvms: firstSize = quick ? 30 : 3000, steps = quick ? 1 : 4, seconds = quick ? 20 : 600 } = given;
  const releases: Release[] = [];
  for (const program of REAL_PROGRAMS) releases.push(new Release(await recordingFor(program, quick)));
  const nextReleases = new Map(releases.map((release) => [release, new Release(release.recording, 1)]));

  const rows: (string | number)[][] = [];
  let leastFailed = Number.POSITIVE_INFINITY;
  let mostCaughtUp = 0;
  for (let size = firstSize, step = 1; ; step++) {
    progress(`starting ${size} JVMs`);
    const jvms = fleetOf(releases, size);
    const fleet = await RunningFleet.start(jvms);
    const result = await fleet.catchUp(quick ? 10 : undefined);
    const { ingest, worker, postgres, generator } = result.cores;
    rows.push([
      size,
      `${result.isCaughtUp ? 'caught up within' : 'behind after'} ${result.seconds} s`,
      duration(result.ackP99Seconds),
      `${Math.round(result.storedWindowsASecond)} of ${Math.round(result.offeredWindowsASecond)}`,
      [ingest, worker, postgres, generator].map((cores) => cores.toFixed(2)).join(', '),
    ]);
    progress(rows[rows.length - 1].join('; '));
    if (result.isCaughtUp) mostCaughtUp = size;
    else leastFailed = size;
    const next = step < steps ? Math.max(mostCaughtUp, nextSize(size, result)) : mostCaughtUp;
    const isLast = result.isCaughtUp ? next < 1.15 * size || next >= leastFailed : next === 0 || step > steps;
    if (isLast) {
      const cores = 'Cores: ingest, worker, Postgres, generator';
      printTable(['JVMs', 'On an empty database', 'Ack p99', 'Windows stored a second', cores], rows);
      console.log(`The target is ${TARGET_JVMS} JVMs: ${verdict(result.isCaughtUp && size >= TARGET_JVMS)}.`);
      console.log('The hosts share one cache of numbers, so they send fewer stacks than real ones would.\n');
    }
    if (isLast && result.isCaughtUp) {
      progress(`holding ${size} JVMs`);
      const releasing = sleep(seconds * 500).then(() => {
        for (const { service } of jvms) service.release = nextReleases.get(service.release) ?? service.release;
      });
      await Promise.all([fleet.hold(seconds), releasing]);
    }
    await fleet.stop();
    if (isLast) return;
    size = next;
  }
}
