import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { printable } from '../../profile/printable.ts';
import type { Basis, SelectionQuery } from '../../services/query/api/common.ts';
import type { FunctionsAnswer, LinesAnswer } from '../../services/query/api/functions-schema.ts';
import { formatShare, formatWeight } from '../output/text.ts';
import { headlineOf, type Question, type View } from './question.ts';
import { type SourceFile, SourceFiles } from './source-files.ts';

type AnnotateFlags = SelectionQuery & { source: string; function?: string; limit: number; context: number };

/** `line` is 0 if it is unknown. */
interface CostlyLine {
  function: string;
  file?: string;
  line?: number;
  version?: string;
  self: number;
  total: number;
}
type Costs = Basis & { total: number; rows: CostlyLine[] };

export interface AnnotatedFile {
  path: string;
  version?: string;
  /** Why some or all of its lines have no text. */
  problem?: string;
  functions: string[];
  self: number;
  /** Those with a cost, and those around them. Only one function's lines have a `total`: those of two may overlap. */
  lines: { line: number; self: number; total?: number; text?: string }[];
}

/** Within one function, lines that are at most this far apart are shown with all between them. */
const JOINED_LINES = 20;
const MAX_TEXT_LENGTH = 240;
/** Rows that are no lines, such as `[no own code]`, may be among the costliest. */
const SPARE_ROWS = 10;

async function linesOfFunction(
  question: Question<AnnotateFlags>,
  selection: SelectionQuery,
  name: string,
): Promise<Costs> {
  const files = await question.openFiles({ ...selection, by: 'line' });
  if (files) {
    const { figures, rows } = await files.lines(name);
    return { ...figures, rows: rows.map((row) => ({ ...row, function: name })) };
  }
  const { lines, file, ...basis } = await question.askAboutWork<LinesAnswer>('function/lines', { ...selection, name });
  return { ...basis, rows: lines.map((row) => ({ ...row, function: name, file })) };
}

/** Each sample is charged to its deepest line of the service's own code. */
async function ownLines(question: Question<AnnotateFlags>, selection: SelectionQuery, limit: number): Promise<Costs> {
  const parameters = { ...selection, own: true, by: 'line', sort: 'self', limit: limit + SPARE_ROWS } as const;
  const files = await question.openFiles(parameters);
  const { functions, functionCount, ...basis } = await (files
    ? (await import('../../services/query/views/functions-view.ts')).functionsOf(files, parameters)
    : question.askAboutWork<FunctionsAnswer>('functions', parameters));
  const rows = functions.filter(({ kind, self }) => kind !== 'marker' && self > 0).slice(0, limit);
  return { ...basis, rows: rows.map((row) => ({ ...row, function: row.function ?? row.name })) };
}

function annotated(source: SourceFile, rows: CostlyLine[], { function: name, context }: AnnotateFlags): AnnotatedFile {
  const { path, lines: texts = [] } = source;
  const byLine = groupBy(rows, ({ line = 0 }) => line);
  const costly = [...byLine.keys()].sort((a, b) => a - b);
  const present = costly.filter((line) => line > 0 && line <= texts.length);
  const shown = new Set(costly);
  for (const [index, line] of present.entries()) {
    const from = name && line - present[index - 1] <= JOINED_LINES ? present[index - 1] : line - context;
    for (let near = Math.max(1, from); near <= Math.min(texts.length, line + context); near++) shown.add(near);
  }
  const last = costly[costly.length - 1];
  const tooShort = `It has ${texts.length} lines, but line ${last} was sampled: it is another revision${path.endsWith('.kt') ? ', or that code is inlined from another file' : ''}.`;
  return {
    path,
    version: rows[0].version,
    problem: source.problem ?? (last > texts.length ? tooShort : undefined),
    functions: [...new Set(rows.map((row) => row.function))],
    self: sum(rows.map(({ self }) => self)),
    lines: [...shown]
      .sort((a, b) => a - b)
      .map((line) => {
        const sumOf = (weight: 'self' | 'total'): number => sum((byLine.get(line) ?? []).map((row) => row[weight]));
        return { line, self: sumOf('self'), total: name ? sumOf('total') : undefined, text: texts[line - 1] };
      }),
  };
}

function printFile(
  { path, version, problem, functions, lines }: AnnotatedFile,
  costs: Costs,
  hasTotals: boolean,
): void {
  const row = (cells: string[], line: string, text: string): void => {
    const figures = cells.map((cell, column) => cell.padStart(column % 2 ? 7 : 12)).join('');
    console.log(`${figures}${line.padStart(7)}  ${text}`.trimEnd());
  };
  const cellsOf = (weight: number): string[] =>
    weight > 0 ? [formatWeight(weight, costs.unit), formatShare(weight, costs.total)] : ['', ''];
  console.log(`\n${printable(`${path}${version ? `, in version ${version}` : ''}: ${functions.join(', ')}`)}`);
  if (problem) console.log(printable(problem));
  const heading = hasTotals ? ['SELF', '', 'TOTAL', ''] : ['COST', ''];
  row(heading, 'LINE', '');
  for (const [index, { line, self, total = 0, text = '' }] of lines.entries()) {
    const before = lines[index - 1];
    if (before?.text !== undefined && line > before.line + 1) row(Array(heading.length).fill(''), '…', '');
    const shown = printable(text.replaceAll('\t', '    ').slice(0, MAX_TEXT_LENGTH));
    const cells = [self, ...(hasTotals ? [total] : [])].flatMap(cellsOf);
    row(cells, String(line || '?'), line > 0 ? shown : '[the profile has no line for this]');
  }
}

export async function annotate(question: Question<AnnotateFlags>): Promise<View> {
  const { source, function: name, limit, context, ...selection } = question.parameters;
  const sources = new SourceFiles(source);
  const { rows, ...basis } = await (name
    ? linesOfFunction(question, selection, name)
    : ownLines(question, selection, limit));
  const files = [...groupBy(rows, (row) => sources.find(row.function, row.file))].flatMap(([file, ofFile]) =>
    Array.from(groupBy(ofFile, ({ version }) => version).values(), (ofVersion) =>
      annotated(file, ofVersion, question.parameters),
    ),
  );
  return {
    answer: { ...basis, files },
    link: name
      ? question.linkTo('/function', basis, { name })
      : question.linkTo('/explore', basis, { own: true, by: 'line' }),
    print() {
      console.log(headlineOf(basis, selection, name ? true : undefined));
      for (const file of files) printFile(file, { ...basis, rows }, !!name);
      if (name || basis.total === 0) return;
      const share = formatShare(sum(files.map(({ self }) => self)), basis.total);
      console.log(
        files.length > 0
          ? `\nThese lines hold ${share}, with the libraries that they call.`
          : 'None of it is in own code. Say which packages are yours with --own-packages.',
      );
    },
  };
}
