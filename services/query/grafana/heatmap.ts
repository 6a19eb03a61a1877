import type { MessageInitShape } from '@bufbuild/protobuf';
import { UserError } from '../../../profile/errors.ts';
import { groupBy } from '../../../profile/lists.ts';
import {
  HeatmapQueryType,
  type SelectHeatmapRequest,
  type SelectHeatmapResponseSchema,
} from '../../../proto/gen/outside/querier_pb.ts';
import { overBudget, type Reader } from '../../../store/selection/reader.ts';
import { groupNamer, MAX_POINTS, selectGrouped } from './grafana-series.ts';
import { exemplarsOf, type Point, spanPoints, windowPoints } from './points.ts';
import { labelPairs } from './request.ts';

const ROWS = 20;

/** How many windows, or spans, of each step have a weight in each of the rows, which run from the least weight to the most. */
export async function selectHeatmap(
  reader: Reader,
  request: SelectHeatmapRequest,
): Promise<MessageInitShape<typeof SelectHeatmapResponseSchema>> {
  if (!(request.queryType in HeatmapQueryType)) throw new UserError('That kind of heatmap is not offered.');
  const isOfSpans = request.queryType === HeatmapQueryType.SPAN;
  const { selection, asked, stepMs } = await selectGrouped(reader, request, { groups: 'windows' });
  const points = await (isOfSpans ? spanPoints : windowPoints)(reader, selection, groupNamer(request));
  const stepOf = ({ startMs }: Point): number => Math.floor((startMs - asked.fromMs) / stepMs);

  const least = points.reduce((lowest, { weight }) => Math.min(lowest, weight), Infinity);
  const rowHeight = Math.max(1, points.reduce((most, { weight }) => Math.max(most, weight - least), 0) / ROWS);
  const yMin = Array.from({ length: ROWS }, (_, row) => least + row * rowHeight);
  const series = [...groupBy(points, ({ name }) => name)]
    .sort(([nameA, a], [nameB, b]) => b.length - a.length || (nameA < nameB ? -1 : 1))
    .slice(0, request.limit > 0n ? Number(request.limit) : undefined)
    .map(([name, own]) => ({ name, steps: [...groupBy(own, stepOf)].sort(([a], [b]) => a - b) }));
  if (series.reduce((cells, { steps }) => cells + steps.length * ROWS, 0) > MAX_POINTS) {
    throw overBudget(`has more than ${MAX_POINTS} cells`, 'Set a limit on series, or a longer step.');
  }
  return {
    series: series.map(({ name, steps }) => ({
      labels: labelPairs(JSON.parse(name)),
      slots: steps.map(([step, inStep]) => {
        const counts = yMin.map(() => 0);
        for (const { weight } of inStep) counts[Math.min(ROWS - 1, Math.floor((weight - least) / rowHeight))]++;
        return {
          timestamp: BigInt(asked.fromMs + (step + 1) * stepMs),
          yMin,
          counts,
          exemplars: isOfSpans ? exemplarsOf(inStep) : [],
        };
      }),
    })),
  };
}
