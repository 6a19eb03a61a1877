import { FunctionTotals } from '../../profile/function-totals.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS, type TimeRange } from '../../profile/time.ts';
import { type DirectoryEntry, decodeDirectories, encodeDirectory } from '../../store/codecs/directory.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
import type { Fragment, Sql } from '../../store/database.ts';
import { utcDay } from '../../store/days.ts';
import { FINE_TOTALS_SPAN_MS } from '../../store/instance-totals.ts';
import { ensurePartitions } from '../../store/partitions.ts';
import { ensureService, type Service } from '../../store/services.ts';

/** Inserts the rows that `source` selects from a table, which it calls `t`, with some columns changed. */
async function copyRows(sql: Sql, table: string, changed: Record<string, Fragment>, source: Fragment): Promise<void> {
  const columns = await sql<{ name: string }[]>`
    select attname as name from pg_attribute
    where attrelid = ${table}::regclass and attnum > 0 and not attisdropped and attidentity = ''`;
  const listOf = (item: (name: string) => Fragment): Fragment =>
    columns.map(({ name }) => item(name)).reduce((list, next) => sql`${list}, ${next}`);
  await sql`
    insert into ${sql(table)} (${listOf((name) => sql`${sql(name)}`)})
    select ${listOf((name) => changed[name] ?? sql`t.${sql(name)}`)} from ${sql(table)} t ${source}`;
}

function startsIn(sql: Sql, { fromMs, toMs }: TimeRange, spanMs: number): Fragment {
  return sql`generate_series(${fromMs}::bigint, ${toMs - 1}::bigint, ${spanMs}::bigint) start`;
}

/** A comparison would pass over totals that hold too few of their JVMs' windows. */
async function scaleTotals(sql: Sql, factor: number): Promise<void> {
  const rows = await sql<
    { place: string; functions: Buffer }[]
  >`select ctid::text as place, functions from instance_totals`;
  const tables = rows.map(({ functions }) => {
    const totals = new FunctionTotals();
    decodeFunctionTable(functions, totals, factor);
    return encodeFunctionTable(totals);
  });
  await sql`
    update instance_totals t set windows = windows * ${factor}, samples = samples * ${factor},
      duration_ms = duration_ms * ${factor}, weight = weight * ${factor}, functions = scaled.functions
    from unnest(${rows.map(({ place }) => place)}::text[], ${tables}::bytea[]) scaled(place, functions)
    where t.ctid = place::tid`;
}

/**
 * Makes a long history from one service's real minute, which is summarised and totalled, by copying its rows. A copied
 * summary has the counts of its span but the blobs of that minute, so it serves only for timing.
 */
export class CopiedHistory {
  private lastSerial: number;

  constructor(
    private readonly sql: Sql,
    private readonly service: Service,
    private readonly minuteMs: number,
    /** The last serial of the windows before that minute. */
    private readonly afterSerial = 0,
  ) {
    this.lastSerial = service.lastSerial;
  }

  /** Copies the minute's windows, or its first ones, to another minute of its day. They share its dictionary. */
  async addWindows(startMs: number, lengthMs = MINUTE_MS): Promise<void> {
    const { sql, service } = this;
    const shiftMs = startMs - this.minuteMs;
    const serialShift = this.lastSerial;
    const real = await sql<{ serial: number; directory: Buffer }[]>`
      select serial, directory from segments
      where service_id = ${service.id} and serial > ${this.afterSerial}
        and serial <= ${service.lastSerial * (lengthMs / MINUTE_MS)}::numeric order by serial`;
    const directories = real.map(({ directory }) => {
      const windows: DirectoryEntry[] = [];
      decodeDirectories(directory, (window) => windows.push({ ...window, startMs: window.startMs + shiftMs }));
      const { segment } = windows[0];
      return encodeDirectory(
        { ...segment, serial: segment.serial + serialShift, firstMs: segment.firstMs + shiftMs },
        windows,
      );
    });
    const serials = real.map(({ serial }) => serial);
    await copyRows(
      sql,
      'segments',
      {
        serial: sql`t.serial + ${serialShift}`,
        first_ms: sql`t.first_ms + ${shiftMs}`,
        directory: sql`copy.directory`,
        stacks: sql`null`,
      },
      sql`join unnest(${serials}::bigint[], ${directories}::bytea[]) copy(serial, directory) using (serial)
        where service_id = ${service.id}`,
    );
    this.lastSerial += serials[serials.length - 1];
    await sql`update services set last_serial = ${this.lastSerial} where id = ${service.id}`;
  }

