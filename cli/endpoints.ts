import { printable, printableJson } from '../profile/printable.ts';
import { readQuery } from '../profile/selector-syntax.ts';
import { formatTime } from '../profile/time.ts';
import type { EndpointsAnswer, EndpointsQuery } from '../services/query/api/endpoints.ts';
import { type ApiTarget, getJson, splitTarget } from './api-client.ts';
import { formatWeight, printWarnings } from './text.ts';

export type EndpointsFlags = Omit<EndpointsQuery, 'query'> & ApiTarget & { json?: true };

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

function printTable(answer: EndpointsAnswer, type: string): void {
  const range = `from ${formatTime(answer.fromMs)} to ${formatTime(answer.toMs)}`;
  if (answer.endpoints.length === 0) {
    console.log(`No requests match ${range}. Check the selector, or widen the range with --from.`);
    console.log("To count requests, start a service that has OpenTelemetry's Java agent with fleetflame run.");
    return;
  }
  const count = (value: number): string => value.toLocaleString('en');
  const each = (value?: number, unit = 'nanoseconds'): string =>
    value === undefined ? '-' : formatWeight(Math.round(value), unit);
  const heading = ['REQUESTS', 'A SECOND', 'ERRORS', 'P50', 'P99', 'CPU EACH', 'ALLOC EACH', 'WAIT EACH'];
  const lines = [
    [...heading, `ALL ${type.toUpperCase()}`],
    ...answer.endpoints.map((row) => [
      count(row.requests),
      threeDigits.format(row.requestsPerSecond),
      count(row.errors),
      each(row.p50Nanos),
      each(row.p99Nanos),
      each(row.cpuNanos),
      each(row.allocBytes, 'bytes'),
      each(row.waitNanos),
      each(row.total, answer.unit),
    ]),
  ];
  const names = ['ENDPOINT', ...answer.endpoints.map(({ name }) => printable(name))];
  const widths = lines[0].map((_, column) => lines.reduce((most, cells) => Math.max(most, cells[column].length), 0));
  console.log(`${count(answer.requests)} requests, of which ${count(answer.errors)} failed, ${range}\n`);
  for (const [index, cells] of lines.entries())
    console.log(`${cells.map((cell, column) => cell.padStart(widths[column])).join('  ')}  ${names[index]}`);
  const leftOut = answer.endpointCount - answer.endpoints.length;
  if (leftOut > 0) console.log(`\n${count(leftOut)} more. Raise --limit to list them.`);
}

export async function endpoints(query: string, flags: EndpointsFlags): Promise<void> {
  const [target, { json, ...parameters }] = splitTarget(flags);
  const answer = await getJson<EndpointsAnswer>(target, 'endpoints', { query, ...parameters });
  if (json) console.log(printableJson(answer));
  else printTable(answer, readQuery(query).type);
  printWarnings(answer.warnings);
}
