import { sum } from '../../profile/model.ts';
import { ENDPOINT_TAG } from '../../profile/tags.ts';
import { CELL_TAGS, decodeCells, type StoredCell } from '../codecs/tag-cells.ts';
import type { Counts } from '../counts.ts';
import { StaleError } from '../database.ts';
import type { FunctionNames } from '../function-names.ts';
import { type TagQuery, textOf } from '../read/entry-tags.ts';
import type { SummaryRow } from '../summaries.ts';
import type { WindowRow } from '../windows.ts';
import type { Reader } from './reader.ts';
import type { SelectedService } from './scope.ts';
import { tagQueryFinder } from './tag-scope.ts';

/** A summary, or one of its cells as if that were a summary. */
export type TaggedSummary = SummaryRow & { tagQuery?: TagQuery; cell?: StoredCell };

/** Of a query's memory, for the entries that it keeps so as not to read their windows twice. */
const KEPT_SHARE = 1 / 8;
const ENTRY_BYTES = 48;
const WINDOW_BYTES = 1500;

/** Failed walks are counted for whole windows, so a part of one has its share of them. */
function partOf(whole: Counts, samples: number, weight: number): Omit<Counts, 'windows'> {
  return { samples, weight, failedSamples: Math.round((whole.failedSamples * samples) / Math.max(1, whole.samples)) };
}

/** What a query selects of a summary, whose cells are in `totals`. The first row counts its windows. */
export function selectedCells(
  summary: SummaryRow,
  totals: Uint8Array,
  tagQuery: TagQuery,
  names: FunctionNames,
): TaggedSummary[] {
  const { matchers, splitBy, used } = tagQuery;
  const { coarse, fine } = decodeCells(totals);
  const cells = used.includes(ENDPOINT_TAG) && fine.length > 0 ? fine : coarse;
  if (cells.some(({ values }) => Math.max(...values) > names.count))
    throw new StaleError('New tags were summarised while the query was planned.');
  const matches = (values: number[]): boolean =>
    matchers.every(({ tag, matchesTag }) => matchesTag(textOf(values[CELL_TAGS.indexOf(tag)] ?? 0, names)));
  const kept = cells.filter(({ values }) => matches(values));
  const isSplit = splitBy.some((tag) => used.includes(tag));
  if (cells.length === 0 ? matches([]) : kept.length === cells.length && !isSplit) return [{ ...summary, tagQuery }];
  const rowOf = (cell: StoredCell): TaggedSummary => {
    const { samples, weight, treeBytes, functionsBytes } = cell;
    return { ...summary, ...partOf(summary, samples, weight), windows: 0, treeBytes, functionsBytes, tagQuery, cell };
  };
  return [{ ...summary, ...partOf(summary, 0, 0), treeBytes: 0, functionsBytes: 0 }, ...kept.map(rowOf)];
}

/** Makes whatever reads these windows of a service obey what its selection asks of their tags. */
export function tagWindows<Row extends WindowRow>(selected: SelectedService, windows: Row[]): Row[] {
  const queryOf = tagQueryFinder(selected);
  if (selected.tags) for (const window of windows) window.tagQuery = queryOf(window);
  return windows;
}

/** The same, and cuts their counts down to the entries that are selected. */
export async function narrowWindows(reader: Reader, selected: SelectedService, windows: WindowRow[]): Promise<void> {
  if (!selected.tags) return;
  const filtered = tagWindows(selected, windows).filter(({ tagQuery }) => tagQuery?.matchers.length);
  let keptBytes = 0;
  for await (const some of reader.caches.samples.entries(selected.service.id, filtered)) {
    for (const [window, entries] of some) {
      Object.assign(window, partOf(window, sum(entries.counts), sum(entries.weights) * (window.scale ?? 1)));
      if (entries.stacks.length === 0) window.entries = null;
      else if (keptBytes < reader.budgetBytes * KEPT_SHARE) {
        window.entries = entries;
        keptBytes += WINDOW_BYTES + entries.stacks.length * ENTRY_BYTES + entries.own.parents.byteLength * 2;
      }
    }
    await reader.checkpoint(keptBytes, some.length / 8);
  }
}
