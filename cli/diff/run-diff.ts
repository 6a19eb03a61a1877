import { type GateOutcome, gate } from '../../profile/compare/gate-verdict.ts';
import { printable, printableJson } from '../../profile/printable.ts';
import type { DiffAnswer, DiffQuery } from '../../services/query/api/diff-schema.ts';
import { type ApiTarget, getJson, splitTarget } from '../api-client.ts';
import { selectionLink } from '../output/links.ts';
import { markdownCode, markdownTable, markdownText } from '../output/markdown.ts';
import { printWarnings } from '../output/text.ts';
import { sourcesOf } from '../views/profile-sources.ts';
import { describeOutcome, type Report, type ReportTable, reportOf } from './diff-report.ts';

export type DiffFlags = Omit<DiffQuery, 'query'> &
  ApiTarget & { failAbove?: number; json?: true; markdown?: true; file?: string[]; baseFile?: string[] };

const EXIT_CODES: Record<GateOutcome, number> = { pass: 0, fail: 1, unknown: 3 };

function printTable({ title, columns, rows }: ReportTable): void {
  const lines = [{ name: title.toUpperCase(), cells: columns.map((column) => column.toUpperCase()) }, ...rows];
  const widths = columns.map((_, column) => lines.reduce((most, { cells }) => Math.max(most, cells[column].length), 0));
  console.log();
  for (const { name, cells } of lines) {
    const padded = cells.map((cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column])));
    console.log(`${padded.join('  ')}  ${printable(name)}`);
  }
}

/** For a pull request, whose readers want only what changed. */
function markdownOf({ sentences, tables }: Report, warnings: string[], verdict?: string): string {
  const found = tables.flatMap(({ title, columns, rows }) => {
    const lines = rows.filter((row) => row.isFinding).map(({ name, cells }) => [markdownCode(name), ...cells]);
    return lines.length > 0 ? markdownTable([[title, ...columns], ...lines]) : [];
  });
  const notes = [...sentences, ...warnings].map((text) => `- ${markdownText(text)}`).join('\n');
  return ['### Fleetflame', verdict && `**${markdownText(verdict)}**`, ...found, notes].filter(Boolean).join('\n\n');
}

function linkOf(target: ApiTarget, parameters: DiffQuery, answer: DiffAnswer): string {
  const { base = parameters.query, by, requests, baseRequests, warmUp, per } = parameters;
  const ofBase = { base, baseFrom: answer.base.fromMs, baseTo: answer.base.toMs };
  const more = { ...ofBase, by, requests, baseRequests, warmUp, per };
  return selectionLink(target, '/compare', parameters, answer.query, more);
}

/** Prints a comparison, and returns the exit code. */
export async function diffCommand(argument: string | undefined, given: DiffFlags): Promise<number> {
  const [target, { json, markdown, failAbove, file, baseFile = [], ...rest }] = splitTarget(given);
  const { query, files } = sourcesOf(argument, file, baseFile.length > 0);
  const parameters = { query, ...rest };
  const isOfFiles = files.length + baseFile.length > 0;
  const answer = isOfFiles
    ? await (await import('./diff-files.ts')).diffFiles(baseFile, files, parameters)
    : await getJson<DiffAnswer>(target, 'diff', parameters);
  const outcome = gate(answer.regression, (failAbove ?? Number.POSITIVE_INFINITY) / 100);
  const verdict = failAbove === undefined ? undefined : describeOutcome(outcome, answer, failAbove);
  const report = reportOf(answer, parameters);
  const link = isOfFiles ? undefined : linkOf(target, parameters, answer);
  if (json) console.log(printableJson({ ...answer, ...(verdict && { gate: outcome, verdict }), link }));
  else if (markdown) console.log(markdownOf(report, answer.warnings, verdict));
  else {
    console.log(report.sentences.map(printable).join('\n'));
    for (const table of report.tables) printTable(table);
  }
  if (!markdown) printWarnings(answer.warnings);
  if (verdict && !json && !markdown) console.log(`\n${verdict}`);
  if (link && !json) console.error(link);
  return EXIT_CODES[outcome];
}
