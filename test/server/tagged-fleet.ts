import { TagColumnBuilder } from '../../profile/batch.ts';
import { type Labels, labelValue } from '../../profile/labels.ts';
import { LABEL_TAGS } from '../../profile/tags.ts';
import type { PlainWindow } from './store.ts';

export interface TaggedSample {
  /** Root first, with a pool and a class as frames. */
  frames: string[];
  weight: number;
  tags: Labels;
}

export type TaggedWindow = Omit<PlainWindow, 'stacks' | 'tags'> & { samples: TaggedSample[] };

/** Each sample's leaf gets a line of its own, which keeps apart the entries of equal stacks. */
export function plainWindow({ samples, ...header }: TaggedWindow): PlainWindow {
  const columns = LABEL_TAGS.map((tag) => new TagColumnBuilder(tag, samples.length));
  const stacks = samples.map(({ frames, weight, tags }, entry): [string[], number] => {
    for (const column of columns) column.places[entry] = column.placeOf(tags[column.tag.name] || undefined);
    const leaf = frames.findLastIndex((name) => !name.startsWith('['));
    return [frames.with(leaf, `${frames[leaf]}:${entry + 1}`), weight];
  });
  return { ...header, stacks, tags: columns };
}

/** Every sample, with what each name in a selector means for it. */
export function namedSamples(
  windows: TaggedWindow[],
): (TaggedSample & { startMs: number; value(name: string): string })[] {
  return windows.flatMap(({ service, labels, startMs, samples }) =>
    samples.map((sample) => ({
      ...sample,
      startMs,
      value: (name) => labelValue({ ...sample.tags, ...labels, service_name: service }, name),
    })),
  );
}
