import { groupBy } from '../../../profile/lists.ts';
import { sum } from '../../../profile/model.ts';
import { snapshotScales } from '../../../profile/snapshots.ts';
import { ceilTo, floorTo, HOUR_MS, MINUTE_MS } from '../../../profile/time.ts';
import { listSeries, type Series } from '../../../store/catalog.ts';
import type { BucketCounts, Counts } from '../../../store/counts.ts';
import { FINE_TOTALS_SPAN_MS } from '../../../store/instance-totals.ts';
import { Buckets } from './buckets.ts';
import { latestExpiryMs } from './kept-range.ts';
import { overBudget, type Reader } from './reader.ts';
import type { SelectedService, Selection } from './selection.ts';
import { readSums } from './sums.ts';

/** One bucket that holds any range. */
const ALL_TIME_MS = 2 ** 52;
const MAX_AVERAGED_SERIES = 200_000;
/** Most snapshots to read one by one, where summaries would mix series that weigh differently. */
const MAX_UNEVEN_SNAPSHOTS = 50_000;
/** The share of weight that summaries may misplace among functions before a reader is told. */
const NOTABLE_UNEVENNESS = 0.02;

/** The snapshots of one series in one bucket. */
interface Tally extends BucketCounts {
  selected: SelectedService;
  series: Series;
  scale: number;
}

async function readTallies(reader: Reader, { services, range }: Selection, stepMs: number): Promise<Tally[]> {
  let tallies: Tally[] = [];
  for (const selected of services) {
    const ofGroups = await listSeries(reader.sql, selected.wholeGroups, range, MAX_AVERAGED_SERIES + 1);
    if (ofGroups.length > MAX_AVERAGED_SERIES) throw overBudget(`averages more than ${MAX_AVERAGED_SERIES} series`);
    const series = [...selected.series, ...ofGroups];
    const byId = new Map(series.map((one) => [one.id, one]));
    const totalsSpanMs = range.fromMs < selected.service.totalsHourlyUntilMs ? HOUR_MS : FINE_TOTALS_SPAN_MS;
    const useTotals = stepMs === ALL_TIME_MS || stepMs % totalsSpanMs === 0;
    const oneByOne = { ...selected, wholeGroups: [], series, scaleOf: () => 1 };
    const { ofSeries } = await readSums(reader, oneByOne, range, { stepMs, useTotals });
    // Totals and the windows beside them each give a row.
    const rows = groupBy(ofSeries, ({ ownerId, startMs }) => `${ownerId} ${startMs}`).values();
    tallies = tallies.concat(
      [...rows].flatMap((parts) => {
        const one = byId.get(parts[0].ownerId);
        const [windows, weight] = [sum(parts.map((part) => part.windows)), sum(parts.map((part) => part.weight))];
        return one ? { ...parts[0], windows, weight, selected, series: one, scale: 1 } : [];
      }),
    );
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
    for (const [index, tally] of together.entries()) tally.scale = scales[index];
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

function withScales(selection: Selection, tallies: Tally[], stepMs: number): Selection {
  const scales = new Map<string, number>();
  for (const { ownerId, startMs, scale } of tallies) scales.set(`series ${ownerId} ${startMs}`, scale);
  for (const [key, ofGroup] of groupBy(tallies, ({ series, startMs }) => `group ${series.groupId} ${startMs}`))
    scales.set(key, groupScale(ofGroup));
  const scaleOf: SelectedService['scaleOf'] = (owner, id, startMs) =>
    scales.get(`${owner} ${id} ${floorTo(startMs, stepMs)}`) ?? 0;
  return { ...selection, services: selection.services.map((selected) => ({ ...selected, scaleOf })) };
}

/** Makes a selection of snapshots give their average over its range, to whatever reads its sources or its sums. */
export async function averaged(reader: Reader, selection: Selection): Promise<Selection> {
  const tallies = await readTallies(reader, selection, ALL_TIME_MS);
  const mixed = tallies.filter(({ selected, series }) => selected.wholeGroups.some(({ id }) => id === series.groupId));
  const misplaced = misplacedWeight(mixed);
  const hasWindows = selection.range.fromMs >= latestExpiryMs(selection.services, 'windowsFromMs');
  let { services, warnings } = selection;
  if (misplaced > 0 && hasWindows && sum(mixed.map(({ windows }) => windows)) <= MAX_UNEVEN_SNAPSHOTS) {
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
  return withScales({ ...selection, services, warnings }, tallies, ALL_TIME_MS);
}

/** Runs `fill`. For snapshots, each bucket then shows its own average, and each total that of the whole range. */
export async function fillBuckets(
  reader: Reader,
  selection: Selection,
  buckets: Buckets,
  fill: (selection: Selection, buckets: Buckets) => Promise<Counts>,
): Promise<Counts> {
  if (selection.services.some(({ scaleOf }) => scaleOf)) {
    const { stepMs } = buckets;
    buckets.levels = new Buckets(selection.range, stepMs);
    await fill(withScales(selection, await readTallies(reader, selection, stepMs), stepMs), buckets.levels);
  }
  return fill(selection, buckets);
}
