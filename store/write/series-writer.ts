import { hash } from 'node:crypto';
import type { LRUCache } from 'lru-cache';
import type { Labels } from '../../profile/labels.ts';
import { ofService, type Queries } from '../database.ts';
import type { Service } from '../services.ts';
import { Grouping, type SeriesDraft } from './segment-groups.ts';
import type { DayUsage } from './service-state.ts';

/** The labels of the one series, for each type, that takes the windows of all series past the quota. */
const OVERFLOW_LABELS: Labels = { over_quota: 'true' };

export interface SeriesRef {
  id: number;
  groupId: number;
  /** The stored lifetime covers at least this. */
  firstMs: number;
  lastMs: number;
  isOverflow?: boolean;
}

/** By a `ServiceState`'s scope and the series' identity. */
export type KnownSeries = LRUCache<string, SeriesRef>;

export interface WantedSeries extends SeriesDraft {
  runStartMs: number;
}

export function identityOf({ type, unit, labels }: Pick<SeriesDraft, 'type' | 'unit' | 'labels'>): string {
  return JSON.stringify([type, unit, labels]);
}

const keyOf = (identity: string): Buffer => hash('sha256', identity, 'buffer').subarray(0, 16);

async function findSeries(sql: Queries, serviceId: number, identities: string[]): Promise<Map<string, SeriesRef>> {
  const rows = await sql<(SeriesRef & { position: number })[]>`
    select position, id, group_id as "groupId", first_ms as "firstMs", last_ms as "lastMs"
    from unnest(${identities.map(keyOf)}::bytea[]) with ordinality wanted(key, position),
    lateral (select * from series s where ${ofService(sql, serviceId)} and s.key = wanted.key limit 1) s`;
  return new Map(rows.map(({ position, ...series }) => [identities[position - 1], series]));
}

async function insertSeries(sql: Queries, service: Service, wanted: WantedSeries[]): Promise<void> {
  const grouping = await Grouping.load(sql, service);
  const groupIds: number[] = [];
  for (const series of wanted) groupIds.push(await grouping.groupIdOf(series));
  // With an empty lifetime, so that the commit stretches it and its group's as it does any other.
  await sql`
    insert into series (service_id, key, group_id, labels, run_start_ms, first_ms, last_ms)
    select ${service.id}, key, group_id, labels::jsonb, nullif(run_start_ms, 0), first_ms, first_ms
    from unnest(${wanted.map(identityOf).map(keyOf)}::bytea[], ${groupIds}::int[],
      ${wanted.map(({ labels }) => JSON.stringify(labels))}::text[], ${wanted.map(({ runStartMs }) => runStartMs)}::bigint[],
      ${wanted.map(({ firstMs }) => firstMs)}::bigint[]) wanted(key, group_id, labels, run_start_ms, first_ms)
    on conflict do nothing`;
}

/** Finds or adds series, by identity. Those past the quota get the overflow series. The service must be locked. */
export async function resolveSeries(
  sql: Queries,
  service: Service,
  wanted: Map<string, [WantedSeries, DayUsage]>,
  quota: number,
): Promise<Map<string, SeriesRef>> {
  const resolved = await findSeries(sql, service.id, [...wanted.keys()]);
  const inserts = new Map<string, WantedSeries>();
  const storedAs = new Map<string, string>();
  for (const [identity, [series, usage]] of wanted) {
    if (resolved.has(identity)) continue;
    const isAllowed = usage.newSeries < quota;
    usage.newSeries += Number(isAllowed);
    const stored = isAllowed ? series : { ...series, labels: OVERFLOW_LABELS, runStartMs: 0 };
    inserts.set(identityOf(stored), stored);
    storedAs.set(identity, identityOf(stored));
  }
  if (inserts.size === 0) return resolved;
  await insertSeries(sql, service, [...inserts.values()]);
  const inserted = await findSeries(sql, service.id, [...inserts.keys()]);
  for (const [identity, stored] of storedAs)
    resolved.set(identity, { ...(inserted.get(stored) as SeriesRef), isOverflow: stored !== identity });
  return resolved;
}