  /** Fills the time from the real minute on with windows, minute summaries and totals, as the worker would leave it. */
  async addMinutes(toMs: number): Promise<void> {
    const { sql, service, minuteMs } = this;
    const spanMs = FINE_TOTALS_SPAN_MS;
    for (let startMs = minuteMs + MINUTE_MS; startMs < toMs; startMs += MINUTE_MS) await this.addWindows(startMs);
    await this.addSummaries(service.id, MINUTE_MS, { fromMs: minuteMs + MINUTE_MS, toMs });
    const laterSpans = { fromMs: floorTo(minuteMs, spanMs) + spanMs, toMs };
    await scaleTotals(sql, spanMs / MINUTE_MS);
    await copyRows(sql, 'instance_totals', { start_ms: sql`start` }, sql`, ${startsIn(sql, laterSpans, spanMs)}`);
    await sql`update series set last_ms = ${toMs + MINUTE_MS}`;
    await sql`update summary_progress set summarised_serial = ${this.lastSerial}, totalled_serial = ${this.lastSerial}`;
  }

  /** Gives the service 30 days before `untilMs`, and others a day. Only what ranges that end there can read is stored. */
  async addDays(untilMs: number, otherServices: number): Promise<void> {
    const { sql, service } = this;
    const firstMs = floorTo(untilMs - 30 * DAY_MS, DAY_MS);
    const hoursUntilMs = floorTo(untilMs, HOUR_MS);
    const tens = { fromMs: hoursUntilMs, toMs: floorTo(untilMs, TEN_MINUTES_MS) };
    const daysUntilMs = floorTo(untilMs, DAY_MS);
    await ensurePartitions(sql, utcDay(untilMs));
    await sql`delete from summaries where span_ms > ${MINUTE_MS}`;
    await sql`update series_groups set first_ms = ${firstMs}, last_ms = ${untilMs}`;
    await this.addSummaries(service.id, MINUTE_MS, { fromMs: hoursUntilMs, toMs: untilMs });
    await this.addSummaries(service.id, TEN_MINUTES_MS, { ...tens, fromMs: floorTo(this.minuteMs, TEN_MINUTES_MS) });
    await this.addSummaries(service.id, HOUR_MS, { fromMs: firstMs, toMs: firstMs + DAY_MS });
    await this.addSummaries(service.id, HOUR_MS, { fromMs: hoursUntilMs - 3 * DAY_MS, toMs: hoursUntilMs });
    await this.addSummaries(service.id, DAY_MS, { fromMs: firstMs, toMs: daysUntilMs });

    for (let index = 0; index < otherServices; index++) {
      const { id } = await ensureService(sql, `other${index}`);
      const moved = { service_id: sql`${id}::int` };
      await sql`update services set function_count = ${service.functionCount} where id = ${id}`;
      await copyRows(sql, 'name_blocks', moved, sql`where service_id = ${service.id}`);
      await copyRows(sql, 'series_groups', moved, sql`where service_id = ${service.id} and type = 'cpu' limit 1`);
      await this.addSummaries(id, MINUTE_MS, { fromMs: hoursUntilMs, toMs: untilMs });
      await this.addSummaries(id, TEN_MINUTES_MS, tens);
      await this.addSummaries(id, HOUR_MS, { fromMs: hoursUntilMs - DAY_MS, toMs: hoursUntilMs });
    }
    await sql`
      update summary_progress set tens_until_ms = ${tens.toMs},
        hours_until_ms = ${hoursUntilMs}, days_until_ms = ${daysUntilMs}`;
  }

  /** For each of a service's `cpu` groups, from the real group with the same labels. */
  private addSummaries(serviceId: number, spanMs: number, range: TimeRange): Promise<void> {
    const { sql, service, minuteMs } = this;
    return copyRows(
      sql,
      'summaries',
      {
        service_id: sql`copy.service_id`,
        group_id: sql`copy.id`,
        span_ms: sql`${spanMs}::int`,
        start_ms: sql`start`,
        ...Object.fromEntries(
          ['windows', 'samples', 'weight'].map((name) => [name, sql`t.${sql(name)} * ${spanMs / MINUTE_MS}`]),
        ),
      },
      sql`join series_groups source on source.id = t.group_id
        join series_groups copy on copy.type = source.type and copy.labels = source.labels, ${startsIn(sql, range, spanMs)}
        where t.service_id = ${service.id} and t.span_ms = ${MINUTE_MS} and t.start_ms = ${minuteMs}
          and copy.service_id = ${serviceId} and copy.type = 'cpu'`,
    );
  }
}
