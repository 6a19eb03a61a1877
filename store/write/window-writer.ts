import { LRUCache } from 'lru-cache';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { encodeEntries } from '../codecs/entries.ts';
import { codeOf, type Sql, StaleError } from '../database.ts';
import { serviceDay, utcDay } from '../days.ts';
import { addMovedWindows } from '../moved-windows.ts';
import { ensurePartitions } from '../partitions.ts';
import { ensureService, lockService, type Service } from '../services.ts';
import { type Commit, readUsage, saveCounters, usageOn } from './commit.ts';
import { DayStacks, type Placed } from './day-stacks.ts';
import { IdNumbers } from './id-numbers.ts';
import { KnownFunctions, type NumberedFunctions } from './known-functions.ts';
import type { NewWindow, Quotas, WriteResult } from './new-window.ts';
import { addReceipts, findReceipts, identityOf } from './receipts.ts';
import { type KnownSeries, resolveSeries, type SeriesRef } from './series-writer.ts';

/** How far ahead of the server's clock a window may start. */
export const MAX_CLOCK_LEAD_MS = 10 * MINUTE_MS;
/** A window that starts before this is no backlog: its host's clock was never set. */
const UNSET_CLOCK_MS = Date.UTC(2001, 0);
/** A row's header, keys and index entries, for the estimate of a service's size. */
const ROW_OVERHEAD_BYTES = 250;
const NO_PARTITION_FOR_ROW = '23514';
const MAX_ATTEMPTS = 4;
const NO_SERVICE = -1;

async function insertWindows(commit: Commit, placed: Placed[], series: SeriesRef[]): Promise<void> {
  const { sql, service } = commit;
  const column = (read: (window: NewWindow) => number): number[] => placed.map(({ window }) => read(window));
  const blobs = placed.map(({ window, numbers }) =>
    encodeEntries(numbers, window.counts, window.weights, window.period),
  );
  await sql`
    insert into windows (service_id, stored_ms, day, serial, series_id, group_id, start_ms, duration_ms, period,
      samples, failed_samples, dropped_samples, weight, entries)
    select ${service.id}, ${Date.now()}, * from unnest(
      ${placed.map(({ day }) => day)}::int[], ${placed.map(() => ++service.lastSerial)}::bigint[],
      ${series.map(({ id }) => id)}::bigint[], ${series.map(({ groupId }) => groupId)}::int[],
      ${placed.map(({ startMs }) => startMs)}::bigint[], ${column((w) => w.durationMs)}::bigint[],
      ${column((w) => w.period)}::bigint[], ${column((w) => sum(w.counts))}::bigint[],
      ${column((w) => w.failedSamples)}::bigint[], ${column((w) => w.droppedSamples)}::bigint[],
      ${column((w) => sum(w.weights))}::numeric[], ${blobs}::bytea[])`;
  for (const [index, place] of placed.entries()) {
    const usage = usageOn(commit, place.day);
    service.firstMs = Math.min(service.firstMs ?? place.startMs, place.startMs);
    place.isOverQuota ||= series[index].isOverflow === true;
    usage.bytes += blobs[index].length + ROW_OVERHEAD_BYTES;
    usage.overQuotaWindows += Number(place.isOverQuota);
  }
  const moved = placed.flatMap(({ window, startMs, day }, index) =>
    startMs === window.startMs ? [] : { seriesId: series[index].id, groupId: series[index].groupId, startMs, day },
  );
  for (const { day } of moved) usageOn(commit, day).movedWindows++;
  await addMovedWindows(sql, service.id, moved);
}

function keptFromMs(service: Service, nowMs: number): number {
  return Math.max(service.windowsFromMs, nowMs - service.windowDays * DAY_MS);
}

function hasExpired(service: Service, { canExpire, startMs }: NewWindow, nowMs: number): boolean {
  return canExpire === true && startMs >= UNSET_CLOCK_MS && startMs < keptFromMs(service, nowMs);
}

function storedStartMs(service: Service, window: NewWindow, nowMs: number): number {
  const oldestMs = keptFromMs(service, nowMs);
  const isInTime = window.startMs >= oldestMs && window.startMs <= nowMs + MAX_CLOCK_LEAD_MS;
  return isInTime ? window.startMs : Math.max(window.fallbackStartMs, oldestMs);
}

