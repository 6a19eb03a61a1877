import type { MessageInitShape } from '@bufbuild/protobuf';
import { UserError } from '../../../profile/errors.ts';
import { canonicalLabels, type Labels, labelValue, MAX_LABELS } from '../../../profile/labels.ts';
import { isSnapshot } from '../../../profile/model.ts';
import { floorTo, MINUTE_MS, SECOND_MS, WINDOW_MS } from '../../../profile/time.ts';
import {
  type SelectSeriesRequest,
  type SelectSeriesResponseSchema,
  TimeSeriesAggregationType,
} from '../../../proto/gen/outside/querier_pb.ts';
import { Buckets } from '../engine/buckets.ts';
import { overBudget, type Reader } from '../engine/reader.ts';
import { type Selection, withService } from '../engine/selection.ts';
import { addWeights, chooseStep } from '../engine/steps.ts';
import { typeLabels } from './profile-types.ts';
import { isTypeLabel, labelPairs, rangeOf, selectChoice } from './request.ts';
import { levelsByStep, sumsByStep } from './steps.ts';

const DEFAULT_STEP_MS = 15 * SECOND_MS;
const MAX_STEPS = 100_000;
/** Steps times series. */
const MAX_POINTS = 2_000_000;
const GROUP_KEY = '__group__';

/** Gives everything selected one more label, which holds its values for `groupBy` as JSON. */
function withGroupKeys(selection: Selection, { groupBy, profileTypeID }: SelectSeriesRequest): Selection {
  const ofType = typeLabels(profileTypeID);
  const services = selection.services.map((selected) => {
    const keyed = <Owner extends { labels: Labels }>(owner: Owner): Owner => {
      const all = { ...withService(selected.service, owner.labels), ...ofType };
      const key = canonicalLabels(Object.fromEntries(groupBy.map((name) => [name, labelValue(all, name)])));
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

export async function selectSeries(
  reader: Reader,
  request: SelectSeriesRequest,
): Promise<MessageInitShape<typeof SelectSeriesResponseSchema>> {
  if (request.stackTraceSelector?.callSite.length) {
    throw new UserError('A series cannot follow a call site. /api/v1/timeline follows a function.');
  }
  if (request.groupBy.length > MAX_LABELS) throw new UserError(`Group by at most ${MAX_LABELS} labels.`);
  const asked = rangeOf(request, reader.nowMs);
  const stepMs = Math.round(request.step * SECOND_MS) || DEFAULT_STEP_MS;
  const steps = Math.ceil((asked.toMs - asked.fromMs) / stepMs);
  if (!(steps >= 1 && steps <= MAX_STEPS && stepMs < 2 ** 50)) {
    throw new UserError(`The step (${request.step} seconds) must split the range into 1 to ${MAX_STEPS} parts.`);
  }
  const splitBy = request.groupBy.filter((name) => !isTypeLabel(name));
  const selection = await selectChoice(reader, request, { splitBy, needs: { series: 'instance-totals' } });
  if (selection.services.length === 0) return {};
  const isLevel = isSnapshot(selection.type);
  if (request.aggregation === TimeSeriesAggregationType.AVERAGE && !isLevel) {
    throw new UserError(`The type ${selection.type} adds up over time. Leave out the aggregation.`);
  }

  const { range } = selection;
  const bucketCount = Math.max(1, Math.ceil((range.toMs - range.fromMs) / bucketMsFor(stepMs)));
  const { stepMs: bucketMs, useTotals } = await chooseStep(reader, selection, bucketCount, false);
  const buckets = new Buckets(range, bucketMs);
  await addWeights(reader, withGroupKeys(selection, request), buckets, { splitBy: GROUP_KEY, useTotals });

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
