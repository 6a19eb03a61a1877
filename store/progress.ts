import { randomInt } from 'node:crypto';
import { chunksOf } from '../profile/lists.ts';
import type { WithSignals } from './codecs/signal-columns.ts';
import { type Counts, countColumns } from './counts.ts';
import { type Queries, type Sql, StaleError } from './database.ts';
import { holdsCommit, type Service } from './services.ts';
import type { Stretch, SummaryKey } from './summaries.ts';

/** A whole summary. A bare one has empty blobs: its windows, which are few, stand in for them. */
export interface Summary extends SummaryKey, Counts, WithSignals {
  tree: Uint8Array;
  functions: Uint8Array;
  /** Its cells, if it is split by tags. Those of a bare one have only totals. */
  tagTotals?: Uint8Array;
  tagDetails?: Uint8Array;
}

export function isBare({ tree }: Summary): boolean {
  return tree.length === 0;
}

/** Those of these summaries that exist, in order of time. */
export function readSummaries(sql: Queries, serviceId: number, keys: SummaryKey[]): Promise<Summary[]> {
  return sql<Summary[]>`
    select s.* from unnest(${keys.map((key) => key.spanMs)}::int[], ${keys.map((key) => key.startMs)}::bigint[],
      ${keys.map((key) => key.groupId)}::int[]) wanted(span_ms, start_ms, group_id),
    lateral (
      select span_ms as "spanMs", start_ms as "startMs", group_id as "groupId", windows, ${countColumns(sql)}, tree, functions,
        signals, tag_totals as "tagTotals", tag_details as "tagDetails"
      from summaries where service_id = ${serviceId}
        and span_ms = wanted.span_ms and start_ms = wanted.start_ms and group_id = wanted.group_id offset 0
    ) s order by "startMs"`;
}

/** By id, the tags of those groups of a service that have any. */
export async function readGroupTags(sql: Queries, serviceId: number): Promise<Map<number, string[]>> {
  const groups = await sql<{ id: number; tagNames: string[] }[]>`
    select id, tag_names as "tagNames" from series_groups where service_id = ${serviceId} and tag_names <> '{}'`;
  return new Map(groups.map(({ id, tagNames }) => [id, tagNames]));
}

/** The summaries in the first `withinMs` of a stretch that has any. */
export function firstSummaries(
  sql: Queries,
  serviceId: number,
  stretch: Stretch,
  withinMs: number,
): Promise<SummaryKey[]> {
  const inStretch = sql`
    from summaries where service_id = ${serviceId} and span_ms = ${stretch.spanMs}
      and start_ms >= ${stretch.fromMs} and start_ms < ${stretch.toMs}`;
  return sql<SummaryKey[]>`
    select span_ms as "spanMs", start_ms as "startMs", group_id as "groupId" ${inStretch}
      and start_ms < (select (min(start_ms) / ${withinMs}::bigint + 1) * ${withinMs}::bigint ${inStretch})`;
}

/** The oldest `limit` bare hours and days that start before a time. */
export function listBareSummaries(
  sql: Queries,
  serviceId: number,
  beforeMs: number,
  limit: number,
): Promise<SummaryKey[]> {
  return sql<SummaryKey[]>`
    select span_ms as "spanMs", start_ms as "startMs", group_id as "groupId" from long_summaries
    where service_id = ${serviceId} and start_ms < ${beforeMs} and length(tree) = 0 order by start_ms limit ${limit}`;
}

async function writeSummaries(sql: Queries, serviceId: number, summaries: Summary[]): Promise<void> {
  // Caches go by it, and a count could be given out again after a failover.
  const revision = randomInt(2 ** 48 - 1);
  for (const chunk of chunksOf(summaries, 50)) {
    const rows = chunk.map((summary) => ({
      service_id: serviceId,
      span_ms: summary.spanMs,
      start_ms: summary.startMs,
      group_id: summary.groupId,
      revision,
      windows: summary.windows,
      samples: summary.samples,
      failed_samples: summary.failedSamples,
      weight: summary.weight,
      tree: summary.tree,
      functions: summary.functions,
      tag_totals: summary.tagTotals ?? new Uint8Array(),
      tag_details: summary.tagDetails ?? new Uint8Array(),
      signals: summary.signals ?? null,
    }));
    await sql`
      insert into summaries ${sql(rows)}
      on conflict (service_id, span_ms, start_ms, group_id) do update set revision = excluded.revision,
        windows = excluded.windows, samples = excluded.samples, failed_samples = excluded.failed_samples,
        weight = excluded.weight, tree = excluded.tree, tag_totals = excluded.tag_totals, tag_details = excluded.tag_details,
        functions = excluded.functions, signals = excluded.signals`;
  }
}

function checkWon({ count }: { count: number }): void {
  if (count === 0) throw new StaleError('Another worker got there first, or the database lost commits.');
}

/**
 * Commits summaries together with the progress that they stand for, unless another worker has written any since
 * `service` was read. So the merging before it needs no lock, and no window is ever added twice.
 */
export async function commitSummaries(
  pool: Sql,
  service: Service,
  progress: Partial<Pick<Service, 'summarisedSerial' | 'tensUntilMs' | 'hoursUntilMs' | 'daysUntilMs'>>,
  summaries: Summary[],
): Promise<Service> {
  const next = { ...service, ...progress, revision: service.revision + 1 };
  await pool.begin(async (sql) => {
    checkWon(
      await sql`
        update summary_progress set revision = ${next.revision}, summarised_serial = ${next.summarisedSerial},
          tens_until_ms = ${next.tensUntilMs}, hours_until_ms = ${next.hoursUntilMs}, days_until_ms = ${next.daysUntilMs}
        where service_id = ${service.id} and revision = ${service.revision}
          and summarised_serial = ${service.summarisedSerial} and ${holdsCommit(sql, service.id, service)}`,
    );
    await writeSummaries(sql, service.id, summaries);
  });
  return next;
}

/** The same for instance totals. They race only with other totals, or a long pass would always lose to summaries. */
export async function commitTotals(
  pool: Sql,
  service: Service,
  progress: Partial<Pick<Service, 'totalledSerial' | 'totalsHourlyUntilMs'>>,
  write: (sql: Queries) => Promise<void>,
): Promise<Service> {
  const next = { ...service, ...progress };
  await pool.begin(async (sql) => {
    checkWon(
      await sql`
        update summary_progress
        set totalled_serial = ${next.totalledSerial}, totals_hourly_until_ms = ${next.totalsHourlyUntilMs}
        where service_id = ${service.id} and totalled_serial = ${service.totalledSerial}
          and totals_hourly_until_ms = ${service.totalsHourlyUntilMs} and ${holdsCommit(sql, service.id, service)}`,
    );
    await write(sql);
  });
  return next;
}
