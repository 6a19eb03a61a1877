import {
  type Growth,
  grownBetween,
  type HeapHistory,
  leaksAmong,
  type Snapshot,
  steadyGrowths,
} from '../../../profile/findings/leaks.ts';
import { ATTACHED_LATE_LABEL, INSTANCE_LABEL, labelValue, MODE_LABEL, SERVICE_LABEL } from '../../../profile/labels.ts';
import { queryOf } from '../../../profile/selector.ts';
import { HOUR_MS, MINUTE_MS, SECOND_MS, type TimeRange } from '../../../profile/time.ts';
import { multipleFor, type Scale, scaleOf } from '../../../profile/units.ts';
import { type Group, listSeries, type Series } from '../../../store/catalog.ts';
import { claimCheck, endFinding, insertFinding, markSeen, subjectOf } from '../../../store/compare/stored-findings.ts';
import { readLiveSnapshots } from '../../../store/live-snapshots.ts';
import { readSignals } from '../../../store/selection/read-signals.ts';
import { listWindows, type Owners, type WindowRow } from '../../../store/windows.ts';
import { type Inspection, lastingOf, RECENT_MS } from './detector.ts';

const TYPE = 'live';
/** Each is looked back over once in `STEPS` of its length, so together they cost a third more than the first. */
const SPANS_MS = [4, 16, 64, 256, 1024, 4096].map((minutes) => minutes * MINUTE_MS);
const STEPS = 16;
/** These keep the cost of a check the same for a service of any size. */
const MAX_WINDOWS = 1000;
const MAX_SUSPECTS = 2;
const MAX_SERIES = 5000;
/** A leak has ended when it has not grown for as long as it took to find, and for at least this. */
const LEAST_QUIET_MS = 30 * MINUTE_MS;

const TIMES: Scale = [
  [48 * HOUR_MS, 'days'],
  [2 * HOUR_MS, 'hours'],
  [2 * MINUTE_MS, 'minutes'],
  [2 * SECOND_MS, 'seconds'],
];
const twoDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** A unit is used from two of it on, so it is always in the plural. */
function formatSpan(ms: number): string {
  const [double, unit] = multipleFor(ms, TIMES);
  return `${Math.round((2 * ms) / double)} ${unit}`;
}

function formatBytes(bytes: number): string {
  const [size, symbol] = multipleFor(bytes, scaleOf('bytes') ?? []);
  return `${twoDigits.format(bytes / size)} ${symbol}`;
}

interface Suspect {
  series: Series;
  last: WindowRow;
}

function newestWindows({ reader, service }: Inspection, owners: Owners, range: TimeRange, limit: number) {
  return listWindows(reader.sql, { serviceId: service.id, throughSerial: service.lastSerial, range, owners }, limit);
}

/** By series, its last window that starts before a time. */
async function lastWindows(inspection: Inspection, groups: Group[], toMs: number): Promise<Map<number, WindowRow>> {
  const owners = { groupIds: groups.map(({ id }) => id) };
  const windows = await newestWindows(inspection, owners, { fromMs: toMs - RECENT_MS, toMs }, MAX_WINDOWS);
  return new Map(windows.sort((a, b) => a.startMs - b.startMs).map((window) => [window.seriesId, window]));
}

/** The JVMs whose live heap has grown the most, of those that are too old for a shorter span to cover. */
async function suspectsOf(inspection: Inspection, groups: Group[], spanMs: number): Promise<Suspect[]> {
  const { reader, nowMs } = inspection;
  const latest = await lastWindows(inspection, groups, nowMs + 1);
  const earlier = await lastWindows(inspection, groups, nowMs - spanMs / 4);
  const riseOf = ({ series, last }: Suspect): number => last.weight - (earlier.get(series.id)?.weight ?? 0);
  const rising = [...latest.values()].some(({ seriesId, weight }) => weight > (earlier.get(seriesId)?.weight ?? 0));
  if (!rising) return [];
  const bornByMs = spanMs === SPANS_MS[0] ? nowMs : nowMs - spanMs / 4;
  const all = await listSeries(reader.sql, groups, { fromMs: nowMs - RECENT_MS, toMs: nowMs + 1 }, MAX_SERIES);
  return all
    .flatMap((series) => {
      const last = latest.get(series.id);
      return last && series.firstMs <= bornByMs && last.startMs > nowMs - spanMs / 4 - last.durationMs
        ? { series, last }
        : [];
    })
    .filter((suspect) => riseOf(suspect) > 0)
    .sort((a, b) => riseOf(b) - riseOf(a))
    .slice(0, MAX_SUSPECTS);
}

/** The JVM's snapshots at these steps back from its last, where it has one. */
async function snapshotsOf(inspection: Inspection, { series, last }: Suspect, spanMs: number, steps: number[]) {
  const stepMs = Math.min(spanMs, last.startMs - Math.max(series.firstMs, series.runStartMs ?? 0)) / STEPS;
  const windows = new Map([[last.serial, last]]);
  for (const step of steps) {
    const toMs = Math.ceil(last.startMs - step * stepMs + last.durationMs / 2);
    const range = { fromMs: toMs - Math.max(2 * last.durationMs, 20 * SECOND_MS), toMs };
    const found = await newestWindows(inspection, { seriesIds: [series.id] }, range, MAX_WINDOWS);
    const [newest] = found.sort((a, b) => b.startMs - a.startMs);
    if (newest) windows.set(newest.serial, newest);
  }
  const snapshots = await readLiveSnapshots(inspection.reader, inspection.service, [...windows.values()]);
  return snapshots.filter(({ atMs }, index) => atMs !== snapshots[index + 1]?.atMs);
}

