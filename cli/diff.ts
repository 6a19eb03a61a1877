import { type GateOutcome, gate } from '../profile/compare/gate.ts';
import {
  eachOf,
  formatChange,
  formatInterval,
  formatPercent,
  formatRate,
  formatRateChange,
  TOTAL_ADVICE,
} from '../profile/compare/wording.ts';
import { printable, printableJson } from '../profile/printable.ts';
import { formatTime } from '../profile/time.ts';
import type { DiffAnswer, DiffQuery, DiffRow, DiffSide } from '../services/query/api/diff.ts';
import { type ApiTarget, getJson, splitTarget } from './api-client.ts';
import { formatWeight, printWarnings } from './text.ts';

export type DiffFlags = Omit<DiffQuery, 'query'> & ApiTarget & { failAbove?: number; json?: true };

const EXIT_CODES: Record<GateOutcome, number> = { pass: 0, fail: 1, unknown: 3 };

function describeSide(side: DiffSide, answer: DiffAnswer): string {
  const range = `from ${formatTime(side.fromMs)} to ${formatTime(side.toMs)}`;
  if (side.total === 0) return `no samples ${range}`;
  const rate = `${formatRate(side.rate, answer)} for each ${eachOf(answer)}`;
  return `${formatWeight(side.total, answer.unit)} in ${side.jvms} JVM${side.jvms === 1 ? '' : 's'}, ${rate}, ${range}`;
}

function printRows(title: string, rows: DiffRow[], answer: DiffAnswer): void {
  if (rows.length === 0) return;
  const header = ['VERDICT', 'BASE', 'QUERY', 'CHANGE', '95% INTERVAL', `each ${eachOf(answer)}`.toUpperCase()];
  const lines = rows.map((row) => [
    row.caveat ? `${row.verdict} (${row.caveat})` : row.verdict,
    ...[formatPercent(row.baseShare), formatPercent(row.share), formatChange(row.change), formatInterval(row)],
    formatRateChange(row.changeRate, answer),
  ]);
  const names = rows.map(({ name, endpoint }) => (endpoint ? `${name}, in ${endpoint}` : name));
  printTable(header, lines, [title, ...names]);
}

/** `names` are the last column, with its title. */
function printTable(header: string[], lines: string[][], [title, ...names]: string[]): void {
  const widths = header.map((text, column) =>
    lines.reduce((most, cells) => Math.max(most, cells[column].length), text.length),
  );
  const padded = (cells: string[]): string =>
    cells.map((cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]))).join('  ');
  console.log(`\n${padded(header)}  ${title}`);
  for (const [index, cells] of lines.entries()) console.log(`${padded(cells)}  ${printable(names[index])}`);
}

function printEndpoints({ endpoints = [], unit }: DiffAnswer, limit: number): void {
  if (endpoints.length === 0) return;
  const each = (weight?: number): string => (weight === undefined ? '-' : formatWeight(weight, unit));
  const rows = endpoints.slice(0, limit);
  printTable(
    ['VERDICT', 'BASE', 'QUERY', 'CHANGE', '95% INTERVAL', 'REQUESTS'],
    rows.map((row) => [
      row.verdict,
      each(row.basePerRequest),
      each(row.perRequest),
      row.growth === undefined ? '-' : formatChange(row.growth),
      formatInterval(row),
      `${row.baseRequests.toLocaleString('en')} to ${row.requests.toLocaleString('en')}`,
    ]),
    ['ENDPOINT, FOR EACH REQUEST', ...rows.map(({ name }) => name)],
  );
}

function printAnswer(answer: DiffAnswer, { by = 'function', limit }: Pick<DiffQuery, 'by' | 'limit'>): void {
  const { base, query, total } = answer;
  console.log(`Base:  ${describeSide(base, answer)}\nQuery: ${describeSide(query, answer)}`);
  if (total) {
    const interval = total.low === undefined ? '' : ` (${formatInterval(total)})`;
    const each = query.perRequest !== undefined ? 'request' : eachOf(answer);
    const judgement = query.perRequest !== undefined ? `: ${total.verdict}.` : `. ${TOTAL_ADVICE}`;
    console.log(`Total: ${formatChange(total.change)}${interval} for each ${each}${judgement}`);
  }
  console.log(printable(answer.reason));
  printEndpoints(answer, limit);
  printRows('WHERE IT STARTS, WITH CALLEES', answer.culprits, answer);
  printRows(`${by.toUpperCase()}, BY SELF`, answer.functions, answer);
}

function describeOutcome(outcome: GateOutcome, { regression, total }: DiffAnswer, limitPercent: number): string {
  const limit = `${limitPercent}% of the base's total`;
  if (!regression) return `Cannot tell whether anything grew by more than ${limit}.`;
  if (outcome === 'fail')
    return `Failed: cost grew by ${formatPercent(regression.confirmed)}, which is more than ${limit}.`;
  const noise = `Noise could hide up to ${formatPercent(Math.max(regression.possible, regression.unconfirmed))} in one function.`;
  const isTotalUp = total?.verdict === 'unknown' && (total.low ?? 0) > limitPercent / 100;
  const traffic = isTotalUp
    ? ` The total's ${formatChange(total.change)} was taken for traffic: give --requests and --base-requests to judge it.`
    : '';
  return outcome === 'pass'
    ? `Passed: nothing was found to have grown by more than ${limit}. ${noise}${traffic}`
    : `Cannot tell whether anything grew by more than ${limit}. ${noise} Add JVMs, or widen the range.`;
}

/** Prints a comparison, and returns the exit code. */
export async function diffCommand(query: string, { json, failAbove, ...flags }: DiffFlags): Promise<number> {
  const [target, parameters] = splitTarget(flags);
  const answer = await getJson<DiffAnswer>(target, 'diff', { query, ...parameters });
  const outcome = gate(answer.regression, (failAbove ?? Number.POSITIVE_INFINITY) / 100);
  if (json) console.log(printableJson(failAbove === undefined ? answer : { ...answer, gate: outcome }));
  else printAnswer(answer, flags);
  printWarnings(answer.warnings);
  if (failAbove !== undefined && !json) console.log(`\n${describeOutcome(outcome, answer, failAbove)}`);
  return EXIT_CODES[outcome];
}
