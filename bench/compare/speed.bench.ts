import { floorTo, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../profile/time.ts';
import { packagePath } from '../../runtime/package.ts';
import type { DiffAnswer } from '../../services/query/api/diff.ts';
import { connect, type Sql } from '../../store/database.ts';
import { serviceDay } from '../../store/days.ts';
import { FINE_TOTALS_SPAN_MS } from '../../store/instance-totals.ts';
import { migrate } from '../../store/migrate.ts';
import { ensureService } from '../../store/services.ts';
import { startServer } from '../../test/support/server.ts';
import { seedWindows } from '../fleet/history.ts';
import { QUICK_FLEET, REFERENCE_FLEET, SyntheticService } from '../fleet/model.ts';
import { startPostgres } from '../fleet/seed.ts';
import type { BenchOptions } from '../main.ts';
import { duration, progress, secondsOf } from '../measures.ts';
import { printTable, verdict } from '../report.ts';
import { Zipf } from '../zipf.ts';

const TARGET_SECONDS = 2;
const UNSUMMARISED_MS = 30 * SECOND_MS;

/**
 * Copies ten real minutes of some JVMs, which start at `realMs`, to two versions with `jvms` each. They run for the hour
 * from `fromMs`, which starts in the middle of a span of totals, and for a little longer with nothing summarised.
 * Windows are copied only where no total covers them, since no others are read.
 */
async function copyFleet(sql: Sql, serviceId: number, realMs: number, fromMs: number, jvms: number): Promise<void> {
  const [toMs, halfMs] = [fromMs + HOUR_MS, FINE_TOTALS_SPAN_MS / 2];
  const lastMs = toMs + MINUTE_MS;
  await sql`
    insert into series_groups (service_id, type, unit, labels, instance_labels, first_ms, last_ms)
    select service_id, type, unit, labels || jsonb_build_object('version', version), instance_labels, ${fromMs}, ${lastMs}
    from series_groups, unnest(array['old', 'new']) version`;
  await sql`
    insert into series (service_id, key, group_id, labels, first_ms, last_ms)
    select service_id, sha256((id || '/' || n)::bytea), id, labels || jsonb_build_object('instance', id || '-' || n), first_ms, last_ms
    from series_groups, generate_series(1, ${jvms}::int) n where first_ms = ${fromMs}`;
  const copies = sql`(
    select s.id, s.group_id, real.ids[1 + s.id % cardinality(real.ids)] as source_id
    from series s, (select array_agg(id) as ids from series where first_ms < ${fromMs}) real where s.first_ms = ${fromMs})`;
  await sql`
    insert into instance_totals
    select service_id, span_ms, start, c.id, windows, samples, 0, 0, duration_ms, weight, functions
    from ${copies} c join instance_totals on series_id = source_id,
      generate_series(${fromMs + halfMs}::bigint, ${toMs - halfMs - 1}::bigint, ${FINE_TOTALS_SPAN_MS}::bigint) start`;
  await sql`
    insert into summaries
    select s.service_id, span_ms, start, g.id, 0, windows, samples, 0, 0, weight, tree, functions
    from summaries s, series_groups g, generate_series(${fromMs}::bigint, ${toMs - 1}::bigint, ${MINUTE_MS}::bigint) start
    where g.first_ms = ${fromMs} and span_ms = ${MINUTE_MS} and s.start_ms = ${realMs}`;
  const copyWindows = async (startMs: number, lengthMs: number): Promise<void> => {
    await sql`
      with copied as (
        insert into windows
        select service_id, day, last_serial + row_number() over (), c.id, start_ms + ${startMs - realMs}, stored_ms, period,
          samples, 0, 0, c.group_id, duration_ms, weight, entries
        from ${copies} c join windows on series_id = source_id, services where start_ms < ${realMs + lengthMs}
        returning serial
      ) update services set last_serial = (select max(serial) from copied) where id = ${serviceId}`;
  };
  await copyWindows(fromMs, halfMs);
  await sql`update summary_progress set totalled_serial = (select last_serial from services)`;
  await copyWindows(toMs - halfMs, halfMs);
  await sql`
    update summary_progress set summarised_serial = (select last_serial from services),
      hours_until_ms = ${floorTo(fromMs, HOUR_MS)}, days_until_ms = 0`;
  await copyWindows(toMs, UNSUMMARISED_MS);
  await sql`vacuum analyze`;
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const [jvms, realJvms, runs] = quick ? [70, 5, 1] : [500, 100, 3];
  const service = new SyntheticService('compared', new Zipf((quick ? QUICK_FLEET : REFERENCE_FLEET).stacks));
  const postgres = await startPostgres();
  const databaseUrl = await postgres.createDatabase();
  const sql = connect({ url: databaseUrl }, 4);
  await migrate(sql, packagePath('migrations'));
  const { id } = await ensureService(sql, service.name);
  // Copies keep the stack numbers of their source, so all must be in one of the service's days.
  let realMs = floorTo(Date.now(), HOUR_MS) - 2 * HOUR_MS;
  if (serviceDay(id, realMs) !== serviceDay(id, realMs + 2 * HOUR_MS)) realMs -= 3 * HOUR_MS;
  const fromMs = realMs + 15 * MINUTE_MS;
  await seedWindows(sql, service, realJvms, { fromMs: realMs, toMs: realMs + FINE_TOTALS_SPAN_MS });
  progress('copying');
  await copyFleet(sql, id, realMs, fromMs, jvms);

  const rows: string[][] = [];
  const cases = { 'An hour that is summarised': 0, 'With 30 s more that is not yet': UNSUMMARISED_MS };
  for (const [name, moreMs] of Object.entries(cases)) {
    const [cold, warm]: number[][] = [[], []];
    for (let round = 0; round < runs; round++) {
      const server = await startServer({ role: 'query', databaseUrl });
      await server.get('labels', { query: 'wall' });
      const parameters = {
        query: 'cpu{version="new"}',
        base: 'cpu{version="old"}',
        from: fromMs,
        to: fromMs + HOUR_MS + moreMs,
      };
      const ask = async (): Promise<void> => {
        const { method, reason, base } = await server.get<DiffAnswer>('diff', parameters);
        if (method !== 'jvms' || base.jvms !== jvms) throw new Error(`The JVMs were not compared. ${reason}`);
      };
      for (const times of [cold, warm, warm]) times.push(await secondsOf(ask));
      await server.stop('SIGKILL');
    }
    const slowest = [warm, cold].map((times) => Math.max(...times));
    rows.push([name, ...slowest.map((seconds) => `${duration(seconds)}, ${verdict(seconds < TARGET_SECONDS)}`)]);
  }
  printTable(
    [
      `${jvms} JVMs against ${jvms}; target ${TARGET_SECONDS} s`,
      `Warm, slowest of ${2 * runs}`,
      `Cold, slowest of ${runs}`,
    ],
    rows,
  );
  await sql.end();
  await postgres.stop();
}
