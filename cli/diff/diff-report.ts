import { isFinding } from '../../profile/compare/comparison.ts';
import { type GateOutcome, LEAST_RUNS, runsNeeded } from '../../profile/compare/gate-verdict.ts';
import {
  describeJit,
  describeThrough,
  eachOf,
  formatChange,
  formatInterval,
  formatPercent,
  formatRate,
  formatRateChange,
  TOTAL_ADVICE,
} from '../../profile/compare/wording.ts';
import { formatTime } from '../../profile/time.ts';
import type { DiffAnswer, DiffQuery, DiffRow, DiffSide } from '../../services/query/api/diff-schema.ts';
import { formatWeight } from '../output/text.ts';

/** A row has an untrusted name, and a cell for each column. */
export interface ReportTable {
  title: string;
  columns: string[];
  rows: { name: string; cells: string[]; isFinding: boolean }[];
}

/** What a comparison tells people, in a terminal or in Markdown. */
export interface Report {
  sentences: string[];
  tables: ReportTable[];
}

const CHANGE_COLUMNS = ['Verdict', 'Base', 'Query', 'Change', '95% interval'];

function describeSide(side: DiffSide, answer: DiffAnswer): string {
  const range = side.fromMs > 0 ? `from ${formatTime(side.fromMs)} to ${formatTime(side.toMs)}` : 'at an unknown time';
  if (side.total === 0) return `no samples ${range}`;
  const rate = `${formatRate(side.rate, answer)} for each ${eachOf(answer)}`;
  return `${formatWeight(side.total, answer.unit)} in ${side.jvms} JVM${side.jvms === 1 ? '' : 's'}, ${rate}, ${range}`;
}

function describeTotal(answer: DiffAnswer): string[] {
  const { total, query, per } = answer;
  if (!total) return [];
  const interval = total.low === undefined ? '' : ` (${formatInterval(total)})`;
  const isByRequest = query.perRequest !== undefined;
  const judgement = isByRequest || per === 'run' ? `: ${total.verdict}.` : `. ${TOTAL_ADVICE}`;
  return [
    `Total: ${formatChange(total.change)}${interval} for each ${isByRequest ? 'request' : eachOf(answer)}${judgement}`,
    ...[describeJit(answer) ?? []].flat(),
  ];
}

function changeTable(title: string, rows: DiffRow[], answer: DiffAnswer): ReportTable {
  return {
    title,
    columns: [...CHANGE_COLUMNS, `Each ${eachOf(answer)}`],
    rows: rows.map((row) => ({
      name: [row.name, row.endpoint && `in ${row.endpoint}`, describeThrough(row)].filter(Boolean).join(', '),
      isFinding: isFinding(row),
      cells: [
        row.caveat ? `${row.verdict} (${row.caveat})` : row.verdict,
        ...[formatPercent(row.baseShare), formatPercent(row.share), formatChange(row.change), formatInterval(row)],
        formatRateChange(row.changeRate, answer),
      ],
    })),
  };
}

function endpointTable({ endpoints = [], unit }: DiffAnswer, limit: number): ReportTable {
  const each = (weight?: number): string => (weight === undefined ? '-' : formatWeight(weight, unit));
  return {
    title: 'Endpoint, for each request',
    columns: [...CHANGE_COLUMNS, 'Requests'],
    rows: endpoints.slice(0, limit).map((row) => ({
      name: row.name,
      isFinding: isFinding(row),
      cells: [
        row.verdict,
        each(row.basePerRequest),
        each(row.perRequest),
        row.growth === undefined ? '-' : formatChange(row.growth),
        formatInterval(row),
        `${row.baseRequests.toLocaleString('en')} to ${row.requests.toLocaleString('en')}`,
      ],
    })),
  };
}

function measureTable({ runs }: DiffAnswer): ReportTable {
  return {
    title: 'For each run',
    columns: CHANGE_COLUMNS,
    rows: (runs?.measures ?? []).map((row) => ({
      name: row.name,
      isFinding: true,
      cells: [
        row.verdict,
        formatWeight(row.base, row.unit),
        formatWeight(row.query, row.unit),
        formatChange(row.change),
        formatInterval(row),
      ],
    })),
  };
}

export function reportOf(answer: DiffAnswer, { by = 'function', limit }: Pick<DiffQuery, 'by' | 'limit'>): Report {
  const sides = [`Base:  ${describeSide(answer.base, answer)}`, `Query: ${describeSide(answer.query, answer)}`];
  const tables = [
    measureTable(answer),
    endpointTable(answer, limit),
    changeTable('Where it starts, with callees', answer.culprits, answer),
    changeTable(`${by[0].toUpperCase()}${by.slice(1)}, by self`, answer.functions, answer),
  ];
  return {
    sentences: [...sides, ...describeTotal(answer), answer.reason],
    tables: tables.filter(({ rows }) => rows.length > 0),
  };
}

function adviceOnDoubt({ runs }: DiffAnswer, limitPercent: number): string {
  if (!runs) return 'Add JVMs, or widen the range.';
  const fewer = Math.min(runs.base, runs.query);
  if (fewer < LEAST_RUNS) return `It needs at least ${LEAST_RUNS} runs a side.`;
  return runs.margin === undefined
    ? ''
    : `It needs about ${runsNeeded(fewer, runs.margin, limitPercent / 100)} runs a side.`;
}

export function describeOutcome(outcome: GateOutcome, answer: DiffAnswer, limitPercent: number): string {
  const { regression, total, runs } = answer;
  const limit = `${limitPercent}% of the base's total`;
  const doubt = `Cannot tell whether anything grew by more than ${limit}.`;
  if (!regression) return runs ? `${doubt} ${adviceOnDoubt(answer, limitPercent)}`.trim() : doubt;
  if (outcome === 'fail')
    return `Failed: cost grew by ${formatPercent(regression.confirmed)}, which is more than ${limit}.`;
  if (regression.blindSpot) return `${doubt} ${regression.blindSpot}`;
  const hidden = formatPercent(Math.max(regression.possible, regression.unconfirmed));
  const noise = `Noise could hide up to ${hidden}${runs ? '' : ' in one function'}.`;
  const isTotalUp = total?.verdict === 'unknown' && (total.low ?? 0) > limitPercent / 100;
  const traffic = isTotalUp
    ? ` The total's ${formatChange(total.change)} was taken for traffic: give --requests and --base-requests to judge it.`
    : '';
  return outcome === 'pass'
    ? `Passed: nothing was found to have grown by more than ${limit}. ${noise}${traffic}`
    : `${doubt} ${noise} ${adviceOnDoubt(answer, limitPercent)}`;
}
