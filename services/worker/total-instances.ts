import { FunctionTotals } from '../../profile/function-totals.ts';
import { chunksOf, groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../profile/time.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
import { mergedSignals } from '../../store/codecs/signal-columns.ts';
import { type Counts, sumCounts } from '../../store/counts.ts';
import {
  deleteInstanceTotals,
  firstTotalsMs,
  type InstanceTotals,
  insertInstanceTotals,
  LEAST_SHARE,
  readInstanceTotals,
  seriesWithTotals,
  totalsSpanAt,
} from '../../store/instance-totals.ts';
import { commitTotals } from '../../store/progress.ts';
import { requestSeriesIds } from '../../store/requests/request-windows.ts';
import type { Service } from '../../store/services.ts';
import type { WindowRow } from '../../store/windows.ts';
import { type Stores, takePending, treesOf } from './pending.ts';
import { mergedRequests } from './request-tables.ts';

/** Ten-minute totals are merged into hours once they are this old. */
const FINE_TOTALS_AGE_MS = DAY_MS;
/** Ten minutes of 1,000 JVMs fit in one pass, and so in one row for each series. */
const PASS_LIMITS = { windows: 250_000, buckets: 10_000 };

type Part = Counts & Pick<InstanceTotals, 'seriesId' | 'startMs' | 'durationMs'>;

function totalsOf(parts: Part[], spanMs: number, functions: FunctionTotals | Uint8Array): InstanceTotals {
  const counts = sumCounts(parts);
  return {
    ...counts,
    spanMs,
    seriesId: parts[0].seriesId,
    startMs: floorTo(parts[0].startMs, spanMs),
    durationMs: sum(parts.map((part) => part.durationMs)),
    functions:
      functions instanceof Uint8Array ? functions : encodeFunctionTable(functions, counts.weight * LEAST_SHARE),
  };
}

/**
 * Adds some pending windows to the totals of their series. If it leaves out those from `openFromMs` on, it returns the
 * service as it was before they came.
 */
export async function totalPending(stores: Stores, service: Service, openFromMs: number): Promise<Service> {
  const spanOf = ({ startMs }: WindowRow): number => totalsSpanAt(service, startMs);
  const bucketOf = (window: WindowRow): string => `${window.seriesId}/${floorTo(window.startMs, spanOf(window))}`;
  const pending = await takePending(stores, service, service.totalledSerial, PASS_LIMITS, bucketOf);
  const endedCount = pending.windows.findLastIndex(({ startMs }) => startMs < openFromMs) + 1;
  const isCut = endedCount > 0 && endedCount < pending.windows.length;
  const taken = isCut ? pending.windows.slice(0, endedCount) : pending.windows;
  const totalledSerial = isCut ? taken[endedCount - 1].serial : pending.throughSerial;

  const rows: InstanceTotals[] = [];
  const ofRequests = await requestSeriesIds(stores.sql, service.id, [
    ...new Set(taken.map(({ seriesId }) => seriesId)),
  ]);
  for (const windows of groupBy(taken, bucketOf).values()) {
    if (ofRequests.has(windows[0].seriesId)) {
      rows.push(totalsOf(windows, spanOf(windows[0]), await mergedRequests(stores, service.id, [], windows)));
      continue;
    }
    const functions = new FunctionTotals();
    for await (const tree of treesOf(stores, service.id, windows))
      functions.addAll(await stores.samples.functionTotals(service.id, tree));
    rows.push({ ...totalsOf(windows, spanOf(windows[0]), functions), signals: mergedSignals([], windows) });
  }
  const next = await commitTotals(stores.sql, service, { totalledSerial }, (sql) =>
    insertInstanceTotals(sql, service.id, rows),
  );
  return isCut ? { ...next, lastSerial: totalledSerial } : next;
}

export function isCoarseningDue(service: Service, nowMs: number): boolean {
  return service.totalsHourlyUntilMs < floorTo(nowMs - FINE_TOTALS_AGE_MS, HOUR_MS);
}

/** Merges the oldest hour of ten-minute totals into one row for each series. */
export async function coarsenTotals(stores: Stores, service: Service, nowMs: number): Promise<Service> {
  const { sql } = stores;
  const dueMs = floorTo(nowMs - FINE_TOTALS_AGE_MS, HOUR_MS);
  const firstMs = await firstTotalsMs(sql, service.id, { fromMs: service.totalsHourlyUntilMs, toMs: dueMs });
  const toMs = firstMs === undefined ? dueMs : floorTo(firstMs, HOUR_MS) + HOUR_MS;
  const range = { fromMs: toMs - HOUR_MS, toMs };
  const rows: InstanceTotals[] = [];
  for (const seriesIds of chunksOf(await seriesWithTotals(sql, service.id, range), 200)) {
    const stored = await readInstanceTotals(sql, { serviceId: service.id, range, seriesIds });
    const ofRequests = await requestSeriesIds(sql, service.id, seriesIds);
    for (const parts of groupBy(stored, ({ seriesId }) => seriesId).values()) {
      if (ofRequests.has(parts[0].seriesId)) {
        rows.push(totalsOf(parts, HOUR_MS, await mergedRequests(stores, service.id, parts, [])));
        continue;
      }
      const functions = new FunctionTotals();
      for (const part of parts) decodeFunctionTable(part.functions, functions);
      rows.push({ ...totalsOf(parts, HOUR_MS, functions), signals: mergedSignals(parts) });
    }
  }
  return commitTotals(sql, service, { totalsHourlyUntilMs: toMs }, async (transaction) => {
    await deleteInstanceTotals(transaction, service.id, range);
    await insertInstanceTotals(transaction, service.id, rows);
  });
}
