import { isWarmUp, someOf } from '../../profile/compare/design.ts';
import { UserError } from '../../profile/errors.ts';
import { INSTANCE_LABEL, labelValue } from '../../profile/labels.ts';
import { chunksOf, groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { isSnapshot, profileType } from '../../profile/profile-types.ts';
import type { Matcher, Query } from '../../profile/selector.ts';
import { onLabelsAlone } from '../../profile/tag-matchers.ts';
import { floorTo, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import { listGroups, listSeries, type Series } from '../catalog.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { Queries, Sql } from '../database.ts';
import { fromTotals, totalledPart } from '../instance-totals.ts';
import { readSnapshot, type Service } from '../services.ts';
import { listWindows, type WindowFilter, type WindowRow } from '../windows.ts';

/** One run of a JVM in a range. A series with no `instance`, such as an import's, counts as one. */
export interface Jvm extends Counts {
  /** As it was when the JVM was counted, so that later reads can leave out newer windows. */
  service: Service;
  /** Empty if it has no such label. */
  instance: string;
  seriesIds: number[];
  runStartMs: number | null;
  /** None of its windows starts before this. */
  startMs: number;
  durationMs: number;
  endMs: number;
  /** Whether it ran for longer than its windows of this type span. */
  isSparse?: boolean;
}

interface SeriesCounts extends Counts {
  seriesId: number;
  durationMs: number;
  endMs: number;
}

const MAX_CPU_SERIES = 200_000;
const MAX_WARM_UP_WINDOWS = 250_000;
/** Bounds the windows that are listed at once. */
const SERIES_A_READ = 1000;

/** Exact, and reads no sample: instance totals, the windows at their edges, and those that they still lack. */
async function countSeries(
  sql: Queries,
  service: Service,
  series: Series[],
  range: TimeRange,
): Promise<Map<number, SeriesCounts>> {
  const inner = totalledPart(service, range);
  const fromMs = Math.min(range.toMs, inner.fromMs);
  const toMs = Math.max(fromMs, inner.toMs);
  const seriesIds = series.map(({ id }) => id);
  const rows = await sql<SeriesCounts[]>`
    select series_id as "seriesId", sum(windows) as windows, sum(samples) as samples, sum(weight) as weight,
      sum(failed_samples) as "failedSamples", sum(duration_ms) as "durationMs",
      max(start_ms + span_ms) as "endMs"
    ${fromTotals(sql, { serviceId: service.id, range: { fromMs, toMs }, seriesIds })} group by series_id`;
  const counted = new Map(rows.map((row) => [row.seriesId, row]));
  for (const some of chunksOf(seriesIds, SERIES_A_READ)) {
    const totalled = { serviceId: service.id, owners: { seriesIds: some }, throughSerial: service.totalledSerial };
    const filters: WindowFilter[] = [
      { ...totalled, range: { fromMs: range.fromMs, toMs: fromMs } },
      { ...totalled, range: { fromMs: toMs, toMs: range.toMs } },
      { ...totalled, range, afterSerial: service.totalledSerial, throughSerial: service.lastSerial },
    ];
    for (const filter of filters) {
      for (const window of await listWindows(sql, filter, Number.MAX_SAFE_INTEGER)) {
        const { seriesId, startMs, durationMs } = window;
        const counts = counted.get(seriesId) ?? { ...sumCounts(), seriesId, durationMs: 0, endMs: 0 };
        counted.set(seriesId, counts);
        counts.windows++;
        counts.samples += window.samples;
        counts.failedSamples += window.failedSamples;
        counts.weight += window.weight;
        counts.durationMs += durationMs;
        counts.endMs = Math.max(counts.endMs, startMs + durationMs);
      }
    }
  }
  return counted;
}

async function countRuns(
  sql: Queries,
  service: Service,
  series: Series[],
  range: TimeRange,
): Promise<Map<string | number, Jvm>> {
  const counted = await countSeries(sql, service, series, range);
  const present = series.filter(({ id }) => counted.has(id));
  const runs = groupBy(present, ({ id, labels }) => labelValue(labels, INSTANCE_LABEL) || id);
  return new Map(
    Array.from(runs, ([name, ofRun]) => {
      const rows = ofRun.flatMap(({ id }) => counted.get(id) ?? []);
      const latest = (times: number[]): number => times.reduce((a, b) => Math.max(a, b));
      const jvm = {
        ...sumCounts(rows),
        service,
        instance: labelValue(ofRun[0].labels, INSTANCE_LABEL),
        seriesIds: ofRun.map(({ id }) => id),
        runStartMs: ofRun[0].runStartMs,
        startMs: ofRun.reduce((least, { firstMs }) => Math.min(least, firstMs), range.toMs),
        durationMs: sum(rows.map(({ durationMs }) => durationMs)),
        endMs: Math.min(latest(rows.map(({ endMs }) => endMs)), latest(ofRun.map(({ lastMs }) => lastMs))),
      };
      return [name, jvm];
    }),
  );
}

async function cpuSeriesOf(sql: Queries, serviceId: number, range: TimeRange, matchers: Matcher[]): Promise<Series[]> {
  const groups = (await listGroups(sql, { serviceId })).filter((group) => group.type === 'cpu');
  return listSeries(sql, groups, range, MAX_CPU_SERIES, onLabelsAlone(matchers));
}

/** Picks the series of these runs. */
function instanceMatcher(runs: Map<string | number, Jvm>): Matcher {
  const [first] = runs.keys();
  const operator = runs.size === 1 ? '=' : '=~';
  return { label: INSTANCE_LABEL, operator, value: String(first), text: '', matches: (name) => runs.has(name) };
}

/** The JVMs behind some series of one service and type. */
export function countJvmRuns(
  pool: Sql,
  serviceId: number,
  type: string,
  series: Series[],
  range: TimeRange,
): Promise<Jvm[]> {
  return readSnapshot(pool, [serviceId], async (sql, [service]) => {
    const runs = await countRuns(sql, service, series, range);
    if (profileType(type).isSparse) {
      const cpu = await cpuSeriesOf(sql, serviceId, range, [instanceMatcher(runs)]);
      for (const [name, { durationMs, endMs }] of await countRuns(sql, service, cpu, range)) {
        const jvm = runs.get(name);
        if (jvm && durationMs > jvm.durationMs) Object.assign(jvm, { durationMs, endMs, isSparse: true });
      }
    }
    const jvms = [...runs.values()];
    // A snapshot takes no time, and so has no rate and no warm-up.
    return isSnapshot(type) ? jvms.map((jvm) => ({ ...jvm, runStartMs: null, durationMs: jvm.windows })) : jvms;
  });
}

export function ageOf({ runStartMs, endMs }: Jvm): number {
  return runStartMs === null ? Number.POSITIVE_INFINITY : endMs - runStartMs;
}

export function byService(jvms: Jvm[]): Map<Service, Jvm[]> {
  return groupBy(jvms, ({ service }) => service);
}

/** A side of a comparison, less each JVM's warm-up. */
export interface Census {
  range: TimeRange;
  warmUpMs: number;
  jvms: Jvm[];
  /** How long each further JVM ran, with no window of this type. */
  quietMs: number[];
  /** What was left out. */
  warmUp: Map<Service, WindowRow[]>;
}

/** The windows of each JVM up to about `untilMs`. JVMs that started in the same ten minutes share one read. */
async function earlyWindows(
  sql: Queries,
  service: Service,
  jvms: Jvm[],
  fromMs: number,
  untilMs: (jvm: Jvm) => number,
): Promise<WindowRow[]> {
  let early: WindowRow[] = [];
  for (const together of groupBy(jvms, (jvm) => floorTo(untilMs(jvm), 10 * MINUTE_MS)).values()) {
    const ends = new Map(together.flatMap((jvm) => jvm.seriesIds.map((id) => [id, untilMs(jvm)])));
    const startMs = together.reduce((least, jvm) => Math.min(least, jvm.startMs), Number.POSITIVE_INFINITY);
    const range = { fromMs: Math.max(fromMs, startMs), toMs: [...ends.values()].reduce((a, b) => Math.max(a, b)) };
    const owners = { seriesIds: [...ends.keys()] };
    const filter = { serviceId: service.id, owners, range, throughSerial: service.lastSerial };
    const listed = await listWindows(sql, filter, Number.MAX_SAFE_INTEGER);
    early = early.concat(listed.filter((window) => window.startMs < (ends.get(window.seriesId) ?? 0)));
    if (early.length > MAX_WARM_UP_WINDOWS) {
      const advice = 'Shorten the range, or set warmUp to 0s.';
      throw new UserError(
        `More than ${MAX_WARM_UP_WINDOWS} windows are of JVMs that are warming up. ${advice}`,
        'over-budget',
      );
    }
  }
  return early;
}

export async function withoutWarmUp(sql: Queries, all: Jvm[], range: TimeRange, warmUpMs: number): Promise<Census> {
  const census: Census = { range, warmUpMs, jvms: [], quietMs: [], warmUp: new Map() };
  for (const [service, jvms] of byService(all)) {
    const coldUntilMs = ({ runStartMs }: Jvm): number => Math.min(range.toMs, (runStartMs ?? -warmUpMs) + warmUpMs);
    const cold = jvms.filter((jvm) => warmUpMs > 0 && coldUntilMs(jvm) > range.fromMs);
    const early = await earlyWindows(sql, service, cold, range.fromMs, coldUntilMs);
    const bySeries = groupBy(early, ({ seriesId }) => seriesId);
    const leftOut = jvms.flatMap((jvm) => {
      const windows = jvm.seriesIds
        .flatMap((id) => bySeries.get(id) ?? [])
        .filter((w) => isWarmUp(w, jvm.runStartMs, warmUpMs));
      const counts = sumCounts(windows);
      const coldMs = jvm.isSparse ? coldUntilMs(jvm) - Math.max(range.fromMs, jvm.runStartMs ?? range.toMs) : 0;
      const leftOutMs = Math.max(coldMs, sum(windows.map(({ durationMs }) => durationMs)));
      const warm = { ...jvm, durationMs: Math.max(1, jvm.durationMs - leftOutMs) };
      for (const field of Object.keys(counts) as (keyof Counts)[]) warm[field] -= counts[field];
      if (warm.windows > 0) census.jvms.push(warm);
      return windows;
    });
    if (leftOut.length > 0) census.warmUp.set(service, leftOut);
  }
  return census;
}

/** If the census is of only some of the JVMs that have windows: the others, and the share that it holds. */
interface Uncounted {
  instances: string[];
  countedShare: number;
}

/** How long each JVM of a service ran that a query selects, but that wrote no window of its type. */
export async function quietDurationsMs(
  sql: Sql,
  service: Service,
  { type, matchers }: Query,
  { jvms, range, warmUpMs }: Census,
  { instances, countedShare }: Uncounted = { instances: [], countedShare: 1 },
): Promise<number[]> {
  if (!profileType(type).canBeZero) return [];
  const heard = new Set(['', ...instances, ...jvms.map(({ instance }) => instance)]);
  // Only an agent says when its JVM started. An import of one type says nothing of the others.
  const quiet = (await cpuSeriesOf(sql, service.id, range, matchers)).filter(
    ({ labels, runStartMs }) => runStartMs !== null && !heard.has(labelValue(labels, INSTANCE_LABEL)),
  );
  if (quiet.length === 0) return [];
  const counted = someOf(quiet, ({ id }) => id, Math.round(quiet.length * countedShare));
  const warm = await withoutWarmUp(sql, await countJvmRuns(sql, service.id, 'cpu', counted, range), range, warmUpMs);
  return warm.jvms.map(({ durationMs }) => durationMs);
}
