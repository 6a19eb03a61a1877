import { DAY_MS } from '../../profile/time.ts';
import type { Fragment, Queries } from '../database.ts';

/** Stand for the runs of converted records, which format 1 did not keep. */
const [OF_WINDOWS, OF_TOTALS, OF_SUMMARIES] = ['format1-windows', 'format1-totals', 'format1-summaries'].map((name) =>
  Buffer.from(name),
);

/**
 * Turns a service's dropped samples of format 1 into records. Windows give the exact time. Instance totals, and then
 * day summaries, add what the finer level no longer has, at the start of their span: ranges are rounded to those spans
 * where only they are left. It may be repeated, also after windows of format 1 are deleted.
 */
export async function convertLosses(sql: Queries, serviceId: number): Promise<void> {
  /** `rows` must yield a series, a group, a sequence, a start and samples. */
  const insert = (runId: Uint8Array, rows: Fragment): Promise<unknown> => sql`
    insert into losses (service_id, series_id, group_id, cause, run_id, sequence, from_ms, to_ms, samples)
    select ${serviceId}, series_id, group_id, 'dropped', ${runId}, sequence, start_ms, start_ms + 1, samples
    from (${rows}) old(series_id, group_id, sequence, start_ms, samples) where samples > 0
    on conflict do nothing`;
  const convertedIn = (owner: Fragment): Fragment => sql`
    select coalesce(sum(samples), 0) from losses l
    where service_id = ${serviceId} and ${owner} and run_id = any(${[OF_WINDOWS, OF_TOTALS, OF_SUMMARIES]}::bytea[])
      and l.to_ms > old.start_ms and l.to_ms <= old.start_ms + old.span_ms`;

  await insert(
    OF_WINDOWS,
    sql`select series_id, group_id, serial, start_ms, dropped_samples
      from format1_windows where service_id = ${serviceId} and dropped_samples > 0`,
  );
  await insert(
    OF_TOTALS,
    sql`select series_id, group_id, start_ms, start_ms, dropped - (${convertedIn(sql`l.series_id = old.series_id`)})
      from (
        select series_id, start_ms, max(span_ms) as span_ms, sum(dropped_samples) as dropped
        from instance_totals where service_id = ${serviceId} and dropped_samples > 0 group by series_id, start_ms
      ) old join series s on s.service_id = ${serviceId} and s.id = series_id`,
  );
  // With no series to tell them apart, the sequence holds the group too.
  await insert(
    OF_SUMMARIES,
    sql`select 0, group_id, (group_id::bigint << 20) + start_ms / ${DAY_MS}::bigint, start_ms,
        dropped_samples - (${convertedIn(sql`l.group_id = old.group_id`)})
      from summaries old where service_id = ${serviceId} and span_ms = ${DAY_MS} and dropped_samples > 0`,
  );
  // Of series past their quota, only the lifetime of the one that took their windows is known.
  await sql`
    insert into losses (service_id, series_id, group_id, cause, run_id, sequence, from_ms, to_ms, samples)
    select service_id, 0, id, 'series_quota', ${OF_SUMMARIES}, id, first_ms, last_ms, 0
    from series_groups where service_id = ${serviceId} and labels ->> 'over_quota' = 'true'
      and first_ms < (select unconverted_until_ms from services where id = ${serviceId})
    on conflict do nothing`;
}
