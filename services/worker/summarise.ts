import { CallTree } from '../../profile/call-tree.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { groupBy } from '../../profile/lists.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS, TEN_MINUTES_MS, type TimeRange } from '../../profile/time.ts';
import { addTrimmed } from '../../profile/trimming.ts';
import { decodeFunctionTable, encodeFunctionTable } from '../../store/codecs/function-table.ts';
import { mergedSignals } from '../../store/codecs/signal-columns.ts';
import { CELL_TAGS } from '../../store/codecs/tag-cells.ts';
import { decodeTree, encodeTree } from '../../store/codecs/tree-blob.ts';
import { type Counts, sumCounts } from '../../store/counts.ts';
import { StaleError } from '../../store/database.ts';
import {
  commitSummaries,
  firstSummaries,
  isBare,
  listBareSummaries,
  readGroupTags,
  readSummaries,
  type Summary,
} from '../../store/progress.ts';
import { isRequestGroup } from '../../store/requests/request-windows.ts';
import type { Service } from '../../store/services.ts';
import type { SummaryKey } from '../../store/summaries.ts';
import { listWindows, type WindowRow } from '../../store/windows.ts';
import { SETTLE_MS, type Stores, splitTreesOf, takePending } from './pending.ts';
import { mergedRequests } from './request-tables.ts';
import { TagCells } from './summarise-tags.ts';

/** Nodes that a summary keeps, by its size. Lighter branches become `[trimmed]`; its function table stays exact. */
export const MINUTE_NODES = 16_384;
const MAX_NODES = 65_536;
const SAMPLES_A_NODE = 4;
/** Up to these sizes a summary stays bare: blobs would take about as much room as its windows do. */
const BARE_MINUTE = { windows: 24, samples: 25_000 };
const BARE_LONGER = { windows: 100, samples: 100_000 };
const PASS_LIMITS = { windows: 20_000, buckets: 200 };
const NO_BLOB = new Uint8Array();

function isSmall(spanMs: number, { windows, samples }: Counts): boolean {
  const most = spanMs === MINUTE_MS ? BARE_MINUTE : BARE_LONGER;
  return windows <= most.windows && samples <= most.samples;
}

/** A minute is written again in each round, so it keeps fewer. Hours and days outlive their windows, and keep more. */
function nodesFor(spanMs: number, { samples }: Counts): number {
  const least = spanMs < HOUR_MS ? MINUTE_NODES : MAX_NODES / 2;
  const most = spanMs === MINUTE_MS ? MAX_NODES / 2 : MAX_NODES;
  return Math.min(most, Math.max(least, Math.floor(samples / SAMPLES_A_NODE)));
}

/** The windows that the bare ones among one group's summaries stand for. The summaries are in order of time. */
async function windowsOfBare({ sql }: Stores, service: Service, summaries: Summary[]): Promise<WindowRow[]> {
  const runs: TimeRange[] = [];
  for (const [index, summary] of summaries.entries()) {
    if (!isBare(summary)) continue;
    const toMs = summary.startMs + summary.spanMs;
    if (index > 0 && isBare(summaries[index - 1])) runs[runs.length - 1].toMs = toMs;
    else runs.push({ fromMs: summary.startMs, toMs });
  }
  const count = sumCounts(summaries.filter(isBare)).windows;
  const windows: WindowRow[] = [];
  for (const range of runs) {
    const owners = { groupIds: [summaries[0].groupId] };
    const filter = { serviceId: service.id, owners, range, throughSerial: service.summarisedSerial };
    windows.push(...(await listWindows(sql, filter, count + 1)));
  }
  if (windows.length !== count) throw new StaleError(`Summaries stand for ${count} windows, not ${windows.length}.`);
  return windows;
}

/** Each step has a service of its own, which was read before these, so they cover all of the step's windows. */
const groupTags = new WeakMap<Service, Map<number, string[]>>();

