import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { mayMixProcesses, processCounts, snapshotScales } from '../../profile/snapshots.ts';
import { ceilTo, floorTo, HOUR_MS, MINUTE_MS, type TimeRange } from '../../profile/time.ts';
import { listSeries, type Series } from '../catalog.ts';
import type { BucketCounts } from '../counts.ts';
import { FINE_TOTALS_SPAN_MS } from '../instance-totals.ts';
import { listWindows } from '../windows.ts';
import { overBudget, type Reader } from './reader.ts';
import { hasWindows, type Scope, type SelectedService } from './scope.ts';
import { readSums } from './sums.ts';

/** One bucket that holds any range. */
const ALL_TIME_MS = 2 ** 52;
const MAX_AVERAGED_SERIES = 200_000;
/** Most snapshots to read one by one, where summaries would mix series that weigh differently. */
const MAX_UNEVEN_SNAPSHOTS = 50_000;
/** The share of weight that summaries may misplace among functions before a reader is told. */
const NOTABLE_UNEVENNESS = 0.02;

/** Snapshots whose times are read to count the processes behind them, and how far past the range they are looked for. */
const MAX_TIMED_SNAPSHOTS = 50_000;
const OVERLAP_MARGIN_MS = 5 * MINUTE_MS;

/** The snapshots of one series in one bucket. */
interface Tally extends BucketCounts {
  selected: SelectedService;
  series: Series;
  scale: number;
  /** How many processes report under the series' labels at a time. */
  processes: number;
  /** Set if too few of the snapshots' times are known to be sure of that. */
  isProcessCountUnsure?: boolean;
}

/** Where no label tells a service's processes apart, counts them by how their snapshots overlap in time. */
async function countProcesses(reader: Reader, tallies: Tally[], range: TimeRange, stepMs: number): Promise<void> {
  const bySeries = [...groupBy(tallies, ({ series }) => series)].filter(([{ labels }]) => mayMixProcesses(labels));
  if (bySeries.length === 0) return;
  const { service } = tallies[0].selected;
  const filter = {
    serviceId: service.id,
    throughSerial: service.lastSerial,
    range: { fromMs: range.fromMs - OVERLAP_MARGIN_MS, toMs: range.toMs + OVERLAP_MARGIN_MS },
    owners: { seriesIds: bySeries.map(([{ id }]) => id) },
  };
  const spansBySeries = groupBy(await listWindows(reader.sql, filter, MAX_TIMED_SNAPSHOTS), (span) => span.seriesId);
  const harmonicMean = (counted: { count: number }[]): number =>
    counted.length === 0 ? 1 : counted.length / sum(counted.map(({ count }) => 1 / count));
  for (const [{ id }, ofSeries] of bySeries) {
    const spans = spansBySeries.get(id) ?? [];
    const counted = processCounts(spans)
      .map((count, index) => ({ count, startMs: spans[index].startMs }))
      .filter(({ startMs }) => startMs >= range.fromMs && startMs < range.toMs);
    const byBucket = groupBy(counted, ({ startMs }) => floorTo(startMs, stepMs));
    const hasLengths = spans.some(({ durationMs }) => durationMs > 1);
    const usual = harmonicMean(counted);
    for (const tally of ofSeries) {
      const ofBucket = byBucket.get(tally.startMs) ?? [];
      tally.processes = ofBucket.length > 0 ? harmonicMean(ofBucket) : usual;
      tally.isProcessCountUnsure = tally.windows > Math.max(1, hasLengths ? ofBucket.length : 0);
    }
  }
}

function processWarnings(tallies: Tally[]): string[] {
  const advice = 'Give each process a label such as instance, and it counts exactly.';
  if (tallies.some(({ isProcessCountUnsure }) => isProcessCountUnsure)) {
    return [
      `Some snapshots name no process, and their times cannot show how many sent them: they have no duration, or are too old or too many. Unless some overlap, they are averaged as from one. ${advice}`,
    ];
  }
  return tallies.some(({ processes }) => processes > 1)
    ? [`Some snapshots name no process. Those that overlap in time are added up, as from several. ${advice}`]
    : [];
}

