import { UserError } from '../profile/errors.ts';
import { splitByIdle } from '../profile/idle-time.ts';
import { printable, printableJson } from '../profile/printable.ts';
import { sourceUrl } from '../profile/source-links.ts';
import { THREAD_STATE_TAG } from '../profile/tags.ts';
import { formatTime } from '../profile/time.ts';
import type { FunctionsAnswer, FunctionsQuery } from '../services/query/api/functions.ts';
import type { SourceAnswer } from '../services/query/api/source.ts';
import { type ApiTarget, getJson, splitTarget } from './api-client.ts';
import { sourcesOf } from './sources.ts';
import { formatWeight, printWarnings } from './text.ts';

export type TopFlags = Omit<FunctionsQuery, 'query'> &
  ApiTarget & { idle?: true; json?: true; links?: true; file?: string[] };

type Table = Omit<FunctionsAnswer, 'functions'> & {
  functions: (FunctionsAnswer['functions'][number] & { url?: string })[];
};

function printTable(table: Table, { by = 'function', pool, focus }: TopFlags): void {
  const { functions, total, unit, averaged, samples, isCounted, fromMs, toMs } = table;
  const range = fromMs > 0 ? `from ${formatTime(fromMs)} to ${formatTime(toMs)}` : 'at an unknown time';
  const isPart = pool !== undefined || focus !== undefined;
  if (functions.length === 0) {
    const advice =
      isPart && samples > 0
        ? '--pool and --focus take exact names.'
        : 'Check the selector, or widen the range with --from.';
    console.log(`No samples match ${range}. ${advice}`);
    return;
  }
  const row = (cells: string[], name: string): void =>
    console.log(`${cells.map((cell, i) => cell.padStart(i % 2 ? 7 : 12)).join('')}  ${name}`);
  const cells = (weight: number): string[] => [formatWeight(weight, unit), `${((100 * weight) / total).toFixed(1)}%`];
  const sampled = averaged ? 'on average' : `in ${isPart ? 'a part of ' : ''}${samples.toLocaleString('en')} samples`;
  const basis = isCounted ? '(counted, not sampled)' : sampled;
  console.log(`${formatWeight(total, unit)} ${basis} ${range}\n`);
  row(['SELF', '', 'TOTAL', ''], by.toUpperCase());
  for (const { name, url, ...weights } of functions) {
    row([...cells(weights.self), ...cells(weights.total)], printable(url ? `${name}  ${url}` : name));
  }
}

async function withLinks(target: ApiTarget, query: string, table: Table): Promise<Table> {
  const [from, to] = [table.fromMs, table.toMs].map((timeMs) => new Date(timeMs).toISOString());
  const { source, warnings } = await getJson<SourceAnswer>(target, 'source', { query, from, to });
  const functions = table.functions.map((row) => ({
    ...row,
    url: source && sourceUrl(source, { ...row, name: row.function ?? row.name }),
  }));
  return { ...table, functions, warnings: [...table.warnings, ...warnings] };
}

async function fromFiles(files: string[], parameters: FunctionsQuery): Promise<FunctionsAnswer> {
  const { FileSelection } = await import('./file-selection.ts');
  const { functionsOf } = await import('../services/query/views/functions.ts');
  return functionsOf(new FileSelection(files, parameters), parameters);
}

async function idleNotes(target: ApiTarget, ofIdle: FunctionsQuery): Promise<string[]> {
  const { total, unit } = await getJson<FunctionsAnswer>(target, 'functions', { ...ofIdle, limit: 1 });
  return total > 0 ? [`Leaves out ${formatWeight(total, unit)} of idle threads. Add --idle to count them.`] : [];
}

export async function top(argument: string | undefined, flags: TopFlags): Promise<void> {
  const [target, { idle, json, links, file, ...parameters }] = splitTarget(flags);
  const { query, files } = sourcesOf(argument, file);
  if (links && !['function', 'line'].includes(flags.by ?? 'function')) {
    throw new UserError('Only functions and lines have a source. Leave out --links, or use --by line.');
  }
  // A file has no thread states, and JSON is the API's answer to the query as it was given.
  const countsIdle = idle || json || files.length > 0 || flags.by === THREAD_STATE_TAG.name;
  const parts = countsIdle ? undefined : splitByIdle(query);
  const answer = await (files.length > 0
    ? fromFiles(files, { query, ...parameters, ...(links && { links }) })
    : getJson<FunctionsAnswer>(target, 'functions', { query: parts?.working ?? query, ...parameters }));
  const table = links && answer.functions.length > 0 ? await withLinks(target, query, answer) : answer;
  if (json) console.log(printableJson(table));
  else printTable(table, flags);
  if (!json && table.total > 0 && /^\s*lock\b/.test(query))
    console.log('\nThese are the waiters. For what the holders were doing, use the type lock_holder.');
  if (parts) printWarnings(await idleNotes(target, { ...parameters, query: parts.idle }));
  printWarnings(table.warnings);
}
