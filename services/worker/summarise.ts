import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { groupBy } from '../../profile/lists.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
import { decodeTree, encodeTree } from '../../store/codecs/tree.ts';
import { type Counts, sumCounts } from '../../store/counts.ts';
import { commitProgress, type Progress, type Service } from '../../store/services.ts';
import { firstSummaries, readSummaries, type Summary, type SummaryKey, writeSummary } from '../../store/summaries.ts';
import type { WindowRow } from '../../store/windows.ts';
import { type Stores, takePending } from './pending.ts';

/** Nodes that a summary keeps. Lighter branches become `[trimmed]`; its function table stays exact. */
export const MINUTE_NODES = 16_384;
const HOUR_AND_DAY_NODES = 32_768;
const PASS_LIMITS = { windows: 20_000, buckets: 200 };
/** An hour or a day is put together this long after it ends. Windows that come later still are added to it directly. */
const SETTLE_MS = 2 * MINUTE_MS;

interface Draft {
  tree: CallTree;
  totals: FunctionTotals;
  counts: Counts[];
}

function finish(key: SummaryKey, { tree: added, totals, counts }: Draft, stored: Summary[]): Summary {
  const maxNodes = key.spanMs === MINUTE_MS ? MINUTE_NODES : HOUR_AND_DAY_NODES;
  const tree = stored.length === 0 ? added : new CallTree();
  // Trimmed first, which costs far less than merging into all of it.
  if (tree !== added) decodeTree(encodeTree(added, maxNodes), tree);
  for (const summary of stored) {
    decodeTree(summary.tree, tree);
    decodeFunctionTable(summary.functions, totals);
  }
  return {
    ...key,
    ...sumCounts(counts, stored),
    tree: encodeTree(tree, maxNodes),
    functions: encodeFunctionTable(totals),
  };
}

function commit(
  { sql }: Stores,
  service: Service,
  progress: Partial<Progress>,
  summaries: Summary[],
): Promise<Service> {
  return commitProgress(sql, service, progress, async (transaction, revision) => {
    for (const summary of summaries) await writeSummary(transaction, service.id, revision, summary);
  });
}

function bucketOf({ groupId, startMs }: WindowRow, spanMs: number): string {
  return `${groupId}/${floorTo(startMs, spanMs)}`;
}

async function addWindows(
  { sql, samples }: Stores,
  serviceId: number,
  spanMs: number,
  windows: WindowRow[],
): Promise<Summary> {
  const key = { spanMs, startMs: floorTo(windows[0].startMs, spanMs), groupId: windows[0].groupId };
  const tree = await samples.tree(serviceId, windows);
  const totals = await samples.functionTotals(serviceId, tree);
  const stored = await readSummaries(
    sql,
    serviceId,
    { spanMs, fromMs: key.startMs, toMs: key.startMs + 1 },
    key.groupId,
  );
  return finish(key, { tree, totals, counts: windows }, stored);
}

/** Adds some pending windows to their minutes, and to their hours and days where those exist already. */
export async function summarisePending(stores: Stores, service: Service): Promise<Service> {
  const pending = await takePending(stores, service, service.summarisedSerial, PASS_LIMITS, (window) =>
    bucketOf(window, MINUTE_MS),
  );
  const levels = [
    { spanMs: MINUTE_MS, untilMs: Number.POSITIVE_INFINITY },
    { spanMs: HOUR_MS, untilMs: service.hoursUntilMs },
    { spanMs: DAY_MS, untilMs: service.daysUntilMs },
  ];
  const summaries: Summary[] = [];
  for (const { spanMs, untilMs } of levels) {
    const windows = pending.windows.filter(({ startMs }) => startMs < untilMs);
    for (const bucket of groupBy(windows, (window) => bucketOf(window, spanMs)).values()) {
      summaries.push(await addWindows(stores, service.id, spanMs, bucket));
    }
  }
  return commit(stores, service, { summarisedSerial: pending.throughSerial }, summaries);
}

const PROMOTIONS = [
  { spanMs: HOUR_MS, partMs: MINUTE_MS, until: 'hoursUntilMs' },
  { spanMs: DAY_MS, partMs: HOUR_MS, until: 'daysUntilMs' },
] as const;

/** Hours come first, so that a day is never made from hours that are missing. */
export function duePromotion(service: Service, nowMs: number): (typeof PROMOTIONS)[number] | undefined {
  return PROMOTIONS.find(({ spanMs, until }) => service[until] < floorTo(nowMs - SETTLE_MS, spanMs));
}

/**
 * Makes the next ended hour from its minutes, or day from its hours. Growing it a little at a time would trim away
 * any new branch, since each addition is light beside the whole.
 */
export async function promote(stores: Stores, service: Service, nowMs: number): Promise<Service> {
  const due = duePromotion(service, nowMs);
  if (!due) return service;
  const { spanMs, partMs, until } = due;
  const endedMs = floorTo(nowMs - SETTLE_MS, spanMs);
  const keys = await firstSummaries(
    stores.sql,
    service.id,
    { spanMs: partMs, fromMs: service[until], toMs: endedMs },
    spanMs,
  );
  const summaries: Summary[] = [];
  for (const key of keys) {
    const parts = { spanMs: partMs, fromMs: key.startMs, toMs: key.startMs + spanMs };
    const stored = await readSummaries(stores.sql, service.id, parts, key.groupId);
    summaries.push(finish(key, { tree: new CallTree(), totals: new FunctionTotals(), counts: [] }, stored));
  }
  return commit(stores, service, { [until]: keys.length > 0 ? keys[0].startMs + spanMs : endedMs }, summaries);
}