async function readTallies(reader: Reader, { services, range }: Scope, stepMs: number): Promise<Tally[]> {
  let tallies: Tally[] = [];
  for (const selected of services) {
    const ofGroups = await listSeries(reader.sql, selected.wholeGroups, range, MAX_AVERAGED_SERIES + 1);
    if (ofGroups.length > MAX_AVERAGED_SERIES) throw overBudget(`averages more than ${MAX_AVERAGED_SERIES} series`);
    const series = [...selected.series, ...ofGroups];
    const byId = new Map(series.map((one) => [one.id, one]));
    const totalsSpanMs = range.fromMs < selected.service.totalsHourlyUntilMs ? HOUR_MS : FINE_TOTALS_SPAN_MS;
    const useTotals = stepMs === ALL_TIME_MS || stepMs % totalsSpanMs === 0;
    const oneByOne = { ...selected, wholeGroups: [], series, scaleOf: () => 1, tags: undefined };
    const { ofSeries } = await readSums(reader, oneByOne, range, { stepMs, useTotals });
    // Totals and the windows beside them each give a row.
    const rows = groupBy(ofSeries, ({ ownerId, startMs }) => `${ownerId} ${startMs}`).values();
    const ofService = [...rows].flatMap((parts) => {
      const one = byId.get(parts[0].ownerId);
      const [windows, weight] = [sum(parts.map((part) => part.windows)), sum(parts.map((part) => part.weight))];
      return one ? { ...parts[0], windows, weight, selected, series: one, scale: 1, processes: 1 } : [];
    });
    await countProcesses(reader, ofService, range, stepMs);
    tallies = tallies.concat(ofService);
    reader.checkMemory(tallies.length * 300);
  }
  for (const [startMs, together] of groupBy(tallies, (tally) => tally.startMs)) {
    const fromMs = floorTo(Math.max(startMs, range.fromMs), MINUTE_MS);
    const toMs = ceilTo(Math.min(startMs + stepMs, range.toMs), MINUTE_MS);
    const scales = snapshotScales(
      together.map(({ series, windows }) => {
        const life = { fromMs: Math.max(series.firstMs, fromMs), toMs: Math.min(series.lastMs, toMs) };
        // A snapshot that came after its series was read lies outside that lifetime.
        return { ...(life.fromMs < life.toMs ? life : { fromMs, toMs }), snapshots: windows };
      }),
    );
    for (const [index, tally] of together.entries()) tally.scale = scales[index] * tally.processes;
  }
  return tallies;
}

/** A summary mixes a group's series, so it takes the one scale that gives their right total. */
function groupScale(tallies: Tally[]): number {
  if (tallies.every(({ scale }) => scale === tallies[0].scale)) return tallies[0].scale;
  return (
    sum(tallies.map(({ weight, scale }) => weight * scale)) / Math.max(1, sum(tallies.map(({ weight }) => weight)))
  );
}

/** The weight that such a scale would put on the functions of the wrong series. */
function misplacedWeight(tallies: Tally[]): number {
  const ofGroups = [...groupBy(tallies, ({ series }) => series.groupId).values()];
  return sum(
    ofGroups.map((ofGroup) => {
      const shared = groupScale(ofGroup);
      return sum(ofGroup.map(({ weight, scale }) => weight * Math.abs(scale - shared))) / 2;
    }),
  );
}

function withScales(scope: Scope, tallies: Tally[], stepMs: number): Scope {
  const scales = new Map<string, number>();
  for (const { ownerId, startMs, scale } of tallies) scales.set(`series ${ownerId} ${startMs}`, scale);
  for (const [key, ofGroup] of groupBy(tallies, ({ series, startMs }) => `group ${series.groupId} ${startMs}`))
    scales.set(key, groupScale(ofGroup));
  const scaleOf: SelectedService['scaleOf'] = (owner, id, startMs) =>
    scales.get(`${owner} ${id} ${floorTo(startMs, stepMs)}`) ?? 0;
  return { ...scope, services: scope.services.map((selected) => ({ ...selected, scaleOf })) };
}

/** Makes a selection of snapshots give their average over its range, to whatever reads its sources or its sums. */
export async function averaged(reader: Reader, scope: Scope): Promise<Scope> {
  const tallies = await readTallies(reader, scope, ALL_TIME_MS);
  const mixed = tallies.filter(({ selected, series }) => selected.wholeGroups.some(({ id }) => id === series.groupId));
  const misplaced = misplacedWeight(mixed);
  let { services } = scope;
  let warnings = [...scope.warnings, ...processWarnings(tallies)];
  if (misplaced > 0 && hasWindows(scope) && sum(mixed.map(({ windows }) => windows)) <= MAX_UNEVEN_SNAPSHOTS) {
    const byService = groupBy(tallies, ({ selected }) => selected);
    services = services.map((selected) => ({
      ...selected,
      wholeGroups: [],
      splitGroups: [...selected.wholeGroups, ...selected.splitGroups],
      series: (byService.get(selected) ?? []).map(({ series }) => series),
    }));
  } else if (misplaced > NOTABLE_UNEVENNESS * sum(tallies.map(({ weight, scale }) => weight * scale))) {
    warnings = [
      ...warnings,
      "The total is right, but in the functions' shares, processes that reported more often weigh more. A shorter or more recent range is exact.",
    ];
  }
  return withScales({ ...scope, services, warnings }, tallies, ALL_TIME_MS);
}

/** For snapshots: the scope with the scales that give each step its own average. */
export async function averagedByStep(reader: Reader, scope: Scope, stepMs: number): Promise<Scope> {
  return withScales(scope, await readTallies(reader, scope, stepMs), stepMs);
}
