import { UserError } from '../../profile/errors.ts';
import { printable } from '../../profile/printable.ts';
import { sourceUrl } from '../../profile/source-links.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import type { FunctionsAnswer, FunctionsQuery } from '../../services/query/api/functions-schema.ts';
import type { SourceAnswer } from '../../services/query/api/source-schema.ts';
import { type ApiTarget, getJson } from '../api-client.ts';
import { formatShare, formatWeight, printWarnings } from '../output/text.ts';
import type { FileSelection } from './file-selection.ts';
import { headlineOf, type Question, type View } from './question.ts';

type TopFlags = FunctionsQuery & { links?: true };

type Table = Omit<FunctionsAnswer, 'functions'> & {
  functions: (FunctionsAnswer['functions'][number] & { url?: string })[];
};

function printTable(table: Table, flags: TopFlags): void {
  const { functions, total, unit } = table;
  console.log(headlineOf(table, flags));
  if (functions.length === 0) return;
  const row = (cells: string[], name: string): void =>
    console.log(`${cells.map((cell, i) => cell.padStart(i % 2 ? 7 : 12)).join('')}  ${name}`);
  const cells = (weight: number): string[] => [formatWeight(weight, unit), formatShare(weight, total)];
  console.log();
  row(['SELF', '', 'TOTAL', ''], (flags.by ?? 'function').toUpperCase());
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

async function fromFiles(selection: FileSelection, parameters: FunctionsQuery): Promise<FunctionsAnswer> {
  return (await import('../../services/query/views/functions-view.ts')).functionsOf(selection, parameters);
}

export async function top(question: Question<TopFlags>): Promise<View> {
  const { links, ...parameters } = question.parameters;
  const { by = 'function', query } = parameters;
  if (links && !['function', 'line'].includes(by)) {
    throw new UserError('Only functions and lines have a source. Leave out --links, or use --by line.');
  }
  const files = await question.openFiles();
  const answer = await (files
    ? fromFiles(files, parameters)
    : question.askAboutWork<FunctionsAnswer>('functions', parameters, by === THREAD_STATE_TAG.name));
  const table = links && answer.functions.length > 0 ? await withLinks(question.target, query, answer) : answer;
  return {
    answer: table,
    link: question.linkTo('/explore', table, {
      by: parameters.by,
      sort: parameters.sort !== 'self' && parameters.sort,
    }),
    isLinkAside: true,
    print() {
      printTable(table, parameters);
      if (table.total > 0 && /^\s*lock\b/.test(query))
        printWarnings(['These are the waiters. For what the holders were doing, use the type lock_holder.']);
    },
  };
}
