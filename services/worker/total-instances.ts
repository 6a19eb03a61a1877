import { FunctionTotals } from '../../profile/function-totals.ts';
import { chunksOf, groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS } from '../../profile/time.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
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
import { commitProgress, type Service } from '../../store/services.ts';
import type { WindowRow } from '../../store/windows.ts';
import { type Stores, takePending } from './pending.ts';

/** Ten-minute totals are merged into hours once they are this old. */
const FINE_TOTALS_AGE_MS = DAY_MS;
const PASS_LIMITS = { windows: 100_000, buckets: 5000 };

type Part = Counts & Pick<InstanceTotals, 'seriesId' | 'startMs' | 'durationMs'>;

function totalsOf(parts: Part[], spanMs: number, functions: FunctionTotals): InstanceTotals {
  const counts = sumCounts(parts);
  return {
    ...counts,
    spanMs,
    seriesId: parts[0].seriesId,
    startMs: floorTo(parts[0].startMs, spanMs),
    durationMs: sum(parts.map((part) => part.durationMs)),
    functions: encodeFunctionTable(functions, counts.weight * LEAST_SHARE),
  };
}

/** Adds some pending windows to the totals of their series. */
export async function totalPending(stores: Stores, service: Service): Promise<Service> {
  const spanOf = ({ startMs }: WindowRow): number => totalsSpanAt(service, startMs);
  const bucketOf = (window: WindowRow): string => `${window.seriesId}/${floorTo(window.startMs, spanOf(window))}`;
  const pending = await takePending(stores, service, service.totalledSerial, PASS_LIMITS, bucketOf);
  const rows: InstanceTotals[] = [];
  for (const windows of groupBy(pending.windows, bucketOf).values()) {
    const tree = await stores.samples.tree(service.id, windows);
    rows.push(totalsOf(windows, spanOf(windows[0]), await stores.samples.functionTotals(service.id, tree)));
  }
  return commitProgress(stores.sql, service, { totalledSerial: pending.throughSerial }, (sql) =>
    insertInstanceTotals(sql, service.id, rows),
  );
}

export function isCoarseningDue(service: Service, nowMs: number): boolean {
  return service.totalsHourlyUntilMs < floorTo(nowMs - FINE_TOTALS_AGE_MS, HOUR_MS);
}

/** Merges the oldest hour of ten-minute totals into one row for each series. */
export async function coarsenTotals({ sql }: Stores, service: Service, nowMs: number): Promise<Service> {
  const dueMs = floorTo(nowMs - FINE_TOTALS_AGE_MS, HOUR_MS);
  const firstMs = await firstTotalsMs(sql, service.id, { fromMs: service.totalsHourlyUntilMs, toMs: dueMs });
  const toMs = firstMs === undefined ? dueMs : floorTo(firstMs, HOUR_MS) + HOUR_MS;
  const range = { fromMs: toMs - HOUR_MS, toMs };
  const rows: InstanceTotals[] = [];
  for (const seriesIds of chunksOf(await seriesWithTotals(sql, service.id, range), 200)) {
    const stored = await readInstanceTotals(sql, { serviceId: service.id, range, seriesIds });
    for (const parts of groupBy(stored, ({ seriesId }) => seriesId).values()) {
      const functions = new FunctionTotals();
      for (const part of parts) decodeFunctionTable(part.functions, functions);
      rows.push(totalsOf(parts, HOUR_MS, functions));
    }
  }
  return commitProgress(sql, service, { totalsHourlyUntilMs: toMs }, async (transaction) => {
    await deleteInstanceTotals(transaction, service.id, range);
    await insertInstanceTotals(transaction, service.id, rows);
  });
}