async function cellsFor({ sql }: Stores, service: Service, groupId: number): Promise<TagCells | undefined> {
  if (!groupTags.has(service)) groupTags.set(service, await readGroupTags(sql, service.id));
  return TagCells.of(groupTags.get(service)?.get(groupId) ?? []);
}

/** One summary, with blobs, of some summaries of its group and of windows that are in none of them. */
async function withBlobs(
  stores: Stores,
  service: Service,
  { spanMs, startMs, groupId }: SummaryKey,
  parts: Summary[],
  added: WindowRow[],
): Promise<Summary> {
  const counts = sumCounts(parts, added);
  const stored = parts.filter((summary) => !isBare(summary));
  const windows = [...(await windowsOfBare(stores, service, parts)), ...added];
  const head = { spanMs, startMs, groupId, ...counts, signals: mergedSignals(parts, added) };
  const tree = new CallTree();
  if (await isRequestGroup(stores.sql, service.id, groupId)) {
    const functions = await mergedRequests(stores, service.id, stored, windows, { withBuckets: true });
    // An empty tree still has bytes, which tell that the summary is not bare.
    return { ...head, tree: encodeTree(tree, 1), functions };
  }
  const totals = new FunctionTotals();
  const cells = await cellsFor(stores, service, groupId);
  let maxMissing = 0;
  for (const part of stored) {
    maxMissing += decodeTree(part.tree, tree);
    decodeFunctionTable(part.functions, totals);
    cells?.addSummary(part);
  }
  for await (const { tree: ofWindows, split } of splitTreesOf(stores, service.id, windows, cells && CELL_TAGS)) {
    if (split)
      cells?.addWindows(ofWindows, split, (await stores.samples.keys(service.id, [ofWindows.highestKey()])).isTag);
    totals.addAll(await stores.samples.functionTotals(service.id, ofWindows));
    // Trimmed first, which costs far less than merging all of it.
    maxMissing += addTrimmed(tree, ofWindows, MAX_NODES);
  }
  const blobs = {
    tree: encodeTree(tree, nodesFor(spanMs, counts), maxMissing),
    functions: encodeFunctionTable(totals),
    ...cells?.finish(nodesFor(spanMs, counts), counts.samples),
  };
  return { ...head, ...blobs };
}

/** The same, but bare if it is small. A part with blobs may have outlived its windows. */
async function merged(
  stores: Stores,
  service: Service,
  key: SummaryKey,
  parts: Summary[],
  added: WindowRow[] = [],
): Promise<Summary> {
  const counts = sumCounts(parts, added);
  if (!(parts.every(isBare) && isSmall(key.spanMs, counts))) return withBlobs(stores, service, key, parts, added);
  const bare = { ...key, ...counts, tree: NO_BLOB, functions: NO_BLOB, signals: mergedSignals(parts, added) };
  // A timeline by a tag would otherwise read every window of a small service.
  const cells = await cellsFor(stores, service, key.groupId);
  if (!cells) return bare;
  for (const part of parts) cells.addSummary(part);
  for await (const some of stores.samples.entries(service.id, added))
    for (const [, entries] of some) cells.addTotals(entries);
  return { ...bare, ...cells.finishTotals() };
}

function keyOf({ groupId, startMs }: Omit<SummaryKey, 'spanMs'>, spanMs: number): SummaryKey {
  return { spanMs, startMs: floorTo(startMs, spanMs), groupId };
}

function nameOf({ spanMs, startMs, groupId }: SummaryKey): string {
  return `${spanMs}/${startMs}/${groupId}`;
}

