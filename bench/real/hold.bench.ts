import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from '../../profile/model.ts';
import type { Postgres } from '../../test/support/postgres.ts';
import { deploy, startPostgres } from '../fleet/deployment.ts';
import { FleetDriver, jvmsOf } from '../fleet/driver.ts';
import { REFERENCE_FLEET } from '../fleet/model.ts';
import { ackP99, type Bench } from '../fleet/running-fleet.ts';
import { hold } from '../fleet/steady.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress } from '../measures.ts';
import { printTable } from '../report.ts';
import { RecordedService, Release } from './model.ts';
import { REAL_PROGRAMS } from './programs.ts';
import { recordingOf } from './recordings.ts';

const FLEET_SIZES = [50, 100, 200, 400, 800, 1600, 3200, 5000, 7500, 10_000];
/** A window is ten seconds old when it is sent, and must be visible at fifteen. */
const MAX_ACK_SECONDS = 5;
const CATCH_UP_STEPS = 6;

/** Each service's share of the JVMs. Spring's 90% is split as the reference fleet is. */
const SHARES: Record<string, number[]> = {
  spring: REFERENCE_FLEET.services.map((jvms) => (0.9 * jvms) / sum(REFERENCE_FLEET.services)),
  kafka: [0.09],
  javac: [0.01],
};

async function startFleet(postgres: Postgres, releases: Release[], size: number): Promise<Bench<RecordedService>> {
  const jvms = releases.flatMap((release) => {
    const { name } = release.recording;
    return SHARES[name].flatMap((share, index) =>
      jvmsOf(new RecordedService(`${name}${index}`, release), Math.round(share * size)),
    );
  });
  const deployment = await deploy(postgres);
  const driver = new FleetDriver(deployment.parts.ingest.grpcAddress, jvms.length);
  await driver.connected();
  const stop = (): Promise<void> => driver.stop().then(deployment.stop);
  return { ...deployment, postgres, driver, jvms, services: [...new Set(jvms.map(({ service }) => service))], stop };
}

/** Plays a fleet to its empty database until it keeps up. Returns how that went, as a row. */
async function catchUp({ driver, jvms }: Bench<RecordedService>, stepSeconds: number): Promise<[boolean, string[]]> {
  for (let step = 1; ; step++) {
    const samplesBefore = driver.storedSamples;
    const phase = await driver.play(jvms, stepSeconds);
    const isCaughtUp = ackP99(phase) < MAX_ACK_SECONDS;
    if (!isCaughtUp && step < CATCH_UP_STEPS) continue;
    const outcome = `${isCaughtUp ? 'caught up within' : 'behind after'} ${step * stepSeconds} s`;
    const rate = Math.round((driver.storedSamples - samplesBefore) / phase.seconds);
    return [isCaughtUp, [jvms.length, outcome, duration(ackP99(phase)), rate, phase.backlog].map(String)];
  }
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const [stepSeconds, holdSeconds] = quick ? [10, 20] : [20, 600];
  const releases: Release[] = [];
  for (const program of REAL_PROGRAMS) releases.push(new Release(await recordingOf(program, quick)));
  const nextReleases = new Map(releases.map((release) => [release, new Release(release.recording, 1)]));
  const postgres = await startPostgres();

  const rows: string[][] = [];
  let mostJvms = 0;
  for (const size of quick ? FLEET_SIZES.slice(0, 1) : FLEET_SIZES) {
    progress(`starting ${size} JVMs`);
    const fleet = await startFleet(postgres, releases, size);
    const [isCaughtUp, row] = await catchUp(fleet, stepSeconds);
    await fleet.stop();
    rows.push(row);
    if (!isCaughtUp) break;
    mostJvms = size;
  }
  printTable(['JVMs', 'On an empty database', 'Ack p99', 'Samples stored /s', 'Windows waiting'], rows);

  if (mostJvms > 0) {
    progress(`holding ${mostJvms} JVMs`);
    const fleet = await startFleet(postgres, releases, mostJvms);
    await catchUp(fleet, stepSeconds);
    void sleep(holdSeconds * 500).then(() => {
      // The largest service, which has the most to send again.
      const [service] = fleet.services;
      service.release = nextReleases.get(service.release) ?? service.release;
    });
    await hold(fleet, holdSeconds);
    await fleet.driver.checkStored(fleet.parts.query);
    await fleet.stop();
  }
  await postgres.stop();
}
