import { LRUCache } from 'lru-cache';
import { type Batch, itemsOf, type Receipt } from '../../profile/batch.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, MINUTE_MS } from '../../profile/time.ts';
import { codeOf, diskFull, type Queries, type Sql, StaleError } from '../database.ts';
import { serviceDay, utcDay } from '../days.ts';
import { ensurePartitions } from '../partitions.ts';
import { findReceipts } from '../receipts.ts';
import { ensureService, lockService, type Service } from '../services.ts';
import { allowTimeToPack, Commit, type Placed, type PlacedBatch, type Quotas, type WriterCaches } from './commit.ts';
import { type Numbers, SeenOnce } from './new-stacks.ts';
import { NumberCache } from './number-cache.ts';
import { type Numbering, ServiceState } from './service-state.ts';

/** How far ahead of the server's clock a window may start. */
export const MAX_CLOCK_LEAD_MS = 10 * MINUTE_MS;
/** A window that starts before this is no backlog: its host's clock was never set. */
const UNSET_CLOCK_MS = Date.UTC(2001, 0);
/** For the indexes of names: about a thousand large services. */
const MAX_STATE_BYTES = 512 << 20;
const NO_PARTITION_FOR_ROW = '23514';
/** A stored duplicate, and a database that has become read-only, which only a transaction knows how to leave. */
const NEEDS_TRANSACTION = ['FF001', '25006'];
const MAX_ATTEMPTS = 4;

export type WriteResult =
  | { outcome: 'stored'; placed: Placed[]; numbers?: Numbers }
  /** `startMs` is where the first window of the stored receipt went. */
  | { outcome: 'duplicate'; receipt: Receipt; startMs: number }
  | { outcome: 'expired'; keptFromMs: number }
  /** The batch's numbers are not this process's, or are of another day or of commits that the database has lost. */
  | { outcome: 'unknown-numbering' };

/** One service's part of a write. */
interface Part {
  name: string;
  service: Service;
  nowMs: number;
  batches: PlacedBatch[];
  results: Map<PlacedBatch, WriteResult>;
}

/** A loss alone is kept as long as any answer could lack its samples. */
function keptFromMs(service: Service, { loss }: Batch, nowMs: number): number {
  return loss?.isAlone
    ? Math.max(service.daysFromMs, nowMs - service.dayDays * DAY_MS)
    : Math.max(service.windowsFromMs, nowMs - service.windowDays * DAY_MS);
}

function hasExpired(service: Service, batch: Batch, nowMs: number): boolean {
  const [{ startMs, durationMs }] = batch.windows;
  const lastMs = startMs + (batch.loss?.isAlone ? durationMs : 0);
  return batch.canExpire === true && startMs >= UNSET_CLOCK_MS && lastMs < keptFromMs(service, batch, nowMs);
}

function placed(service: Service, batch: Batch, nowMs: number): Placed[] {
  const isLoss = batch.loss?.isAlone;
  const oldestMs = isLoss ? UNSET_CLOCK_MS : keptFromMs(service, batch, nowMs);
  return batch.windows.map((window) => {
    const isInTime = window.startMs >= oldestMs && window.startMs <= nowMs + MAX_CLOCK_LEAD_MS;
    const startMs = isInTime ? window.startMs : Math.max(window.fallbackStartMs, oldestMs);
    return { window, startMs, day: serviceDay(service.id, isLoss ? nowMs : startMs), isOverQuota: false };
  });
}

function daysOf(batches: PlacedBatch[]): number[] {
  return [...new Set(batches.flatMap((one) => one.placed.map(({ day }) => day)))];
}

function hasKnownNumbering(state: ServiceState, { batch, placed: [{ day }] }: PlacedBatch): boolean {
  return batch.numbering === undefined || batch.numbering === state.numberings.get(day)?.id;
}

/** Receipts of one run's windows are equal or apart, and so are those of two uploads that are stored together. */
function keyOf({ runId, type, from }: Receipt): string {
  return `${Buffer.from(runId).toString('latin1')}${type} ${from}`;
}

/** The one way by which windows enter the store, from daemons, imports and pushes. */
export class WindowWriter {
  readonly cache: NumberCache;
  readonly caches: WriterCaches;
  private readonly states = new LRUCache<string, ServiceState>({
    maxSize: MAX_STATE_BYTES,
    sizeCalculation: ({ names }) => names.bytes + 20_000,
  });
  private readonly partitionedDays = new Set<number>();

  constructor(
    private readonly pool: Sql,
    quotas: Quotas,
    cacheBytes: number,
  ) {
    this.cache = new NumberCache(cacheBytes);
    this.caches = { quotas, series: new LRUCache({ max: 100_000 }), seenOnce: new SeenOnce(cacheBytes / 16) };
  }

  /** From caches alone: the numbering that a batch of one window would be stored in, and whether it has expired. */
  expect(serviceName: string, batch: Batch): { numbering?: Numbering; hasExpired: boolean } {
    const state = this.states.get(serviceName);
    if (!state) return { hasExpired: false };
    const nowMs = Date.now();
    const [{ day }] = placed(state.service, batch, nowMs);
    return { numbering: state.numberings.get(day), hasExpired: hasExpired(state.service, batch, nowMs) };
  }

  /** Stores batches in one commit. Results are in the same order. */
  async write(serviceName: string, batches: Batch[]): Promise<WriteResult[]> {
    return (await this.writeAll([[serviceName, batches]]))[0];
  }

