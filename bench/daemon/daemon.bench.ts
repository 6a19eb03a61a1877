import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../profile/lists.ts';
import { MadeUpRun } from '../../test/host/made-up-run.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { startFleetflame, temporaryFolder, waitUntil } from '../../test/support/process.ts';
import { message } from '../../test/support/protobuf.ts';
import { startServer } from '../../test/support/server.ts';
import { WINDOW_MS } from '../fleet/model.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, peakMegabytes } from '../measures.ts';
import { REAL_PROGRAMS } from '../real/programs.ts';
import { windowFilesOf } from '../real/recordings.ts';
import { printTable, verdict } from '../report.ts';

const JVMS_BY_PROGRAM: Record<string, number> = { spring: 45, kafka: 4, javac: 1 };
const MAX_CORE_PERCENT = 3;
const MAX_MEGABYTES = 200;
const TIME_NANOS_FIELD = 9;

/** A JVM's spool, and for each ten seconds the files that a real JVM wrote. */
interface ReplayedJvm {
  run: MadeUpRun;
  rounds: string[][];
}

/** Each is a service of its own, so that no JVM's stacks are known from another's. */
async function replayedJvms(spool: string): Promise<ReplayedJvm[]> {
  const jvms: ReplayedJvm[] = [];
  for (const program of REAL_PROGRAMS) {
    const recorded = await windowFilesOf(program, false);
    for (let index = 0; index < JVMS_BY_PROGRAM[program.name]; index++) {
      const run = new MadeUpRun(spool, { service: `${program.name}${index}`, windowNanos: WINDOW_MS * 1e6 });
      const rounds = groupBy(recorded[index % recorded.length], (path) => Number.parseInt(basename(path), 10));
      jvms.push({ run, rounds: [...rounds.values()] });
    }
  }
  return jvms;
}

/** Writes a round's files as they were recorded, but for a new start time. Returns how many there are. */
function publish({ run, rounds }: ReplayedJvm, round: number): number {
  const startTime = message([TIME_NANOS_FIELD, (Date.now() - WINDOW_MS) * 1e6]);
  for (const path of rounds[round]) run.publish(basename(path), Buffer.concat([readFileSync(path), startTime]));
  return rounds[round].length;
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const spool = temporaryFolder();
  const jvms = await replayedJvms(spool);
  console.log(`A real daemon and a real ingest. Recordings are replayed into a spool as ${jvms.length} busy JVMs.\n`);
  const postgres = await Postgres.start();
  const server = await startServer({ role: 'ingest', databaseUrl: await postgres.createDatabase() });
  // The rule selects nothing; it makes the daemon scan the host's processes, as it usually would.
  const daemon = startFleetflame(['agent', '--server', server.grpcAddress, '--spool', spool, '--attach', randomUUID()]);
  const { pid } = daemon.child;
  const stored = (): Promise<number> => server.metric('fleetflame_ingest_windows_total', 'outcome="stored"');
  const received = (): Promise<number> => server.metric('fleetflame_ingest_stacks_received_total');

  let published = 0;
  let round = 0;
  const play = async (rounds: number, roundMs: number): Promise<void> => {
    const startMs = performance.now();
    for (let turn = 0; turn < rounds * jvms.length; turn++) {
      published += publish(jvms[turn % jvms.length], round + Math.floor(turn / jvms.length));
      await sleep(Math.max(0, startMs + ((turn + 1) * roundMs) / jvms.length - performance.now()));
    }
    round += rounds;
    await waitUntil('every window to be stored', async () => (await stored()) === published);
  };
  const measure = async (name: string, rounds: number, hasTarget: boolean): Promise<string[]> => {
    const before = { published, stacks: await received(), cpuSeconds: cpuSeconds(pid) };
    await play(rounds, WINDOW_MS);
    // Against the time that the windows cover, so that a slow server does not flatter the daemon.
    const percent = (100 * (cpuSeconds(pid) - before.cpuSeconds)) / ((rounds * WINDOW_MS) / 1000);
    const megabytes = peakMegabytes(pid);
    const sentEach = ((await received()) - before.stacks) / (published - before.published);
    const isMet = (!hasTarget || percent < MAX_CORE_PERCENT) && megabytes < MAX_MEGABYTES;
    return [name, sentEach.toFixed(0), `${percent.toFixed(1)}%`, `${megabytes} MB`, verdict(isMet)];
  };

  const allRounds = quick ? 3 : Math.min(...jvms.map(({ rounds }) => rounds.length));
  const [coldRounds, warmRounds] = quick ? [1, 1] : [2, 6];
  const rows = [await measure('All start at once', coldRounds, false)];
  while (round < allRounds - warmRounds) await play(1, WINDOW_MS / 10);
  rows.push(await measure(`After ${(round * WINDOW_MS) / 1000} s`, warmRounds, true));
  await daemon.stop();
  await server.stop();
  await postgres.stop();
  const target = `Under ${MAX_MEGABYTES} MB, and ${MAX_CORE_PERCENT}% when warm`;
  printTable(['JVMs', 'Stacks that travel, a window', 'Share of a core', 'Peak memory', target], rows);
}