async function heapHistory({ reader }: Inspection, query: string, fromMs: number, toMs: number): Promise<HeapHistory> {
  const range = { query, from: String(fromMs), to: String(toMs) };
  const { all, edgesMs } = await readSignals(reader, range, { points: 4 * STEPS });
  const afterGc = all.steps.flatMap((step, index) => {
    const bytes = step?.get('heap_after_gc')?.value;
    return bytes === undefined ? [] : { atMs: Math.min(toMs, (edgesMs[index] + edgesMs[index + 1]) / 2), bytes };
  });
  return { limitBytes: all.whole.get('heap_limit')?.max, afterGc };
}

function sentenceOf(jvm: string, growth: Growth, last: Snapshot, limitBytes?: number, timeLeftMs?: number): string {
  const { culprit, bytesPerMs, heldBytes, fromMs } = growth;
  const [per, perMs] = last.atMs - fromMs < HOUR_MS ? ['a minute', MINUTE_MS] : ['an hour', HOUR_MS];
  const outlook =
    limitBytes === undefined || timeLeftMs === undefined
      ? ''
      : ` At this pace the heap reaches its limit of ${formatBytes(limitBytes)} in about ${formatSpan(timeLeftMs)}.`;
  return `Objects allocated in ${culprit} pile up in ${jvm}: they have grown by ${formatBytes(bytesPerMs * perMs)} ${per} for ${formatSpan(last.atMs - fromMs)}, across collections of the old generation, and now take ${formatBytes(heldBytes)}.${outlook}`;
}

async function examine(inspection: Inspection, suspect: Suspect, spanMs: number): Promise<void> {
  const { reader, service, nowMs } = inspection;
  const { labels } = suspect.series;
  const subjectFor = (culprit: string): string => subjectOf('leak', culprit);
  const markGrowing = (culprits: string[]) => markSeen(reader.sql, service.id, culprits.map(subjectFor), nowMs);
  // Two snapshots rule out most JVMs: nothing has outlived an old collection lately.
  const pair = await snapshotsOf(inspection, suspect, spanMs, [STEPS / 4]);
  const [earlier, later] = [pair.at(-2), pair[pair.length - 1]];
  const hasRisen = [...later.byFunction].some(
    ([name, now]) => now.confirmedBytes > (earlier?.byFunction.get(name)?.confirmedBytes ?? 0),
  );
  if (!hasRisen) return;
  if (earlier) await markGrowing(grownBetween(earlier, later));

  const steps = Array.from({ length: STEPS }, (_, index) => index + 1);
  const snapshots = await snapshotsOf(inspection, suspect, spanMs, steps);
  const candidates = steadyGrowths(snapshots);
  if (candidates.length === 0) return;
  await markGrowing([...new Set(candidates.flat().map(({ culprit }) => culprit))]);
  const last = snapshots[snapshots.length - 1];
  const instance = labelValue(labels, INSTANCE_LABEL);
  const query = queryOf(TYPE, { [SERVICE_LABEL]: service.name, [INSTANCE_LABEL]: instance });
  const heap = await heapHistory(inspection, query, snapshots[0].atMs, last.atMs);
  const leaks = leaksAmong(candidates, last, heap, labelValue(labels, ATTACHED_LATE_LABEL) === 'true');
  if (!leaks) return;

  const place = labelValue(labels, 'pod') || labelValue(labels, 'host');
  const jvm = `the JVM ${instance} of ${service.name}${place && ` on ${place}`}`;
  // A marker, such as [unsampled], leads to no code.
  for (const growth of leaks.growths.filter(({ culprit }) => !culprit.startsWith('['))) {
    const { culprit, fromMs } = growth;
    const detail = {
      type: TYPE,
      sentence: sentenceOf(jvm, growth, last, heap.limitBytes, leaks.timeLeftMs),
      culprit,
      instance,
      bytesPerSecond: Math.round(growth.bytesPerMs * SECOND_MS),
      heldBytes: Math.round(growth.heldBytes),
      limitBytes: heap.limitBytes,
      timeLeftMs: leaks.timeLeftMs,
      evidence: { query, from: String(fromMs - suspect.last.durationMs), to: String(last.atMs) },
    };
    await insertFinding(reader.sql, service.id, subjectFor(culprit), { kind: 'leak', ...detail }, nowMs);
  }
}

/** Looks for functions whose objects keep piling up, over minutes often and over days seldom. */
export async function watchLeaks(inspection: Inspection): Promise<void> {
  const { reader, service, nowMs } = inspection;
  for (const { id, seenMs, detail } of lastingOf(inspection, 'leak')) {
    const quietMs = Math.max(LEAST_QUIET_MS, Number(detail.evidence.to) - Number(detail.evidence.from));
    if (nowMs > seenMs + quietMs) await endFinding(reader.sql, service.id, id, nowMs, { canRecur: true });
  }
  const groups = inspection.groups.filter(
    ({ type, labels, lastMs }) =>
      type === TYPE && labelValue(labels, MODE_LABEL) === 'async' && lastMs > nowMs - RECENT_MS,
  );
  for (const [level, spanMs] of SPANS_MS.entries()) {
    if (!groups.some(({ firstMs }) => level === 0 || firstMs <= nowMs - spanMs / 4)) return;
    const schedule = { gapMs: spanMs / STEPS, backoff: 0, forMs: Number.MAX_SAFE_INTEGER };
    if (!(await claimCheck(reader.sql, service, `leaks ${level}`, nowMs, schedule))) return;
    for (const suspect of await suspectsOf(inspection, groups, spanMs)) await examine(inspection, suspect, spanMs);
  }
}
