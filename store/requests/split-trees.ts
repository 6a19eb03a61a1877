import { CallTree } from '../../profile/call-tree.ts';
import { groupBy } from '../../profile/lists.ts';
import type { Entries } from '../codecs/entries.ts';
import type { Merger } from '../selection/merge.ts';
import type { WindowRow } from '../windows.ts';

/** Says how much of each entry goes into which tree. */
export type Splitter<Key> = (window: WindowRow, entries: Entries) => Iterable<[Key, weights: Float64Array]>;

/** Reads windows once into several trees, which are narrowed and grouped as the merger's rows are. */
export async function splitIntoTrees<Key>(
  merger: Merger,
  serviceId: number,
  windows: WindowRow[],
  split: Splitter<Key>,
  { withIds = false } = {},
): Promise<Map<Key, CallTree>> {
  const trees = new Map<Key, CallTree>();
  for await (const some of merger.reader.caches.samples.entries(serviceId, windows, { withIds })) {
    const parts = some.flatMap(([window, entries]) =>
      Array.from(split(window, entries), ([key, weights]) => ({
        key,
        row: { ...window, entries: { ...entries, weights } },
      })),
    );
    for (const [key, ofKey] of groupBy(parts, (part) => part.key)) {
      const rows = ofKey.map(({ row }) => row);
      trees.set(key, await merger.addWindows(trees.get(key) ?? new CallTree(), serviceId, rows));
    }
  }
  for (const [key, tree] of trees) trees.set(key, (await merger.grouper.apply(tree)).tree);
  return trees;
}
