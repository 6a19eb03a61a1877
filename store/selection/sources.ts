import { chunksOf, groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { Queries } from '../database.ts';
import { holdsAtMost, listSummaries, readBlobs, type SummaryRow } from '../summaries.ts';
import { listWindows, type WindowFilter, type WindowRow } from '../windows.ts';
import { type Plan, type PlanOptions, withPlan } from './plan.ts';
import { overBudget, type Reader } from './reader.ts';
import { hasWindows, type Scope, type SelectedService } from './scope.ts';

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

/** A summary with the blobs that were asked for. Its tree may be only the start of the stored one. */
export type ReadSummary = SummaryRow & { tree?: Uint8Array; functions?: Uint8Array };

/** The summaries and windows that hold one service's part of an answer. */
export interface Sources {
  summaries: ReadSummary[];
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

/** A small summary has no blobs, since its windows are cheaper to read. These filters pick the windows of all such. */
function windowsOfBare({ serviceId, summarisedSerial }: Plan, summaries: SummaryRow[]): WindowFilter[] {
  const filterOf = (rows: SummaryRow[]): WindowFilter => ({
    serviceId,
    owners: { groupIds: [...new Set(rows.map(({ groupId }) => groupId))] },
    range: {
      fromMs: rows.reduce((least, { startMs }) => Math.min(least, startMs), Number.POSITIVE_INFINITY),
      toMs: rows.reduce((most, { startMs, spanMs }) => Math.max(most, startMs + spanMs), 0),
    },
    throughSerial: summarisedSerial,
  });
  const allBare: SummaryRow[] = [];
  const runs = [allBare];
  for (const rows of groupBy(summaries, ({ groupId }) => groupId).values()) {
    const isAllBare = rows.every(isBare);
    for (const [index, row] of rows.entries()) {
      if (isAllBare) allBare.push(row);
      else if (isBare(row) && index > 0 && isBare(rows[index - 1])) runs[runs.length - 1].push(row);
      else if (isBare(row)) runs.push([row]);
    }
  }
  return runs.filter((run) => run.length > 0).map(filterOf);
}

function isBare({ treeBytes }: SummaryRow): boolean {
  return treeBytes === 0;
}

export function readSources(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
  options: SourceOptions,
): Promise<Sources> {
  return withPlan(reader, selected, range, options, async (sql, plan) => {
    const { serviceId, stretches, groupIds } = plan;
    const listed: ReadSummary[] = await listSummaries(sql, serviceId, stretches, groupIds);
    const needsBlobs = Boolean(options.treeBytes || options.functions);
    const summaries = needsBlobs ? listed.filter((row) => !isBare(row)) : listed;
    let windows: WindowRow[] = [];
    for (const filter of [...plan.windows, ...(needsBlobs ? windowsOfBare(plan, listed) : [])]) {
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
    const wanted = {
      tree: options.treeBytes ? treeAllowances(summaries, options.treeBytes) : [],
      functions: options.functions ? summaries.map((row) => ({ ...row, bytes: row.functionsBytes })) : [],
    };
    for (const column of ['tree', 'functions'] as const) {
      const blobs = await cachedBlobs(reader, sql, serviceId, column, wanted[column]);
      for (const [index, blob] of blobs.entries()) summaries[index][column] = blob;
    }
    return { summaries, windows };
  });
}

/** Whether windows remain for the whole selection, and summaries would stand in for no more than `limit` of them. */
export async function fitsInWindows({ sql }: Reader, scope: Scope, limit: number): Promise<boolean> {
  const { services, range } = scope;
  if (!hasWindows(scope)) return false;
  return holdsAtMost(
    sql,
    services.flatMap(({ wholeGroups }) => wholeGroups),
    range,
    limit,
  );
}

/** How much is read for an overview, for a view whose narrowing or zoom brings light branches into sight, and for a file. */
const DETAILS = {
  overview: { windows: 1000, treeBytes: () => 6 << 20 },
  close: { windows: 20_000, treeBytes: () => 32 << 20 },
  export: { windows: 100_000, treeBytes: ({ budgetBytes }: Reader) => budgetBytes / 32 },
};
export type Detail = keyof typeof DETAILS;

/** Windows, which trim nothing, where they exist and are few enough; else summaries. */
export async function treeSources(reader: Reader, scope: Scope, detail: Detail): Promise<SourceOptions> {
  const { windows, treeBytes } = DETAILS[detail];
  return { windowsOnly: await fitsInWindows(reader, scope, windows), treeBytes: treeBytes(reader) };
}
