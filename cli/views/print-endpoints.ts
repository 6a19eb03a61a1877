// What was counted and timed: requests by endpoint, and calls of probed methods.
import { readQuery } from '../../profile/selector-syntax.ts';
import type { CallsAnswer, CallsQuery } from '../../services/query/api/calls-schema.ts';
import type { EndpointsAnswer, EndpointsQuery } from '../../services/query/api/endpoints-schema.ts';
import { printColumns, printLeftOut } from '../output/columns.ts';
import { formatCount, formatRange, formatRounded, formatWeight } from '../output/text.ts';
import { refuseLoneName } from './profile-sources.ts';
import type { Question, View } from './question.ts';

function each(value?: number, unit = 'nanoseconds'): string {
  return value === undefined ? '' : formatWeight(Math.round(value), unit);
}

function printEndpoints(answer: EndpointsAnswer, type: string): void {
  const range = formatRange(answer);
  if (answer.endpoints.length === 0) {
    console.log(`No requests match ${range}. Check the selector, or widen the range with --from.`);
    console.log("To count requests, start a service that has OpenTelemetry's Java agent with fleetflame run.");
    return;
  }
  console.log(`${formatCount(answer.requests)} requests, of which ${formatCount(answer.errors)} failed, ${range}\n`);
  const heading = ['REQUESTS', 'A SECOND', 'ERRORS', 'P50', 'P99', 'CPU EACH', 'ALLOC EACH', 'WAIT EACH'];
  printColumns(
    [...heading, `ALL ${type.toUpperCase()}`, 'ENDPOINT'],
    answer.endpoints.map((row) => [
      formatCount(row.requests),
      formatRounded(row.requestsPerSecond),
      formatCount(row.errors),
      each(row.p50Nanos),
      each(row.p99Nanos),
      each(row.cpuNanos),
      each(row.allocBytes, 'bytes'),
      each(row.waitNanos),
      each(row.total, answer.unit),
      row.name,
    ]),
    heading.length + 1,
  );
  printLeftOut(answer.endpointCount - answer.endpoints.length);
}

export async function endpoints(question: Question<EndpointsQuery>): Promise<View> {
  const answer = await question.ask<EndpointsAnswer>('endpoints');
  return {
    answer,
    link: question.linkTo('/endpoints', answer, { sort: question.parameters.sort }),
    print: () => printEndpoints(answer, readQuery(question.parameters.query).type),
  };
}

function printCalls(answer: CallsAnswer): void {
  if (answer.methods.length === 0) {
    console.log(`No calls were counted ${formatRange(answer)}. Put a probe in with "fleetflame rules add --probe".`);
    return;
  }
  console.log(`${formatCount(answer.total)} calls of probed methods ${formatRange(answer)}\n`);
  const heading = ['CALLS', 'A SECOND', 'MEAN', 'P50', 'P99', 'TOTAL'];
  printColumns(
    [...heading, 'METHOD'],
    answer.methods.map((row) => [
      formatCount(row.calls),
      [row.callsPerSecond, row.mostCallsPerSecond ?? []].flat().map(formatRounded).join(' to '),
      ...[row.meanNanos, row.p50Nanos, row.p99Nanos, row.totalNanos].map((nanos) => each(nanos)),
      row.name,
    ]),
    heading.length,
  );
  printLeftOut(answer.methodCount - answer.methods.length);
}

export async function calls(question: Question<CallsQuery>): Promise<View> {
  refuseLoneName(question.parameters.query);
  const answer = await question.ask<CallsAnswer>('calls');
  const { sort } = question.parameters;
  return { answer, link: question.linkTo('/calls', answer, { sort }), print: () => printCalls(answer) };
}