export interface WriteOptions {
  /** Stores no window, so nothing that a query shows. */
  stacksOnly?: boolean;
  /** Writes more in the transaction, for each service that gains windows. If it throws, nothing is stored. */
  alongside?: (commit: Commit) => Promise<void>;
}

/** One service's windows, and for each the positions of the stacks that nobody has. */
interface Batch extends WriteOptions {
  service: Service;
  placed: Placed[];
  missing: number[][];
  ready: Placed[];
  /** The windows that are too old to be placed. */
  late: Map<NewWindow, WriteResult>;
}

/** The one way by which windows enter the store, from daemons and from imports. */
export class WindowWriter {
  private readonly services = new LRUCache<string, Service>({ max: 10_000 });
  private readonly days = new LRUCache<string, DayStacks>({ max: 20_000 });
  private readonly series: KnownSeries = new LRUCache({ max: 100_000 });
  private readonly functions = new KnownFunctions();
  private readonly stacks: IdNumbers;
  private readonly partitionedDays = new Set<number>();

  constructor(
    private readonly pool: Sql,
    private readonly quotas: Quotas,
    stackCacheBytes: number,
  ) {
    this.stacks = new IdNumbers(stackCacheBytes);
  }

  /** From caches alone: the positions of a window's stacks that are best asked for before it is written. */
  likelyNew(serviceName: string, window: NewWindow): number[] {
    const service = this.services.get(serviceName);
    const nowMs = Date.now();
    if (!service || hasExpired(service, window, nowMs)) return [];
    return this.dayStacks(service.id, serviceDay(service.id, storedStartMs(service, window, nowMs))).likelyNew(window);
  }

  /** From caches alone: what the service has of these functions. */
  findFunctions(serviceName: string, digests: Int32Array): NumberedFunctions {
    return this.functions.find(this.services.get(serviceName)?.id ?? NO_SERVICE, digests);
  }

  /** Stores, in one transaction, each window whose stacks are all known or supplied. Results are in the same order. */
  async write(serviceName: string, windows: NewWindow[]): Promise<WriteResult[]> {
    return (await this.writeAll([[serviceName, windows]]))[0];
  }

