import { chunksOf, groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import { type TimeRange, WINDOW_MS } from '../../profile/time.ts';
import { sumCounts } from '../counts.ts';
import type { Queries } from '../database.ts';
import { FunctionNames } from '../function-names.ts';
import {
  type BlobColumn,
  type BlobSlice,
  holdsAtMost,
  listSummaries,
  readBlobs,
  type SummaryRow,
} from '../summaries.ts';
import { visitWindows, type WindowRow } from '../windows.ts';
import {
  fittingCount,
  type Plan,
  type PlannedWindows,
  type PlanOptions,
  summaryFilters,
  withPlans,
} from './read-plan.ts';
import { overBudget, type Reader } from './reader.ts';
import { hasWindows, type Scope, type SelectedService, unconverted } from './scope.ts';
import { tagQueryFinder, usesTags } from './tag-scope.ts';
import { narrowWindows, selectedCells, type TaggedSummary } from './tag-sources.ts';

/** Windows of one service whose samples one query may read: a hundred JVMs for seven hours. */
const MAX_WINDOWS = 250_000;
const WINDOW_ROW_BYTES = 200;
const CELL_ROW_BYTES = 400;
/** Small services are read together, up to these limits. */
const SERVICES_A_READ = 100;
const BYTES_A_READ = 4 << 20;
const LEAST_TREE_BYTES = 1024;

export interface SourceOptions extends PlanOptions {
  /** Read trees, about this many bytes of them in all. */
  treeBytes?: number;
  functions?: boolean;
  /** Read this share of the windows. */
  share?: number;
}

/** A summary with the blobs that were asked for. Its tree may be only the start of the stored one. */
export type ReadSummary = TaggedSummary & { tree?: Uint8Array; functions?: Uint8Array };

/** The summaries and windows that hold one service's part of an answer. */
export interface Sources {
  summaries: ReadSummary[];
  windows: WindowRow[];
}

export type ServiceSources = Sources & { selected: SelectedService };

async function cachedBlobs(
  reader: Reader,
  sql: Queries,
  column: BlobColumn,
  wanted: BlobSlice[],
): Promise<Uint8Array[]> {
  reader.checkMemory(sum(wanted.map(({ bytes }) => bytes)));
  const keys = wanted.map((row) =>
    [column, row.serviceId, row.spanMs, row.startMs, row.groupId, row.revision, row.offset].join(),
  );
  const blobs = keys.map(
    (key, index) => reader.caches.blobs.get(key)?.subarray(0, wanted[index].bytes) ?? new Uint8Array(),
  );
  const missing = [...wanted.keys()].filter((index) => blobs[index].length < wanted[index].bytes);
  for (const indexes of chunksOf(missing, 250)) {
    const read = await readBlobs(
      sql,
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

/** Reads a tree or a function table for each summary or cell. */
async function readDetails(
  reader: Reader,
  sql: Queries,
  field: 'tree' | 'functions',
  wanted: { row: ReadSummary; bytes: number }[],
): Promise<void> {
  for (const [isCell, alike] of groupBy(wanted, ({ row }) => row.cell !== undefined)) {
    const slices = alike.map(({ row, bytes }) => {
      const offset = row.cell && row.cell.offset + (field === 'tree' ? 0 : row.cell.treeBytes);
      return { ...row, bytes, offset };
    });
    const blobs = await cachedBlobs(reader, sql, isCell ? 'tag_details' : field, slices);
    for (const [index, blob] of blobs.entries()) alike[index].row[field] = blob;
  }
}

/** Puts in place of each summary what the selection's tags keep of it. */
async function selectCells(reader: Reader, sql: Queries, sources: ServiceSources, names: FunctionNames): Promise<void> {
  const queryOf = tagQueryFinder(sources.selected);
  const slices = sources.summaries.map((row) => ({
    ...row,
    bytes: queryOf(row)?.used.length ? row.tagTotalsBytes : 0,
  }));
  const totals = await cachedBlobs(reader, sql, 'tag_totals', slices);
  let count = 0;
  sources.summaries = sources.summaries.flatMap((row, index) => {
    const query = queryOf(row);
    const rows = query ? selectedCells(row, totals[index], query, names) : [row];
    count += rows.length;
    reader.checkMemory(count * CELL_ROW_BYTES);
    return rows;
  });
}

/** Shares out bytes by weight, so that all trees are cut at about the same weight of node. */
function treeAllowances(summaries: ReadSummary[], treeBytes: number): { row: ReadSummary; bytes: number }[] {
  const isAllRead = sum(summaries.map((row) => row.treeBytes)) <= treeBytes;
  const bytesPerWeight = treeBytes / Math.max(1, sum(summaries.map(({ weight }) => weight)));
  // A power of two stays the same while a moving range changes the shares a little, so the cache goes on serving it.
  const shareOf = ({ weight }: SummaryRow): number =>
    2 ** Math.round(Math.log2(Math.max(LEAST_TREE_BYTES, weight * bytesPerWeight)));
  return summaries.map((row) => ({ row, bytes: isAllRead ? row.treeBytes : Math.min(row.treeBytes, shareOf(row)) }));
}

/** A small summary has no blobs, since its windows are cheaper to read. These filters pick the windows of all such. */
function windowsOfBare({ serviceId, summarisedSerial }: Plan, summaries: SummaryRow[]): PlannedWindows[] {
  const filterOf = (rows: SummaryRow[]): PlannedWindows => ({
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

/** About how many windows the selected series have in the range. */
export function seriesWindows(services: SelectedService[], range: TimeRange): number {
  const series = services.flatMap((selected) => selected.series);
  const livesMs = series.map(({ firstMs, lastMs }) => Math.min(lastMs, range.toMs) - Math.max(firstMs, range.fromMs));
  return sum(livesMs.map((lifeMs) => Math.max(0, lifeMs))) / WINDOW_MS;
}

function scale({ selected, summaries, windows }: ServiceSources, wholeIds: Set<number>): void {
  for (const row of selected.scaleOf ? [...summaries, ...windows] : []) {
    const isOfSeries = 'seriesId' in row && !wholeIds.has(row.groupId);
    row.scale = selected.scaleOf?.(
      isOfSeries ? 'series' : 'group',
      isOfSeries ? row.seriesId : row.groupId,
      row.startMs,
    );
    row.weight *= row.scale ?? 1;
  }
}

/** The sources of the first of these services: as many as are light enough to hold together. */
async function readTogether(
  reader: Reader,
  services: SelectedService[],
  range: TimeRange,
  options: SourceOptions,
): Promise<ServiceSources[]> {
  const { treeBytes = 0, functions, share } = options;
  // Names take a connection of their own, so they are read before the snapshot, as entries are after it.
  const names = new Map<SelectedService, FunctionNames>();
  for (const selected of services.filter(({ tags }) => tags)) {
    const { id } = selected.service;
    names.set(selected, selected.tags?.used.length ? await reader.caches.samples.names(id) : new FunctionNames());
  }
  const read = await withPlans(reader, services, range, options, async (sql, plans) => {
    let listed: ReadSummary[] = [];
    for (const filter of summaryFilters(plans)) listed = listed.concat(await listSummaries(sql, filter));
    const byService = groupBy(listed, ({ serviceId }) => serviceId);
    const candidates = plans.map((plan, index) => {
      const rows = byService.get(plan.serviceId) ?? [];
      const bare = treeBytes || functions ? rows.filter(isBare) : [];
      const summaries = bare.length > 0 ? rows.filter((row) => !isBare(row)) : rows;
      const filters = [...plan.windows, ...(bare.length > 0 ? windowsOfBare(plan, rows) : [])];
      const bytes =
        Math.min(treeBytes, sum(rows.map((row) => row.treeBytes))) +
        sum(rows.map((row) => (functions ? row.functionsBytes : 0))) +
        (sumCounts(bare).windows + seriesWindows([services[index]], range)) * WINDOW_ROW_BYTES;
      return { plan, filters, bytes, selected: services[index], summaries, windows: [] as WindowRow[] };
    });
    const taken = candidates.slice(
      0,
      fittingCount(candidates, ({ bytes }) => bytes, BYTES_A_READ),
    );

    const windowsOf = new Map(taken.map(({ plan, windows }) => [plan.serviceId, windows]));
    const filters = taken.flatMap((sources) => sources.filters.map((filter) => ({ ...filter, share })));
    let count = 0;
    await visitWindows(sql, filters, (window, { serviceId }) => {
      if ((windowsOf.get(serviceId)?.push(window) ?? 0) > MAX_WINDOWS) {
        const advice =
          'Shorten the range, select fewer JVMs, or select by labels that JVMs share, which summaries answer.';
        throw overBudget(`must read more than ${MAX_WINDOWS} windows of one service`, advice);
      }
      if (++count % 1000 === 0) reader.checkMemory(count * WINDOW_ROW_BYTES);
    });
    for (const sources of taken) {
      const ofService = names.get(sources.selected);
      if (ofService) await selectCells(reader, sql, sources, ofService);
      scale(sources, new Set(sources.plan.groupIds));
    }

    const summaries = taken.flatMap((sources) => sources.summaries);
    const wanted = {
      tree: treeBytes ? taken.flatMap((sources) => treeAllowances(sources.summaries, treeBytes)) : [],
      functions: functions ? summaries.map((row) => ({ row, bytes: row.functionsBytes })) : [],
    };
    for (const field of ['tree', 'functions'] as const) await readDetails(reader, sql, field, wanted[field]);
    return taken;
  });
  for (const { selected, windows } of read) await narrowWindows(reader, selected, windows);
  return read;
}

/** Each service's sources, which share `treeBytes`. The next ones arrive while the caller works on these. */
export async function* sourcesOf(
  reader: Reader,
  { services, range }: Pick<Scope, 'services' | 'range'>,
  options: SourceOptions,
): AsyncGenerator<ServiceSources> {
  const treeBytes = options.treeBytes && options.treeBytes / services.length;
  const fetch = (first: number, count: number): Promise<ServiceSources[]> | undefined => {
    if (first === services.length) return undefined;
    const some = readTogether(reader, services.slice(first, first + count), range, { ...options, treeBytes });
    // If the caller stops first, nobody awaits this.
    some.catch(() => {});
    return some;
  };
  for (let first = 0, next = fetch(0, SERVICES_A_READ); next; ) {
    const some: ServiceSources[] = await next;
    first += some.length;
    next = fetch(first, Math.min(SERVICES_A_READ, 2 * some.length));
    yield* some;
  }
}

export async function readSources(
  reader: Reader,
  selected: SelectedService,
  range: TimeRange,
  options: SourceOptions,
): Promise<Sources> {
  return (await readTogether(reader, [selected], range, options))[0];
}

/** Whether windows remain for the whole selection, and summaries would stand in for no more than `limit` of them. */
export async function fitsInWindows({ sql }: Reader, scope: Scope, limit: number): Promise<boolean> {
  const { services, range } = scope;
  if (!hasWindows(scope) || unconverted(scope).length > 0) return false;
  if (services.length > 0 && services.every(({ tags }) => tags?.found && tags.found.length <= limit)) return true;
  return holdsAtMost(
    sql,
    services.flatMap(({ wholeGroups }) => wholeGroups),
    range,
    limit,
  );
}

/** How much is read for an overview, for a view whose narrowing or zoom brings light branches into sight, and for a file. */
const DETAILS = {
  overview: { windows: 1000, treeBytes: () => 3 << 20 },
  close: { windows: 20_000, treeBytes: () => 16 << 20 },
  export: { windows: 100_000, treeBytes: ({ budgetBytes }: Reader) => budgetBytes / 64 },
};
export type Detail = keyof typeof DETAILS;
/** Summaries keep less of each endpoint than of the whole, so for those, this many windows are always read instead. */
const ENDPOINT_WINDOWS = 10_000;

/** Windows, which trim nothing, where they exist and are few enough; else summaries. */
export async function treeSources(reader: Reader, scope: Scope, detail: Detail): Promise<SourceOptions> {
  const { windows, treeBytes } = DETAILS[detail];
  const limit = Math.max(windows, usesTags(scope, ENDPOINT_TAG) ? ENDPOINT_WINDOWS : 0);
  const needsIds = scope.services.length > 0 && scope.services.every(({ tags }) => tags?.needsIds);
  return { windowsOnly: needsIds || (await fitsInWindows(reader, scope, limit)), treeBytes: treeBytes(reader) };
}
