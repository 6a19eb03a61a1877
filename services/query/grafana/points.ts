import type { Labels } from '../../../profile/labels.ts';
import { ROOT_SPAN_TAG, SPAN_TAG, tagsMeantBy } from '../../../profile/tags.ts';
import { TagSets } from '../../../store/read/entry-tags.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { groupsOf, labelsFinder } from '../../../store/selection/scope.ts';
import type { Selection } from '../../../store/selection/selection.ts';
import { readSources } from '../../../store/selection/sources.ts';
import { textsOfSets, visitTagWeights } from '../../../store/selection/tag-totals.ts';

const POINT_BYTES = 200;

/** The weight of one window, or of one span, in one of an answer's series. */
export interface Point {
  name: string;
  /** Of its first window. */
  startMs: number;
  weight: number;
  spanId?: string;
}

/** A point for each window and each set of the tags that the selection is split by. */
export async function windowPoints(
  reader: Reader,
  { services, range }: Selection,
  nameOf: (labels: Labels) => string,
): Promise<Point[]> {
  const points: Point[] = [];
  for (const selected of services) {
    const labelsOf = labelsFinder(selected);
    // A snapshot counts as it was sent, not as its part of an average.
    const sources = await readSources(reader, { ...selected, scaleOf: undefined }, range, { windowsOnly: true });
    const sets = new TagSets(selected.tags?.splitBy ?? []);
    const parts: { labels: Labels; startMs: number; set: number; weight: number }[] = [];
    await visitTagWeights(reader, { ...sources, selected }, sets, (row, set, weight) => {
      parts.push({ labels: labelsOf(row), startMs: row.startMs, set, weight });
    });
    const texts = await textsOfSets(reader, selected.service.id, sets);
    await reader.checkpoint((points.length + parts.length) * POINT_BYTES);
    for (const { labels, startMs, set, weight } of parts) {
      const tags = Object.fromEntries(sets.tags.map(({ name }, index) => [name, texts[set][index]]));
      points.push({
        name: nameOf({ ...tags, ...labels }),
        startMs,
        weight,
        spanId: tags[ROOT_SPAN_TAG.name] || tags[SPAN_TAG.name],
      });
    }
  }
  return points;
}

/** A point for each span whose id is kept, with its child spans. */
export async function spanPoints(
  reader: Reader,
  selection: Selection,
  nameOf: (labels: Labels) => string,
): Promise<Point[]> {
  if (!selection.services.flatMap(groupsOf).some(({ tagNames }) => tagNames.includes(SPAN_TAG.name))) return [];
  const tags = new Set([...(selection.services[0].tags?.splitBy ?? []), ...tagsMeantBy(SPAN_TAG)]);
  const bySpan = new Map<string, Point>();
  for (const point of await windowPoints(reader, selection.splitByTags([...tags]), nameOf)) {
    if (!point.spanId) continue;
    const { startMs = point.startMs, weight = 0 } = bySpan.get(point.spanId + point.name) ?? {};
    const joined = { ...point, startMs: Math.min(startMs, point.startMs), weight: weight + point.weight };
    bySpan.set(point.spanId + point.name, joined);
  }
  return [...bySpan.values()];
}

/** The heaviest of some spans, if there are any. */
export function exemplarsOf(points: Point[] = []): { timestamp: bigint; spanId: string; value: bigint }[] {
  const heaviest = points.reduce((most, point) => (point.weight > most.weight ? point : most), points[0]);
  if (!heaviest?.spanId) return [];
  return [{ timestamp: BigInt(heaviest.startMs), spanId: heaviest.spanId, value: BigInt(Math.round(heaviest.weight)) }];
}
