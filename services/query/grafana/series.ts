import type { MessageInitShape } from '@bufbuild/protobuf';
import { UserError } from '../../../profile/errors.ts';
import { canonicalLabels, type Labels, labelValue, MAX_LABELS } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { isSnapshot, sum } from '../../../profile/model.ts';
import { floorTo, MINUTE_MS, SECOND_MS, type TimeRange, WINDOW_MS } from '../../../profile/time.ts';
import {
  type SelectSeriesRequest,
  type SelectSeriesResponseSchema,
  TimeSeriesAggregationType,
} from '../../../proto/gen/outside/querier_pb.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { fillBuckets } from '../../../store/selection/averages.ts';
import { Buckets } from '../../../store/selection/buckets.ts';
import { addNamed, emptyNamedTree } from '../../../store/selection/merge.ts';
import { overBudget, type Reader } from '../../../store/selection/reader.ts';
import { type Selection, type SelectOptions, withService } from '../../../store/selection/selection.ts';
import { readSources } from '../../../store/selection/sources.ts';
import { addWeights, chooseStep, cutWindows, splitNames } from '../../../store/selection/steps.ts';
import { typeLabels } from './profile-types.ts';
import { type Choice, isTypeLabel, labelPairs, rangeOf, selectChoice } from './request.ts';
import { StackFilter } from './stack-filter.ts';
import { levelsByStep, sumsByStep } from './steps.ts';

const DEFAULT_STEP_MS = 15 * SECOND_MS;
const MAX_STEPS = 100_000;
/** Steps times series. */
export const MAX_POINTS = 2_000_000;
export const GROUP_KEY = '__group__';
/** Buckets times series, where each takes a tree to filter. */
const MAX_FILTERED_POINTS = 20_000;

type GroupedChoice = Choice & Pick<SelectSeriesRequest, 'groupBy' | 'step'>;

/** Gives everything selected one more label, which holds its values for `groupBy` as JSON. */
function withGroupKeys(selection: Selection, { groupBy: names, profileTypeID }: GroupedChoice): Selection {
  const ofType = typeLabels(profileTypeID);
  const services = selection.services.map((selected) => {
    const keyed = <Owner extends { labels: Labels }>(owner: Owner): Owner => {
      const all = { ...withService(selected.service, owner.labels), ...ofType };
      const key = canonicalLabels(Object.fromEntries(names.map((name) => [name, labelValue(all, name)])));
      return { ...owner, labels: { ...owner.labels, [GROUP_KEY]: JSON.stringify(key) } };
    };
    return { ...selected, wholeGroups: selected.wholeGroups.map(keyed), series: selected.series.map(keyed) };
  });
  return { ...selection, services };
}

/** Under a minute, a bucket no longer than the step; above, one of its length, which summaries can fill. */
function bucketMsFor(stepMs: number): number {
  if (stepMs >= MINUTE_MS) return stepMs;
  return Math.max(WINDOW_MS, floorTo(stepMs, stepMs < 30 * SECOND_MS ? WINDOW_MS : 30 * SECOND_MS));
}

/** Checks the steps that were asked for, and selects with `GROUP_KEY`. */
export async function selectGrouped(
  reader: Reader,
  request: GroupedChoice,
  needs: SelectOptions['needs'],
): Promise<{ selection: Selection; asked: TimeRange; stepMs: number; steps: number }> {
  if (request.groupBy.length > MAX_LABELS) throw new UserError(`Group by at most ${MAX_LABELS} labels.`);
  const asked = rangeOf(request, reader.nowMs);
  const stepMs = Math.round(request.step * SECOND_MS) || DEFAULT_STEP_MS;
  const steps = Math.ceil((asked.toMs - asked.fromMs) / stepMs);
  if (!(steps >= 1 && steps <= MAX_STEPS && stepMs < 2 ** 50)) {
    throw new UserError(`The step (${request.step} seconds) must split the range into 1 to ${MAX_STEPS} parts.`);
  }
  const splitBy = request.groupBy.filter((name) => !isTypeLabel(name));
  const selection = withGroupKeys(await selectChoice(reader, request, { splitBy, needs }), request);
  return { selection, asked, stepMs, steps };
}