  /** The same for several services, each named once. */
  async writeAll(byService: [string, Batch[]][]): Promise<WriteResult[][]> {
    for (let attempt = 1; ; attempt++) {
      try {
        const parts: Part[] = [];
        for (const [name, batches] of byService) parts.push(await this.partOf(name, batches, attempt === 1));
        if (parts.length !== 1 || !(await this.commitFromCache(parts[0]))) await this.commitUnderLock(parts);
        return parts.map(({ batches, results }) =>
          batches.map((one) => results.get(one) ?? { outcome: 'stored', placed: one.placed, numbers: one.numbers }),
        );
      } catch (error) {
        const isStale = error instanceof StaleError || codeOf(error) === NO_PARTITION_FOR_ROW;
        if (!isStale || attempt === MAX_ATTEMPTS) throw error;
        this.partitionedDays.clear();
      }
    }
  }

  /** What is known of a locked service, brought up to date for these days. */
  async stateOf(sql: Queries, service: Service, days: number[]): Promise<ServiceState> {
    const known = this.states.get(service.name);
    const isUsable = known && !known.isBusy && (await known.leadsTo(sql, service));
    const state = isUsable ? known : new ServiceState(service, this.cache);
    await state.catchUp(sql, service, days);
    // An LRU cache weighs an entry only when it is added.
    this.states.delete(service.name);
    this.states.set(service.name, state);
    return state;
  }

  private async partOf(name: string, given: Batch[], mayUseCache: boolean): Promise<Part> {
    const nowMs = Date.now();
    const cached = mayUseCache ? this.states.get(name)?.service : undefined;
    // Nothing is dropped or moved on the word of the cache: retention may have been raised since.
    const isInTime = (batch: Batch): boolean =>
      batch.windows.every(({ startMs }) => cached && startMs >= keptFromMs(cached, batch, nowMs));
    const service = cached && given.every(isInTime) ? cached : await ensureService(this.pool, name);
    const batches = given.map((batch) => ({ batch, placed: placed(service, batch, nowMs) }));
    for (const { batch, placed: ofBatch } of batches) {
      for (const { day, startMs } of batch.loss?.isAlone ? [] : ofBatch) {
        for (const needed of [day, utcDay(startMs)]) {
          if (!this.partitionedDays.has(needed)) await ensurePartitions(this.pool, needed);
          this.partitionedDays.add(needed);
        }
      }
    }
    return { name, service, nowMs, batches, results: new Map() };
  }

  /** The usual commit: one statement, which changes nothing unless the service is as it was last seen. */
  private async commitFromCache({ name, service, batches }: Part): Promise<boolean> {
    const state = this.states.get(name);
    if (state?.service !== service || state.isShared || state.isBusy || !state.isReadyFor(daysOf(batches)))
      return false;
    const receipts = batches.flatMap(({ batch }) => batch.receipts.map(keyOf));
    if (new Set(receipts).size < receipts.length || !batches.every((one) => hasKnownNumbering(state, one)))
      return false;
    state.isBusy = true;
    try {
      const commit = new Commit(state, this.caches);
      if (!(await commit.findSeries(batches))) return false;
      commit.add(batches);
      const isDone = await commit.send(this.pool);
      if (isDone) commit.apply();
      return isDone;
    } catch (error) {
      if (NEEDS_TRANSACTION.includes(codeOf(error))) return false;
      throw error;
    } finally {
      state.isBusy = false;
    }
  }

  private async commitUnderLock(parts: Part[]): Promise<void> {
    const states: ServiceState[] = [];
    const commits: Commit[] = [];
    try {
      await this.pool.begin(async (sql) => {
        // In order of id, so that two writers never wait for each other's locks.
        for (const part of parts.toSorted((a, b) => a.service.id - b.service.id)) {
          const service = await lockService(sql, part.service.id);
          const isSame = (['name', 'windowsFromMs', 'windowDays'] as const).every(
            (key) => service[key] === part.service[key],
          );
          if (!isSame) throw new StaleError('The retention of the service has moved.');
          const state = await this.stateOf(sql, service, daysOf(part.batches));
          state.isBusy = true;
          states.push(state);
          const fresh = await this.sortOut(sql, state, part);
          if (fresh.length === 0) continue;
          const commit = new Commit(state, this.caches);
          await commit.findSeries(fresh, sql);
          await allowTimeToPack(sql, sum(fresh.map(({ batch }) => itemsOf(batch))));
          commit.add(fresh);
          if (!(await commit.send(sql))) throw diskFull();
          commits.push(commit);
        }
      });
      for (const commit of commits) commit.apply();
    } finally {
      for (const state of states) state.isBusy = false;
    }
  }

  /** Returns the batches to store, and gives the others their results. */
  private async sortOut(sql: Queries, state: ServiceState, { batches, results, nowMs }: Part): Promise<PlacedBatch[]> {
    const { service } = state;
    const stored = await findReceipts(
      sql,
      service.id,
      batches.flatMap(({ batch }) => batch.receipts),
    );
    const taken = new Map<string, number>();
    return batches.filter((one) => {
      const { batch } = one;
      const startOf = (receipt: Receipt): number | undefined => stored.get(receipt) ?? taken.get(keyOf(receipt));
      const receipt = batch.receipts.find((candidate) => startOf(candidate) !== undefined);
      // A window that was stored in time, and whose acknowledgement was lost, is no loss.
      if (receipt) results.set(one, { outcome: 'duplicate', receipt, startMs: startOf(receipt) ?? 0 });
      else if (hasExpired(service, batch, nowMs))
        results.set(one, { outcome: 'expired', keptFromMs: keptFromMs(service, batch, nowMs) });
      else if (!hasKnownNumbering(state, one)) results.set(one, { outcome: 'unknown-numbering' });
      else for (const own of batch.receipts) taken.set(keyOf(own), one.placed[0].startMs);
      return !results.has(one);
    });
  }
}
