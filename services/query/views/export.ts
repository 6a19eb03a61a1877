import { gzipSync } from 'node:zlib';
import { UserError } from '../../../profile/errors.ts';
import { writeCollapsed } from '../../../profile/formats/collapsed-write.ts';
import { writeCsv } from '../../../profile/formats/csv-write.ts';
import { writePprof } from '../../../profile/formats/pprof-write.ts';
import { writeSpeedscope } from '../../../profile/formats/speedscope-write.ts';
import { parseQuery } from '../../../profile/selector.ts';
import type { TimeRange } from '../../../profile/time.ts';
import { basisOf, trimmingWarnings } from '../../../store/selection/basis.ts';
import { type MergedTree, mergedLines, mergedTree } from '../../../store/selection/merge.ts';
import { trimmedWeight, withoutThreads } from '../../../store/selection/paths.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type Selection, select } from '../../../store/selection/selection.ts';
import { fitsInWindows } from '../../../store/selection/sources.ts';
import type { ExportQuery } from '../api/export.ts';
import { functions } from './functions.ts';

/** Most windows that an export reads in place of summaries. */
const EXPORT_WINDOWS = 100_000;

export const NO_SAMPLES = 'No samples match. Check the selector, or widen the range.';

export interface Export extends TimeRange {
  type: string;
  body: Uint8Array;
  total: number;
  trimmed: number;
  warnings: string[];
}

async function treeToExport(reader: Reader, selection: Selection, hasLines: boolean): Promise<MergedTree> {
  if (await fitsInWindows(reader, selection, EXPORT_WINDOWS)) {
    try {
      return await (hasLines ? mergedLines(reader, selection) : mergedTree(reader, selection, { windowsOnly: true }));
    } catch (error) {
      if (!(error instanceof UserError && error.refusal === 'over-budget')) throw error;
    }
  }
  return mergedTree(reader, selection, { treeBytes: reader.budgetBytes / 32 });
}

/** From the exact function tables, so nothing in it is trimmed. */
async function exportTable(reader: Reader, parameters: ExportQuery): Promise<Export> {
  const table = await functions(reader, { ...parameters, sort: 'self', limit: Number.POSITIVE_INFINITY });
  const { fromMs, toMs, total, warnings } = table;
  if (total === 0) warnings.push(NO_SAMPLES);
  return { type: parseQuery(parameters.query).type, fromMs, toMs, body: writeCsv(table), total, trimmed: 0, warnings };
}

export async function exportProfile(reader: Reader, parameters: ExportQuery): Promise<Export> {
  const { format, query, threads } = parameters;
  if (format === 'html') throw new UserError('This server cannot export HTML.');
  if (format === 'csv') return exportTable(reader, parameters);
  const selection = await select(reader, parameters);
  const { type, unit, range } = selection;
  const merged = await treeToExport(reader, selection, format === 'pprof');
  const named = { table: merged.table, tree: threads ? merged.tree : withoutThreads(merged) };
  const checkSize = (bytes: number): void =>
    reader.checkMemory(bytes, 'Shorten the range or narrow the selector. Of the formats, pprof takes the least.');

  const writers: Record<typeof format, () => Uint8Array> = {
    collapsed: () => writeCollapsed(named, checkSize),
    pprof: () => gzipSync(writePprof(named, { type, unit, ...range }, checkSize), { level: 3 }),
    speedscope: () => writeSpeedscope(named, { name: query, unit }, checkSize),
  };
  const [trimmed, { weight }] = [trimmedWeight(merged.tree), merged.counts];
  const warnings = [...basisOf(selection, merged.counts).warnings, ...trimmingWarnings(trimmed, weight)];
  if (weight === 0) warnings.push(NO_SAMPLES);
  return { type, ...range, body: writers[format](), total: weight, trimmed, warnings };
}
