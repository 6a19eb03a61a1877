import type { MessageInitShape } from '@bufbuild/protobuf';
import { UserError } from '../../../profile/errors.ts';
import { canonicalLabels, type Labels, labelValue, MAX_LABELS } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { floorTo, MINUTE_MS, SECOND_MS, type TimeRange, WINDOW_MS } from '../../../profile/time.ts';
import {
  ExemplarType,
  type SelectSeriesRequest,
  type SelectSeriesResponseSchema,
  TimeSeriesAggregationType,
} from '../../../proto/gen/outside/querier_pb.ts';
import { readDroppedByStep } from '../../../store/losses.ts';
import { overBudget, type Reader } from '../../../store/selection/reader.ts';
import { seriesChoiceOf } from '../../../store/selection/scope.ts';
import type { Selection, SelectOptions } from '../../../store/selection/selection.ts';
import { fitsInWindows } from '../../../store/selection/sources.ts';
import { LOST, weightOfLostSample } from './grafana-stacks.ts';
import { levelsByStep, sumsByStep } from './grafana-steps.ts';
import { typeLabels } from './grafana-types.ts';
import { exemplarsOf, spanPoints } from './points.ts';
import { type Choice, isTypeLabel, labelPairs, rangeOf, selectChoice } from './request.ts';
import { StackFilter } from './stack-filter.ts';

const DEFAULT_STEP_MS = 15 * SECOND_MS;
const MAX_STEPS = 100_000;
/** Exemplars take reading every window, and series must not wait long for them. */
const MAX_EXEMPLAR_WINDOWS = 10_000;
/** Steps times series. */
export const MAX_POINTS = 2_000_000;

type GroupedChoice = Choice & Pick<SelectSeriesRequest, 'groupBy' | 'step'>;

/** Names a series by its values for `groupBy`, as JSON. */
export function groupNamer({ groupBy, profileTypeID }: GroupedChoice): (labels: Labels) => string {
  const ofType = typeLabels(profileTypeID);
  return (labels) => {
    const all = { ...labels, ...ofType };
    return JSON.stringify(canonicalLabels(Object.fromEntries(groupBy.map((name) => [name, labelValue(all, name)]))));
  };
}

/** Under a minute, a bucket no longer than the step; above, one of its length, which summaries can fill. */
function bucketMsFor(stepMs: number): number {
  if (stepMs >= MINUTE_MS) return stepMs;
  return Math.max(WINDOW_MS, floorTo(stepMs, stepMs < 30 * SECOND_MS ? WINDOW_MS : 30 * SECOND_MS));
}

/** Checks the steps that were asked for, and selects series as far apart as `groupBy` needs. */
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
  const selection = await selectChoice(reader, request, { splitBy, needs });
  return { selection, asked, stepMs, steps };
}

/** The samples that were lost in each step. */
async function droppedByStep({ sql }: Reader, selection: Selection, edgesMs: number[]): Promise<number[]> {
  const sums: number[] = edgesMs.slice(1).fill(0);
  const stepMs = edgesMs[1] - edgesMs[0];
  for (const { fromMs, toMs, samples } of await readDroppedByStep(sql, seriesChoiceOf(selection), edgesMs[0], stepMs)) {
    const first = Math.max(0, Math.floor((fromMs - edgesMs[0]) / stepMs));
    for (let step = first; step < sums.length && edgesMs[step] < toMs; step++) {
      const overlapMs = Math.min(toMs, edgesMs[step + 1]) - Math.max(fromMs, edgesMs[step]);
      sums[step] += (samples * overlapMs) / (toMs - fromMs);
    }
  }
  return sums;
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
  const { buckets, figures } = await selection.series({
    points: bucketCount,
    splitBy: groupNamer(request),
    filter: filter && ((stacks) => filter.apply(reader, stacks)),
  });

  const affordable = Math.floor(MAX_POINTS / Math.max(steps, buckets.edgesMs.length));
  const limit = request.limit > 0n ? Number(request.limit) : Infinity;
  const { series, other } = buckets.ranked(Math.min(limit, affordable));
  if (other && limit > affordable) {
    throw overBudget(`has more than ${MAX_POINTS} points`, 'Set a limit on series, or a longer step.');
  }
  const edgesMs = Array.from({ length: steps + 1 }, (_, step) => asked.fromMs + step * stepMs);
  const hasExemplars =
    request.exemplarType === ExemplarType.SPAN &&
    !filter &&
    (await fitsInWindows(reader, selection, MAX_EXEMPLAR_WINDOWS));
  const spans = groupBy(
    hasExemplars ? await spanPoints(reader, selection, groupNamer(request)) : [],
    ({ name, startMs }) => `${Math.floor((startMs - asked.fromMs) / stepMs)} ${name}`,
  );
  const answer = (labels: Labels, values: number[]) => ({
    labels: labelPairs(labels),
    points: values.flatMap((value, step) => {
      const exemplars = spans.size > 0 ? exemplarsOf(spans.get(`${step} ${JSON.stringify(labels)}`)) : [];
      return value > 0 ? [{ value, timestamp: BigInt(edgesMs[step + 1]), exemplars }] : [];
    }),
  });
  const answers = series.map(({ name, values }) =>
    answer(JSON.parse(name), (isLevel ? levelsByStep : sumsByStep)({ edgesMs: buckets.edgesMs, values }, edgesMs)),
  );
  // The protocol has no place for warnings, so lost weight is a series of its own.
  if (figures.droppedSamples > 0 && !isLevel && answers.length < limit) {
    const names = request.groupBy.length > 0 ? request.groupBy : ['loss'];
    const weight = weightOfLostSample(selection, figures, figures.total);
    const values = (await droppedByStep(reader, selection, edgesMs)).map((samples) => Math.round(samples * weight));
    answers.push(answer(Object.fromEntries(names.map((name) => [name, LOST.name])), values));
  }
  return { series: answers };
}