  /** The same for several services, each named once. */
  async writeAll(byService: [string, NewWindow[]][], options: WriteOptions = {}): Promise<WriteResult[][]> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.attempt(byService, options);
      } catch (error) {
        const isStale = error instanceof StaleError || codeOf(error) === NO_PARTITION_FOR_ROW;
        if (!isStale || attempt === MAX_ATTEMPTS) throw error;
        for (const [serviceName] of byService) this.services.delete(serviceName);
        this.partitionedDays.clear();
      }
    }
  }

  private async attempt(byService: [string, NewWindow[]][], options: WriteOptions): Promise<WriteResult[][]> {
    const batches: Batch[] = [];
    for (const [serviceName, windows] of byService)
      batches.push({ ...(await this.prepare(serviceName, windows)), ...options });
    const duplicates = await this.commit(batches.filter(({ ready }) => ready.length > 0));
    return batches.map(({ placed, missing, late }, serviceIndex) => {
      const results = placed.map((place, index): WriteResult => {
        const { window, startMs, isOverQuota } = place;
        if (missing[index].length > 0) return { outcome: 'needs-stacks', positions: missing[index] };
        if (duplicates.has(place)) return { outcome: 'duplicate', startMs: duplicates.get(place) ?? startMs };
        return { outcome: 'stored', startMs, isMoved: startMs !== window.startMs, isOverQuota };
      });
      let next = 0;
      return byService[serviceIndex][1].map((window) => late.get(window) ?? results[next++]);
    });
  }

  /** A window that was stored in time, and whose acknowledgement was lost, is no loss. */
  private async lateResults(service: Service, windows: NewWindow[], nowMs: number): Promise<Batch['late']> {
    const late = windows.filter((window) => hasExpired(service, window, nowMs));
    if (late.length === 0) return new Map();
    const receipts = await findReceipts({ sql: this.pool, service }, late);
    const resultOf = (window: NewWindow): WriteResult => {
      const startMs = receipts.get(identityOf(window));
      return startMs === undefined
        ? { outcome: 'expired', startMs: window.startMs, keptFromMs: keptFromMs(service, nowMs) }
        : { outcome: 'duplicate', startMs };
    };
    return new Map(late.map((window) => [window, resultOf(window)]));
  }

  private async prepare(serviceName: string, windows: NewWindow[]): Promise<Batch> {
    const nowMs = Date.now();
    const cached = this.services.get(serviceName);
    // Nothing is dropped on the word of the cache: retention may have been raised since.
    const canUseCache = cached && !windows.some((window) => hasExpired(cached, window, nowMs));
    const service = canUseCache ? cached : await ensureService(this.pool, serviceName);
    this.services.set(serviceName, service);
    const late = await this.lateResults(service, windows, nowMs);
    const placed = windows
      .filter((window) => !late.has(window))
      .map((window) => {
        const startMs = storedStartMs(service, window, nowMs);
        return this.dayStacks(service.id, serviceDay(service.id, startMs)).place(window, startMs);
      });
    for (const [stacks, ofDay] of this.byDay(service.id, placed)) await stacks.lookUp(this.pool, ofDay);

    const missing = placed.map(({ unnumbered }) =>
      [...unnumbered].flatMap(([position, source]) => (source ? [] : position)),
    );
    return { service, placed, missing, late, ready: placed.filter((_, index) => missing[index].length === 0) };
  }

  /** Returns the windows that were stored before, each with the start that its receipt records. */
  private async commit(batches: Batch[]): Promise<Map<Placed, number>> {
    const duplicates = new Map<Placed, number>();
    if (batches.length === 0) return duplicates;
    const placed = batches.flatMap(({ ready }) => ready);
    for (const day of new Set(placed.flatMap((place) => [place.day, utcDay(place.startMs)]))) {
      if (!this.partitionedDays.has(day)) await ensurePartitions(this.pool, day);
      this.partitionedDays.add(day);
    }
    const afterCommit: Commit['afterCommit'] = [];
    await this.pool.begin(async (sql) => {
      // In order of id, so that two writers never wait for each other's locks.
      for (const batch of batches.sort((a, b) => a.service.id - b.service.id))
        await this.store({ sql, afterCommit }, batch, duplicates);
    });
    for (const fillCache of afterCommit) fillCache();
    return duplicates;
  }

  private async store(
    { sql, afterCommit }: Pick<Commit, 'sql' | 'afterCommit'>,
    { service: cached, ready: placed, stacksOnly, alongside }: Batch,
    duplicates: Map<Placed, number>,
  ): Promise<void> {
    const service = await lockService(sql, cached.id);
    if (service.windowsFromMs !== cached.windowsFromMs || service.windowDays !== cached.windowDays) {
      throw new StaleError('The retention of the service has moved.');
    }
    const usage = await readUsage(sql, service.id, [...new Set(placed.map(({ day }) => day))]);
    const commit: Commit = { sql, service, usage, quotas: this.quotas, afterCommit };
    const receipts = await findReceipts(
      commit,
      placed.map(({ window }) => window),
    );
    for (const place of placed) {
      const identity = identityOf(place.window);
      const earlierStartMs = receipts.get(identity);
      if (earlierStartMs === undefined) receipts.set(identity, place.startMs);
      else duplicates.set(place, earlierStartMs);
    }
    const fresh = placed.filter((place) => !duplicates.has(place));
    if (fresh.length === 0) return;

    for (const [stacks, ofDay] of this.byDay(service.id, fresh)) await stacks.store(commit, ofDay);
    if (!stacksOnly) {
      await insertWindows(commit, fresh, await resolveSeries(commit, this.series, fresh));
      await addReceipts(commit, fresh);
      await alongside?.(commit);
    }
    await saveCounters(commit);
  }

  /** Service ids are never reused and dropped days never return, so what this remembers cannot go stale. */
  private dayStacks(serviceId: number, day: number): DayStacks {
    const key = `${serviceId}/${day}`;
    const stacks = this.days.get(key) ?? new DayStacks(serviceId, day, this.stacks, this.functions);
    this.days.set(key, stacks);
    return stacks;
  }

  private byDay(serviceId: number, placed: Placed[]): [DayStacks, Placed[]][] {
    return Array.from(
      groupBy(placed, ({ day }) => day),
      ([day, ofDay]) => [this.dayStacks(serviceId, day), ofDay],
    );
  }
}