/** Fills buckets with the weight of the stacks that pass. It reads windows, since summaries have trimmed some stacks. */
async function addFiltered(
  reader: Reader,
  selection: Selection,
  buckets: Buckets,
  filter: StackFilter,
): Promise<Counts> {
  const { stepMs } = buckets;
  const cut = await cutWindows(reader, selection, stepMs);
  let counts = sumCounts();
  let points = 0;
  for (const selected of selection.services) {
    const serviceId = selected.service.id;
    const names = splitNames(selected, GROUP_KEY);
    const { windows } = await readSources(reader, selected, selection.range, { windowsOnly: true });
    for (const [action, rows] of [
      ['add', windows],
      ['moveBack', cut.get(serviceId) ?? []],
    ] as const) {
      const cells = groupBy(rows, (row) => `${floorTo(row.startMs, stepMs)} ${names.ofRow(row)}`);
      points += cells.size;
      if (points > MAX_FILTERED_POINTS) {
        throw overBudget(`filters more than ${MAX_FILTERED_POINTS} points`, 'Use a longer step, or fewer series.');
      }
      for (const cell of cells.values()) {
        const named = emptyNamedTree();
        const tree = await reader.caches.samples.tree(serviceId, cell, { checkpoint: reader.checkpoint });
        await addNamed(reader, named, serviceId, tree);
        await filter.apply(reader, named);
        buckets[action](names.ofRow(cell[0]), cell[0].startMs, sum(named.tree.self));
      }
    }
    counts = sumCounts([counts], windows);
  }
  return counts;
}

export async function selectSeries(
  reader: Reader,
  request: SelectSeriesRequest,
): Promise<MessageInitShape<typeof SelectSeriesResponseSchema>> {
  const filter = StackFilter.of(request.stackTraceSelector);
  const needs: SelectOptions['needs'] = filter ? { groups: 'windows' } : { series: 'instance-totals' };
  const { selection, asked, stepMs, steps } = await selectGrouped(reader, request, needs);
  if (filter && selection.range.fromMs > asked.fromMs) {
    const since = new Date(selection.range.fromMs).toISOString();
    throw new UserError(
      `Series can be filtered by frame only since ${since}: older windows have expired. Shorten the range.`,
    );
  }
  if (selection.services.length === 0) return {};
  const isLevel = isSnapshot(selection.type);
  if (request.aggregation !== TimeSeriesAggregationType.SUM && !isLevel) {
    throw new UserError(`The type ${selection.type} adds up over time. Leave out the aggregation.`);
  }

  const { range } = selection;
  const bucketCount = Math.max(1, Math.ceil((range.toMs - range.fromMs) / bucketMsFor(stepMs)));
  const { stepMs: bucketMs, useTotals } = await chooseStep(reader, selection, bucketCount, false);
  const buckets = new Buckets(range, bucketMs);
  await (filter
    ? fillBuckets(reader, selection, buckets, (scaled, into) => addFiltered(reader, scaled, into, filter))
    : addWeights(reader, selection, buckets, { splitBy: GROUP_KEY, useTotals }));

  const affordable = Math.floor(MAX_POINTS / Math.max(steps, buckets.edgesMs.length));
  const limit = request.limit > 0n ? Number(request.limit) : Infinity;
  const { series, other } = buckets.ranked(Math.min(limit, affordable));
  if (other && limit > affordable) {
    throw overBudget(`has more than ${MAX_POINTS} points`, 'Set a limit on series, or a longer step.');
  }
  const edgesMs = Array.from({ length: steps + 1 }, (_, step) => asked.fromMs + step * stepMs);
  return {
    series: series.map(({ name, values }) => ({
      labels: labelPairs(JSON.parse(name)),
      points: (isLevel ? levelsByStep : sumsByStep)({ edgesMs: buckets.edgesMs, values }, edgesMs).flatMap(
        (value, step) => (value > 0 ? [{ value, timestamp: BigInt(edgesMs[step + 1]) }] : []),
      ),
    })),
  };
}
