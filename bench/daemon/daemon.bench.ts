import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { readPprof } from '../../profile/formats/pprof-read.ts';
import { sum } from '../../profile/model.ts';
import { MadeUpRun } from '../../test/host/made-up-run.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { startFleetflame, temporaryFolder, waitUntil } from '../../test/support/process.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { cpuSeconds, peakMegabytes } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { busyServiceWindow, WINDOW_MS, warmWindows } from './windows.ts';

const JVMS = 50;
const WARM_UP_ROUNDS = 8;
const MAX_CORE_PERCENT = 5;
const MAX_MEGABYTES = 200;

async function measure(server: Server, name: string, nextWindow: () => Uint8Array, rounds: number): Promise<string[]> {
  const spool = temporaryFolder();
  const runs = Array.from(
    { length: JVMS },
    () => new MadeUpRun(spool, { service: name, windowNanos: WINDOW_MS * 1e6 }),
  );
  // The rule selects nothing; it makes the daemon scan the host's processes, as it usually would.
  const daemon = startFleetflame(['agent', '--server', server.grpcAddress, '--spool', spool, '--attach', randomUUID()]);
  const { pid } = daemon.child;
  const stored = (): Promise<number> => server.metric('fleetflame_ingest_windows_total', 'outcome="stored"');
  const play = async (count: number, spacingMs: number): Promise<void> => {
    const [startMs, storedBefore] = [performance.now(), await stored()];
    for (let i = 0; i < count * JVMS; i++) {
      runs[i % JVMS].publish(runs[i % JVMS].nextName(), nextWindow());
      await sleep(Math.max(0, startMs + (i + 1) * spacingMs - performance.now()));
    }
    await waitUntil('every window to be stored', async () => (await stored()) === storedBefore + count * JVMS);
  };

  await play(WARM_UP_ROUNDS, WINDOW_MS / JVMS / 10);
  const stacksReceived = (): Promise<number> => server.metric('fleetflame_ingest_stacks_received_total');
  const startStacks = await stacksReceived();
  const startCpuSeconds = cpuSeconds(pid);
  await play(rounds, WINDOW_MS / JVMS);
  // Against the time that the windows cover, so that a slow server does not flatter the daemon.
  const percent = (100 * (cpuSeconds(pid) - startCpuSeconds)) / ((rounds * WINDOW_MS) / 1000);
  const megabytes = peakMegabytes(pid);
  await daemon.stop();

  const stacks = [...readPprof(nextWindow()).samples()].map(({ locations }) => locations);
  const shape = `${stacks.length} stacks, ${sum(stacks.map(({ length }) => length))} frames`;
  const isMet = percent < MAX_CORE_PERCENT && megabytes < MAX_MEGABYTES;
  const sentEach = ((await stacksReceived()) - startStacks) / (rounds * JVMS);
  return [name, shape, sentEach.toFixed(0), `${percent.toFixed(1)}%`, `${megabytes} MB`, verdict(isMet)];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  console.log(
    `A real daemon and a real ingest. The ${JVMS} JVMs are not real: made-up windows are replayed into a spool, as if each JVM kept a core busy.\n`,
  );
  const postgres = await Postgres.start();
  const server = await startServer({ role: 'ingest', databaseUrl: await postgres.createDatabase() });
  const rows = [
    await measure(server, 'warm', warmWindows(), quick ? 1 : 3),
    await measure(server, 'cold start', busyServiceWindow, quick ? 1 : 2),
  ];
  await server.stop();
  await postgres.stop();
  printTable(
    [
      'Server',
      'Each window',
      'Stacks that travel',
      'Share of a core',
      'Peak memory',
      `Under ${MAX_CORE_PERCENT}% and ${MAX_MEGABYTES} MB`,
    ],
    rows,
  );
}
