import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Batch } from '../../profile/batch.ts';
import { chunksOf } from '../../profile/lists.ts';
import { DAY_MS, floorTo, HOUR_MS, type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import type { ExplainAnswer } from '../../services/query/api/explain-schema.ts';
import { connect, type Sql } from '../../store/database.ts';
import { serviceDay } from '../../store/days.ts';
import { migrate } from '../../store/migrate.ts';
import { listServices } from '../../store/services.ts';
import { Postgres } from '../../test/support/postgres.ts';
import { writeBatches } from '../../test/support/served.ts';
import { startServer } from '../../test/support/server.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress, secondsOf } from '../measures.ts';
import { CopiedHistory } from '../real/history.ts';
import { printTable, verdict } from '../report.ts';
import { SLOW_DEPENDENCY } from './incidents.ts';
import { phasesOf, recordOnce, SLOW_PAYMENTS } from './record.ts';
import { batchOf, readSpool, type SpooledWindow } from './replay.ts';

const TARGET_SECONDS = 3;
const SLOW_PODS = 3;
const { service } = SLOW_PAYMENTS;

/** The windows of all types of one moment that lies within a phase. */
function momentIn(windows: SpooledWindow[], { fromMs, toMs }: TimeRange): Batch[] {
  const first = windows.find(({ window }) => window.startMs >= fromMs && window.startMs + window.durationMs <= toMs);
  const moment = windows.filter(({ window }) => window.startMs === first?.window.startMs);
  return moment.map((one) => batchOf(one, 'all types', 0, 0));
}

/** Stores one moment of each JVM at the start of a range, and copies them to the rest of it. */
async function fill(sql: Sql, moments: Batch[][], { fromMs, toMs }: TimeRange): Promise<void> {
  const batches = moments.flatMap((moment, jvm) => {
    const startMs = fromMs + Math.floor((jvm * WINDOW_MS) / moments.length);
    const labels = { sampling_mode: 'async', pod: `${service}-${jvm}`, instance: `jvm-${jvm}` };
    return moment.map(({ stacks, windows: [window], receipts: [receipt] }) => ({
      stacks,
      windows: [{ ...window, labels, startMs, fallbackStartMs: startMs, runStartMs: 1 }],
      receipts: [{ ...receipt, runId: randomBytes(16) }],
    }));
  });
  const [earlier] = await listServices(sql);
  for (const some of chunksOf(batches, 700)) await writeBatches(sql, service, some);
  const history = new CopiedHistory(sql, (await listServices(sql))[0], fromMs, earlier?.lastSerial);
  for (let startMs = fromMs + WINDOW_MS; startMs < toMs; startMs += WINDOW_MS) await history.addWindows(startMs);
  await sql`update series set last_ms = ${toMs}`;
  await sql`update series_groups set last_ms = ${toMs}`;
}

/** Times `explain` for an hour of `--jvms`, of which three have a slow dependency, from `--steps` cold starts. */
export async function run({ quick, jvms = quick ? 20 : 1000, steps = quick ? 1 : 3 }: BenchOptions): Promise<void> {
  const folder = await recordOnce('fleet', { runs: [SLOW_PAYMENTS], phaseSeconds: 25, windowSeconds: 10 });
  const [{ before, during }] = phasesOf(folder, SLOW_PAYMENTS);
  const windows = readSpool(join(folder, service));
  const [usual, slow] = [before, during].map((phase) => momentIn(windows, phase));

  // Copies share their day's dictionary.
  let from = floorTo(Date.now(), HOUR_MS) - HOUR_MS;
  if (serviceDay(1, from - HOUR_MS) !== serviceDay(1, from + HOUR_MS)) from -= DAY_MS / 8;
  const postgres = await Postgres.start();
  const databaseUrl = await postgres.createDatabase();
  const sql = connect({ url: databaseUrl }, 2);
  await migrate(sql, packagePath('migrations'));
  progress(`storing two hours of ${jvms} JVMs`);
  await fill(sql, Array(jvms).fill(usual), { fromMs: from - HOUR_MS, toMs: from });
  await fill(sql, Array(jvms).fill(usual).fill(slow, 0, SLOW_PODS), { fromMs: from, toMs: from + HOUR_MS });
  await sql`vacuum analyze`;
  await sql.end();

  const [cold, warm]: number[][] = [[], []];
  for (let step = 0; step < steps; step++) {
    const server = await startServer({ role: 'query', databaseUrl });
    // This starts a query thread, and reads nothing.
    await server.get('flamegraph', { query: 'live_native' });
    const ask = async (): Promise<void> => {
      const parameters = { query: `cpu{service_name="${service}"}`, from, to: from + HOUR_MS };
      const answer = await server.get<ExplainAnswer>('explain', parameters);
      const [first] = answer.causes;
      if (first?.caller !== SLOW_DEPENDENCY.through || first.jvms?.count !== SLOW_PODS)
        throw new Error(`The answer is not the one to time: ${JSON.stringify(answer)}`);
    };
    cold.push(await secondsOf(ask));
    warm.push(await secondsOf(ask), await secondsOf(ask));
    await server.stop('SIGKILL');
  }
  const slowest = [warm, cold].map((seconds) => Math.max(...seconds));
  printTable(
    ['Query', `Warm, slowest of ${warm.length}`, `Cold, slowest of ${cold.length}`, 'Target', ''],
    [
      [
        `Explain an hour of ${jvms} JVMs, of which ${SLOW_PODS} are slow`,
        ...slowest.map(duration),
        `${TARGET_SECONDS} s`,
        verdict(Math.max(...slowest) < TARGET_SECONDS),
      ],
    ],
  );
  await postgres.stop();
}