/** Adds some pending windows to their minutes, and to longer summaries where those exist already. */
export async function summarisePending(stores: Stores, service: Service): Promise<Service> {
  const pending = await takePending(stores, service, service.summarisedSerial, PASS_LIMITS, (window) =>
    nameOf(keyOf(window, MINUTE_MS)),
  );
  const levels = [
    { spanMs: MINUTE_MS, fromMs: 0, toMs: Number.POSITIVE_INFINITY },
    { spanMs: TEN_MINUTES_MS, fromMs: service.tensFromMs, toMs: service.tensUntilMs },
    { spanMs: HOUR_MS, fromMs: 0, toMs: service.hoursUntilMs },
    { spanMs: DAY_MS, fromMs: 0, toMs: service.daysUntilMs },
  ];
  const buckets = levels.flatMap(({ spanMs, fromMs, toMs }) => {
    const due = pending.windows.filter(({ startMs }) => startMs >= fromMs && startMs < toMs);
    const byKey = groupBy(due, (window) => nameOf(keyOf(window, spanMs)));
    return Array.from(byKey.values(), (windows) => ({ key: keyOf(windows[0], spanMs), windows }));
  });
  const keys = buckets.map(({ key }) => key);
  const stored = groupBy(await readSummaries(stores.sql, service.id, keys), nameOf);
  const summaries: Summary[] = [];
  for (const { key, windows } of buckets)
    summaries.push(await merged(stores, service, key, stored.get(nameOf(key)) ?? [], windows));
  return commitSummaries(stores.sql, service, { summarisedSerial: pending.throughSerial }, summaries);
}

const PROMOTIONS = [
  { spanMs: TEN_MINUTES_MS, partMs: MINUTE_MS, until: 'tensUntilMs' },
  { spanMs: HOUR_MS, partMs: TEN_MINUTES_MS, until: 'hoursUntilMs' },
  { spanMs: DAY_MS, partMs: HOUR_MS, until: 'daysUntilMs' },
] as const;

/** Shorter spans come first, so that no summary is made from parts that are missing. */
export function duePromotion(service: Service, nowMs: number): (typeof PROMOTIONS)[number] | undefined {
  return PROMOTIONS.find(({ spanMs, until }) => service[until] < floorTo(nowMs - SETTLE_MS, spanMs));
}

/** Ten minutes that have ended are not worth a job to an idle service, but an hour is: retention waits for it. */
export function hasEndedHour(service: Service, nowMs: number): boolean {
  return PROMOTIONS.slice(1).some(({ spanMs, until }) => service[until] < floorTo(nowMs - SETTLE_MS, spanMs));
}

/**
 * Makes the summaries of the next span that has ended from their parts. Growing it a little at a time would trim away
 * any new branch, since each addition is light beside the whole.
 */
export async function promote(stores: Stores, service: Service, nowMs: number): Promise<Service> {
  const due = duePromotion(service, nowMs);
  if (!due) return service;
  const { spanMs, partMs, until } = due;
  const stretch = { spanMs: partMs, fromMs: service[until], toMs: floorTo(nowMs - SETTLE_MS, spanMs) };
  const partKeys = await firstSummaries(stores.sql, service.id, stretch, spanMs);
  const summaries: Summary[] = [];
  for (const ofGroup of groupBy(partKeys, ({ groupId }) => groupId).values()) {
    const parts = await readSummaries(stores.sql, service.id, ofGroup);
    summaries.push(await merged(stores, service, keyOf(ofGroup[0], spanMs), parts));
  }
  const untilMs = summaries.length > 0 ? summaries[0].startMs + spanMs : stretch.toMs;
  return commitSummaries(stores.sql, service, { [until]: untilMs }, summaries);
}

/** Gives blobs to some bare hours and days before a time, so that their windows can go. Returns nothing if none is left. */
export async function fillBare(stores: Stores, service: Service, beforeMs: number): Promise<Service | undefined> {
  const keys = await listBareSummaries(stores.sql, service.id, beforeMs, PASS_LIMITS.buckets);
  if (keys.length === 0) return undefined;
  const summaries: Summary[] = [];
  for (const bare of await readSummaries(stores.sql, service.id, keys))
    summaries.push(await withBlobs(stores, service, bare, [bare], []));
  return commitSummaries(stores.sql, service, {}, summaries);
}
