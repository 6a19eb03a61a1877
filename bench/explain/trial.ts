// Stores the recorded runs in each setup, and asks about them.
import { join } from 'node:path';
import type { ReportedCause } from '../../profile/explain/report.ts';
import { HOUR_MS, SECOND_MS, type TimeRange } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import { connect } from '../../store/database.ts';
import { type Explained, explainRange } from '../../store/explain/explain.ts';
import { migrate } from '../../store/migrate.ts';
import { Caches, Reader } from '../../store/selection/reader.ts';
import { Postgres } from '../../test/support/postgres.ts';
import type { BenchOptions } from '../main.ts';
import { percentile, printTable, verdict } from '../report.ts';
import type { Incident } from './incidents.ts';
import { type Phase, phasesOf, RUNS, type Run, recordOnce } from './record.ts';
import { readSpool, replay, SETUPS, type Setup } from './replay.ts';

export const ALL_SETUPS = Object.keys(SETUPS) as Setup[];
const MEMORY_BYTES = 256 << 20;

export interface Trial {
  phases(run: Run): Phase[];
  /** With no base, one is chosen. */
  ask(run: Run, setup: Setup, range: TimeRange, base?: TimeRange): Promise<Explained>;
  stop(): Promise<void>;
}

/** All runs are recorded together, once. Only those given are stored. */
export async function startTrial(runs: Run[], { quick, seconds = quick ? 2 : 20 }: BenchOptions): Promise<Trial> {
  const folder = await recordOnce('all', { runs: RUNS, phaseSeconds: seconds, windowSeconds: 1 });
  const phases = (run: Run): Phase[] => phasesOf(folder, run);
  const lateMs = runs.flatMap(phases).flatMap(({ before, during }) => [before.lateMs, during.lateMs]);
  const [median, worst] = [0.5, 1].map((fraction) => percentile(lateMs, fraction).toFixed(1));
  console.log(`The database was ${median} ms late in the median phase, and ${worst} ms in the worst.`);
  console.log('From about 4 ms on, that is an incident of its own: record again on a quiet machine.\n');

  // Retention must not take an old recording.
  const shiftMs = Date.now() - HOUR_MS - 20 * seconds * SECOND_MS - phases(runs[0])[0].before.fromMs;
  const shifted = ({ fromMs, toMs }: TimeRange): TimeRange => ({ fromMs: fromMs + shiftMs, toMs: toMs + shiftMs });
  const postgres = await Postgres.start();
  const sql = connect({ url: await postgres.createDatabase() }, 4);
  await migrate(sql, packagePath('migrations'));
  for (const { service } of runs) {
    const windows = readSpool(join(folder, service));
    for (const setup of ALL_SETUPS) await replay(sql, `${service}, ${setup}`, windows, setup, shiftMs);
  }
  await sql`analyze`;
  const caches = new Caches(sql, MEMORY_BYTES);
  return {
    phases,
    ask({ service }, setup, range, base) {
      const query = `cpu{service_name="${service}, ${setup}"}`;
      const question = { query, range: shifted(range), base: base && { query, range: shifted(base) } };
      return explainRange(new Reader(sql, caches, MEMORY_BYTES, () => false), question);
    },
    async stop() {
      await sql.end();
      await postgres.stop();
    },
  };
}

export const runsWith = (incidents: Incident[]): Run[] => RUNS.filter((run) => run.incidents === incidents);

/** Without `wall`, no function can be known for a wait that is not for a lock. */
function isPlanted(cause: ReportedCause | undefined, incident: Incident, setup: Setup): boolean {
  if (cause?.kind !== incident.kind) return false;
  if (setup === 'wall off' && incident.kind === 'wait') return cause.function === undefined;
  const named = [cause.caller, cause.holder, cause.holderCaller];
  return cause.function === incident.function && (!incident.through || named.includes(incident.through));
}

export async function reportIncidents({ ask, phases }: Trial, incidents: Incident[]): Promise<void> {
  const runs = runsWith(incidents);
  const hits = ALL_SETUPS.map(() => 0);
  const rows: string[][] = [];
  const misses: string[] = [];
  for (const [index, incident] of incidents.entries()) {
    const cells = [incident.name];
    for (const [column, setup] of ALL_SETUPS.entries()) {
      const outcomes: string[] = [];
      for (const run of runs) {
        const { summary, causes } = await ask(run, setup, phases(run)[index].during);
        const isRight = isPlanted(causes[0], incident, setup);
        hits[column] += Number(isRight);
        outcomes.push(isRight ? 'right' : (causes[0]?.kind ?? 'none'));
        const said = [summary, ...causes.slice(0, 2).map(({ sentence }) => sentence)].join(' ');
        if (!isRight) misses.push(`- ${incident.name} (${run.service}, ${setup}): ${said}`);
      }
      cells.push(outcomes.join('; '));
    }
    rows.push(cells);
  }
  const count = runs.length * incidents.length;
  const totals = hits.map((right) => `${right} of ${count}, ${verdict(right >= 0.9 * count)}`);
  printTable(['Incident: mild; severe', ...ALL_SETUPS], [...rows, ['First cause right (target: 90%)', ...totals]]);
  console.log(`${misses.join('\n')}\n`);
}
