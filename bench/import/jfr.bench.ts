import { statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FunctionsAnswer } from '../../services/query/api/functions-schema.ts';
import { connect } from '../../store/database.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { fleetflame } from '../../test/support/process.ts';
import { type Server, startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { duration, peakMegabytes, progress, secondsOf } from '../measures.ts';
import { percentile, printTable, verdict } from '../report.ts';
import { javacRecording } from './recording.ts';

const [TARGET_SECONDS, TARGET_MEGABYTES] = [8, 1024];

/** Imports with the command, while another service's function table is asked for ten times a second. */
async function measure(database: string, server: Server, path: string): Promise<(string | number)[]> {
  await server.import('main;work 1', { service: 'other' });
  const ask = (): Promise<number> => secondsOf(() => server.get('functions', { query: 'cpu{service_name="other"}' }));
  await ask();
  const idleMegabytes = peakMegabytes(server.process.child.pid);
  let isImporting = true;
  const waits: number[] = [];
  const asking = (async (): Promise<void> => {
    for (; isImporting; await sleep(100)) waits.push(await ask());
  })();
  const seconds = await secondsOf(async () => {
    const { code, stderr } = await fleetflame([
      'import',
      path,
      '--service',
      'javac',
      '--at',
      'now-10m',
      '--url',
      server.url,
    ]);
    isImporting = false;
    if (code !== 0) throw new Error(stderr);
  });
  const megabytes = peakMegabytes(server.process.child.pid);
  await asking;
  const { samples } = await server.get<FunctionsAnswer>('timeline', { query: 'alloc{service_name="javac"}' });
  await server.stop('SIGKILL');
  return [
    ...[database, samples.toLocaleString('en'), `${duration(seconds)}, ${verdict(seconds < TARGET_SECONDS)}`],
    ...[`${idleMegabytes} MB`, `${megabytes} MB, ${verdict(megabytes < TARGET_MEGABYTES)}`],
    ...[0.5, 1].map((fraction) => duration(percentile(waits, fraction))),
  ];
}

export async function run({ quick }: BenchOptions): Promise<void> {
  progress('recording javac');
  const path = await javacRecording((quick ? 5 : 200) << 20);
  const postgres = await Postgres.start();
  try {
    const databaseUrl = await postgres.createDatabase();
    // Summarising is the worker's job, and would add to the peak if it began meanwhile.
    const args = ['--summary-interval', '1h'];
    progress('importing');
    const rows = [await measure('Postgres', await startServer({ databaseUrl, args }), path)];
    const sql = connect({ url: databaseUrl }, 1);
    const [{ stacks }] = await sql<{ stacks: number }[]>`select sum(stacks) as stacks from service_days`;
    await sql.end();
    rows.push(await measure('Embedded', await startServer({ args }), path));

    console.log(
      `A recording of ${statSync(path).size >> 20} MB with ${stacks.toLocaleString('en')} distinct stacks, into "fleetflame serve".`,
    );
    console.log(`Target: under ${TARGET_SECONDS} s and ${TARGET_MEGABYTES} MB.\n`);
    printTable(
      ['Database', 'Allocation samples', 'Import', 'Memory before', 'Peak', 'Other requests, median', 'Longest'],
      rows,
    );
  } finally {
    await postgres.stop();
  }
}
