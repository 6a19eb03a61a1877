import { UserError } from '../../../profile/errors.ts';
import { sum, tagValue, threadTag } from '../../../profile/model.ts';
import { SECOND_MS, WINDOW_MS } from '../../../profile/time.ts';
import { decodeFunctionTable } from '../../../store/codecs/function-table.ts';
import { type Counts, sumCounts } from '../../../store/counts.ts';
import { fillBuckets } from '../../../store/selection/averages.ts';
import { basisOf } from '../../../store/selection/basis.ts';
import { Buckets } from '../../../store/selection/buckets.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type Selection, select } from '../../../store/selection/selection.ts';
import { readSources } from '../../../store/selection/sources.ts';
import { addWeights, chooseStep, cutWindows, splitNames } from '../../../store/selection/steps.ts';
import type { WindowRow } from '../../../store/windows.ts';
import { SPLIT_BY_POOL, type TimelineAnswer, type TimelineQuery } from '../api/timeline.ts';
import { releasesIn } from '../compare/releases.ts';

/** A window reaches the store a moment after it ends. */
const ARRIVAL_MS = WINDOW_MS + 3 * SECOND_MS;

/** Fills buckets with the weight of stacks that hold one frame or, with none given, with that of each thread pool. */
async function addFrameWeights(
  reader: Reader,
  selection: Selection,
  buckets: Buckets,
  { splitBy, pool, function: frame = pool && threadTag(pool).name }: TimelineQuery,
): Promise<Counts> {
  const { services, range } = selection;
  const cut = await cutWindows(reader, selection, buckets.stepMs);
  let counts = sumCounts();
  for (const selected of services) {
    const serviceId = selected.service.id;
    const { samples } = reader.caches;
    const split = splitNames(selected, splitBy);
    const frames = await (await samples.names(serviceId)).find(frame);
    const weightsByName = (name: string, weight: number, totals: Map<number, number>): [string, number][] => {
      const weights = [...totals].flatMap(([number, total]): [string, number][] => {
        const info = frames.get(number);
        return info ? [[splitBy === SPLIT_BY_POOL ? tagValue(info) : name, total]] : [];
      });
      return frame === undefined ? [...weights, ['', Math.max(0, weight - sum([...totals.values()]))]] : weights;
    };
    const place = async (rows: WindowRow[], action: 'add' | 'moveBack'): Promise<void> => {
      for await (const [row, totals] of samples.frameTotals(
        serviceId,
        rows,
        new Set(frames.keys()),
        reader.checkpoint,
      )) {
        for (const [name, weight] of weightsByName(split.ofRow(row), row.weight, totals))
          buckets[action](name, row.startMs, weight);
      }
    };

    const { summaries, functionTables, windows } = await readSources(reader, selected, range, {
      stepMs: buckets.stepMs,
      functions: frames.size > 0,
    });
    for (const [index, { groupId, startMs, weight, scale }] of summaries.entries()) {
      const totals = new Map<number, number>();
      const keep = (number: number, _self: number, total: number): void =>
        void (frames.has(number) && totals.set(number, total));
      if (frames.size > 0) decodeFunctionTable(functionTables[index], { add: keep }, scale);
      for (const [name, part] of weightsByName(split.ofRow({ groupId }), weight, totals))
        buckets.add(name, startMs, part);
      await reader.checkpoint();
    }
    await place(windows, 'add');
    await place(cut.get(serviceId) ?? [], 'moveBack');
    counts = sumCounts([counts], summaries, windows);
  }
  return counts;
}

export async function timeline(reader: Reader, parameters: TimelineQuery): Promise<TimelineAnswer> {
  const { splitBy, points, limit } = parameters;
  const isByPool = parameters.pool !== undefined || splitBy === SPLIT_BY_POOL;
  if (isByPool && parameters.function !== undefined) {
    throw new UserError(
      'A timeline can follow a function or thread pools, not both. Leave out "function" or the pool.',
    );
  }
  const readsSamples = isByPool || parameters.function !== undefined;
  const selection = await select(reader, parameters, {
    splitBy,
    needs: { series: readsSamples ? 'windows' : 'instance-totals' },
  });
  const { stepMs, useTotals } = await chooseStep(reader, selection, points, readsSamples);
  const buckets = new Buckets(selection.range, stepMs);
  const counts = readsSamples
    ? await fillBuckets(reader, selection, buckets, (scaled, into) => addFrameWeights(reader, scaled, into, parameters))
    : await addWeights(reader, selection, buckets, { splitBy, useTotals });
  const completeUntilMs = reader.nowMs - ARRIVAL_MS;
  return {
    ...basisOf(selection, counts),
    ...buckets.ranked(limit),
    stepMs,
    edgesMs: buckets.edgesMs,
    completeUntilMs,
    releases: await releasesIn(reader, selection),
  };
}
