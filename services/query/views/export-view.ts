import { gzipSync } from 'node:zlib';
import type { SizeCheck } from '../../../profile/bytes.ts';
import { UserError } from '../../../profile/errors.ts';
import { writeCollapsed } from '../../../profile/formats/collapsed-write.ts';
import { writeCsv } from '../../../profile/formats/csv-write.ts';
import { writePprof } from '../../../profile/formats/pprof-write.ts';
import { writeSpeedscope } from '../../../profile/formats/speedscope-write.ts';
import { LABEL_TAGS } from '../../../profile/tags.ts';
import type { TimeRange } from '../../../profile/time.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { groupsOf } from '../../../store/selection/scope.ts';
import { select } from '../../../store/selection/selection.ts';
import type { ExportQuery } from '../api/export-schema.ts';
import { writePage } from './export-page.ts';
import { functionsOf, type StackSource } from './functions-view.ts';

function whyEmpty({ samples }: { samples: number }): string {
  const advice = samples > 0 ? 'A pool and a focus need their exact names.' : 'Check the selector, or widen the range.';
  return `No samples match. ${advice}`;
}

interface Export extends TimeRange {
  type: string;
  body: Uint8Array;
  total: number;
  trimmed: number;
  warnings: string[];
}

async function exportTable(source: StackSource, parameters: ExportQuery): Promise<Export> {
  const table = await functionsOf(source, { ...parameters, sort: 'self', limit: Number.POSITIVE_INFINITY });
  const { fromMs, toMs, total, trimmed = 0, warnings } = table;
  if (total === 0) warnings.push(whyEmpty(table));
  return {
    type: source.type,
    fromMs,
    toMs,
    body: writeCsv(table, parameters.by),
    total,
    trimmed,
    warnings,
  };
}

export async function exportProfile(reader: Reader, parameters: ExportQuery): Promise<Export> {
  const selection = await select(reader, parameters);
  // Only pprof has a place for these that is no frame.
  const groups = parameters.format === 'pprof' ? selection.services.flatMap(groupsOf) : [];
  const tags = LABEL_TAGS.filter(({ name }) => groups.some(({ tagNames }) => tagNames.includes(name)));
  return exportOf(parameters.format === 'csv' ? selection : selection.splitByTags(tags), parameters, (bytes) =>
    reader.checkMemory(bytes, 'Shorten the range or narrow the selector. Of the formats, pprof takes the least.'),
  );
}

export async function exportOf(source: StackSource, parameters: ExportQuery, checkSize: SizeCheck): Promise<Export> {
  const { format, query, threads } = parameters;
  if (format === 'csv') return exportTable(source, parameters);
  if ((parameters.by ?? 'function') !== 'function') {
    throw new UserError(`The format ${format} holds stacks, which cannot be grouped. Use csv, or leave out "by".`);
  }
  const { type, unit, range } = source;
  const named = await source.tree({
    detail: 'export',
    lines: format === 'pprof',
    tags: threads ? 'all' : 'classes',
  });

  const writers: Record<typeof format, () => Uint8Array> = {
    collapsed: () => writeCollapsed(named, checkSize),
    pprof: () => gzipSync(writePprof(named, { type, unit, ...range }, checkSize), { level: 3 }),
    speedscope: () => writeSpeedscope(named, { name: query, unit }, checkSize),
    html: () => writePage(named, type, parameters),
  };
  const { total, trimmed, warnings } = named.figures;
  if (total === 0) warnings.push(whyEmpty(named.figures));
  return { type, ...range, body: writers[format](), total, trimmed, warnings };
}
