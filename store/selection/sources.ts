import { chunksOf } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Queries } from '../database.ts';
import { holdsAtMost, listSummaries, readBlobs, type SummaryRow } from '../summaries.ts';
import { listWindows, type WindowRow } from '../windows.ts';
import { latestExpiryMs } from './kept-range.ts';
import { type PlanOptions, withPlan } from './plan.ts';
import { overBudget, type Reader } from './reader.ts';
import type { SelectedService, Selection } from './selection.ts';

/** Windows of one service whose samples one query may read: a hundred JVMs for seven hours. */
export const MAX_WINDOWS = 250_000;
const WINDOW_ROW_BYTES = 200;
const LEAST_TREE_BYTES = 1024;

export interface SourceOptions extends PlanOptions {
  /** Read trees, about this many bytes of them in all. */
  treeBytes?: number;
  functions?: boolean;
  /** Read this share of the windows. */
  share?: number;
}

/** The summaries and windows that hold one service's part of an answer. Blobs are in the order of `summaries`. */
export interface Sources {
  summaries: SummaryRow[];
  trees: Uint8Array[];
  functionTables: Uint8Array[];
  windows: WindowRow[];
}

async function cachedBlobs(
  reader: Reader,
  sql: Queries,
  serviceId: number,
  column: 'tree' | 'functions',
  wanted: (SummaryRow & { bytes: number })[],
): Promise<Uint8Array[]> {
  reader.checkMemory(sum(wanted.map(({ bytes }) => bytes)));
  const keys = wanted.map((row) => [column, serviceId, row.spanMs, row.startMs, row.groupId, row.revision].join());
  const blobs = keys.map(
    (key, index) => reader.caches.blobs.get(key)?.subarray(0, wanted[index].bytes) ?? new Uint8Array(),
  );
  const missing = [...wanted.keys()].filter((index) => blobs[index].length < wanted[index].bytes);
  for (const indexes of chunksOf(missing, 100)) {
    const read = await readBlobs(
      sql,
      serviceId,
      column,
      indexes.map((index) => wanted[index]),
    );
    for (const [position, index] of indexes.entries()) {
      blobs[index] = read[position];
      reader.caches.blobs.set(keys[index], read[position]);
    }
    reader.checkMemory(0);
  }
  return blobs;
}

/** Shares out bytes by weight, so that all trees are cut at about the same weight of node. */
function treeAllowances(summaries: SummaryRow[], treeBytes: number): (SummaryRow & { bytes: number })[] {
  const isAllRead = sum(summaries.map((row) => row.treeBytes)) <= treeBytes;
  const bytesPerWeight = treeBytes / Math.max(1, sum(summaries.map(({ weight }) => weight)));
  // A power of two stays the same while a moving range changes the shares a little, so the cache goes on serving it.
  const shareOf = ({ weight }: SummaryRow): number =>
    2 ** Math.round(Math.log2(Math.max(LEAST_TREE_BYTES, weight * bytesPerWeight)));
  return summaries.map((row) => ({ ...row, bytes: isAllRead ? row.treeBytes : Math.min(row.treeBytes, shareOf(row)) }));
}

export function readSources(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
  options: SourceOptions,
): Promise<Sources> {
  return withPlan(
    reader,
    selected,
    range,
    options,
    async (sql, { serviceId, stretches, groupIds, windows: filters }) => {
      let windows: WindowRow[] = [];
      for (const filter of filters) {
        windows = windows.concat(
          await listWindows(sql, { ...filter, share: options.share }, MAX_WINDOWS + 1 - windows.length),
        );
        if (windows.length > MAX_WINDOWS) {
          const advice =
            'Shorten the range, select fewer JVMs, or select by labels that JVMs share, which summaries answer.';
          throw overBudget(`must read more than ${MAX_WINDOWS} windows of one service`, advice);
        }
        reader.checkMemory(windows.length * WINDOW_ROW_BYTES);
      }
      const summaries = await listSummaries(sql, serviceId, stretches, groupIds);
      if (selected.scaleOf) {
        const wholeIds = new Set(groupIds);
        for (const row of [...summaries, ...windows]) {
          const isOfSeries = 'seriesId' in row && !wholeIds.has(row.groupId);
          row.scale = selected.scaleOf(
            isOfSeries ? 'series' : 'group',
            isOfSeries ? row.seriesId : row.groupId,
            row.startMs,
          );
          row.weight *= row.scale;
        }
      }
      const trees = options.treeBytes ? treeAllowances(summaries, options.treeBytes) : [];
      const tables = options.functions ? summaries.map((row) => ({ ...row, bytes: row.functionsBytes })) : [];
      return {
        summaries,
        windows,
        trees: await cachedBlobs(reader, sql, serviceId, 'tree', trees),
        functionTables: await cachedBlobs(reader, sql, serviceId, 'functions', tables),
      };
    },
  );
}

/** Whether windows remain for the whole selection, and summaries would stand in for no more than `limit` of them. */
export async function fitsInWindows({ sql }: Reader, { services, range }: Selection, limit: number): Promise<boolean> {
  if (range.fromMs < latestExpiryMs(services, 'windowsFromMs')) return false;
  return holdsAtMost(
    sql,
    services.flatMap(({ wholeGroups }) => wholeGroups),
    range,
    limit,
  );
}
