import { hash } from 'node:crypto';
import type { LRUCache } from 'lru-cache';
import { canonicalLabels, type Labels } from '../../profile/labels.ts';
import { floorTo, MINUTE_MS } from '../../profile/time.ts';
import { opaqueId } from '../database.ts';
import { type Commit, type DayUsage, usageOn } from './commit.ts';
import { Grouping, type SeriesDraft } from './grouping.ts';
import type { NewWindow } from './new-window.ts';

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

/** By service id and series key. An entry serves only windows inside its lifetime, which retention cannot have removed. */
export type KnownSeries = LRUCache<string, SeriesRef>;

interface Wanted extends SeriesDraft {
  key: string;
  runStartMs: number;
  usage: DayUsage;
}

function keyOf(type: string, unit: string, labels: Labels): string {
  return hash('sha256', JSON.stringify([type, unit, labels])).slice(0, 32);
}

/** Stretches the lifetimes of those series that exist, and of their groups. */
async function stretchSeries({ sql, service }: Commit, wanted: Wanted[]): Promise<Map<string, SeriesRef>> {
  const rows = await sql<(SeriesRef & { key: string })[]>`
    with found as (
      select s.id, w.first_ms, w.last_ms
      from unnest(${wanted.map((w) => w.key)}::text[], ${wanted.map((w) => w.firstMs)}::bigint[],
        ${wanted.map((w) => w.lastMs)}::bigint[]) w(key, first_ms, last_ms),
      lateral (select id from series s where service_id = ${opaqueId(sql, service.id)} and s.key = decode(w.key, 'hex') limit 1) s
    ), stretched as (
      update series s set first_ms = least(s.first_ms, f.first_ms), last_ms = greatest(s.last_ms, f.last_ms)
      from found f where service_id = ${opaqueId(sql, service.id)} and s.id = f.id
      returning s.*
    ), groups as (
      update series_groups g set first_ms = least(g.first_ms, s.first_ms), last_ms = greatest(g.last_ms, s.last_ms)
      from (select group_id, min(first_ms) as first_ms, max(last_ms) as last_ms from stretched group by group_id) s
      where service_id = ${service.id} and id = group_id and (s.first_ms < g.first_ms or s.last_ms > g.last_ms)
    )
    select encode(key, 'hex') as key, id, group_id as "groupId", first_ms as "firstMs", last_ms as "lastMs" from stretched`;
  return new Map(rows.map(({ key, ...series }) => [key, series]));
}

async function insertSeries(commit: Commit, wanted: Wanted[]): Promise<Map<string, SeriesRef>> {
  const { sql, service } = commit;
  const grouping = await Grouping.load(commit);
  const groupIds: number[] = [];
  for (const series of wanted) groupIds.push(await grouping.groupIdOf(series));
  await sql`
    insert into series (service_id, key, group_id, labels, run_start_ms, first_ms, last_ms)
    select ${service.id}, decode(key, 'hex'), group_id, labels::jsonb, nullif(run_start_ms, 0), first_ms, last_ms
    from unnest(${wanted.map((w) => w.key)}::text[], ${groupIds}::int[], ${wanted.map((w) => JSON.stringify(w.labels))}::text[],
      ${wanted.map((w) => w.runStartMs)}::bigint[], ${wanted.map((w) => w.firstMs)}::bigint[],
      ${wanted.map((w) => w.lastMs)}::bigint[]) w(key, group_id, labels, run_start_ms, first_ms, last_ms)
    on conflict do nothing`;
  return stretchSeries(commit, wanted);
}

function want(wanted: Map<string, Wanted>, series: Wanted): void {
  const { firstMs, lastMs } = wanted.get(series.key) ?? series;
  wanted.set(series.key, {
    ...series,
    firstMs: Math.min(firstMs, series.firstMs),
    lastMs: Math.max(lastMs, series.lastMs),
  });
}

/** Adds the series that the quota allows, and sends the rest to the overflow series. */
async function addSeries(commit: Commit, missing: Wanted[], resolved: Map<string, SeriesRef>): Promise<void> {
  const inserts = new Map<string, Wanted>();
  const storedKeys = missing.map((series) => {
    const isAllowed = series.usage.newSeries < commit.quotas.series;
    if (isAllowed) series.usage.newSeries++;
    const overflow = { key: keyOf(series.type, series.unit, OVERFLOW_LABELS), labels: OVERFLOW_LABELS, runStartMs: 0 };
    want(inserts, isAllowed ? series : { ...series, ...overflow });
    return isAllowed ? series.key : overflow.key;
  });
  const stored = await insertSeries(commit, [...inserts.values()]);
  for (const [index, { key }] of missing.entries()) {
    const series = stored.get(storedKeys[index]);
    if (series) resolved.set(key, { ...series, isOverflow: storedKeys[index] !== key });
  }
}

/** The series of each window, with its lifetime stretched over the window's minute. */
export async function resolveSeries(
  commit: Commit,
  known: KnownSeries,
  placed: { window: NewWindow; startMs: number; day: number }[],
): Promise<SeriesRef[]> {
  const cacheKey = (key: string): string => `${commit.service.id}/${key}`;
  const resolved = new Map<string, SeriesRef>();
  const wanted = new Map<string, Wanted>();
  const keys = placed.map(({ window, startMs, day }) => {
    const { type, unit, runStartMs } = window;
    const labels = canonicalLabels(window.labels);
    const key = keyOf(type, unit, labels);
    const cached = known.get(cacheKey(key));
    const firstMs = floorTo(startMs, MINUTE_MS);
    if (cached && startMs >= cached.firstMs && startMs < cached.lastMs) resolved.set(key, cached);
    else
      want(wanted, {
        key,
        type,
        unit,
        labels,
        runStartMs,
        firstMs,
        lastMs: firstMs + MINUTE_MS,
        usage: usageOn(commit, day),
      });
    return key;
  });

  if (wanted.size > 0) {
    const found = await stretchSeries(commit, [...wanted.values()]);
    for (const [key, series] of found) resolved.set(key, series);
    const missing = [...wanted.values()].filter(({ key }) => !found.has(key));
    if (missing.length > 0) await addSeries(commit, missing, resolved);
    commit.afterCommit.push(() => {
      for (const key of wanted.keys()) if (!resolved.get(key)?.isOverflow) known.set(cacheKey(key), resolved.get(key));
    });
  }
  return keys.map((key) => {
    const series = resolved.get(key);
    if (!series) throw new Error(`Series ${key} was neither found nor stored.`);
    return series;
  });
}
