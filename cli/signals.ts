import { printableJson } from '../profile/printable.ts';
import { type SignalName, signalOf } from '../profile/signals.ts';
import { formatTime } from '../profile/time.ts';
import type { SignalsAnswer, SignalsQuery } from '../services/query/api/signals.ts';
import { type ApiTarget, getJson, splitTarget } from './api-client.ts';
import { printColumns } from './columns.ts';
import { formatWeight, printWarnings } from './text.ts';

export type SignalsFlags = Omit<SignalsQuery, 'query' | 'points'> & ApiTarget & { json?: true };

const GROUP_COLUMNS: SignalName[] = ['gc_pause', 'run_queue', 'throttled', 'heap_after_gc', 'resident_memory'];

/** A mean or a maximum: a level as it is, and a sum by the second. */
function formatAmount(name: SignalName, amount: number): string {
  const { kind, unit } = signalOf(name);
  if (kind === 'level') return formatWeight(amount, unit);
  return `${formatWeight(unit === 'count' ? amount : Math.round(amount), unit)}/s`;
}

function printGroups({ groups = [], groupCount = 0 }: SignalsAnswer, { groupBy = '', sort }: SignalsFlags): void {
  const names = [...new Set([...GROUP_COLUMNS, sort ?? GROUP_COLUMNS[0]])];
  console.log('\nThe mean of one JVM and, in brackets, its worst window:\n');
  printColumns(
    [groupBy, ...names].map((heading) => heading.toUpperCase()),
    groups.map((group) => [
      group.name,
      ...names.map((name) => {
        const figures = group.signals.find((signal) => signal.name === name);
        return figures ? `${formatAmount(name, figures.mean)} (${formatAmount(name, figures.max)})` : '';
      }),
    ]),
  );
  if (groupCount > groups.length) console.log(`And ${groupCount - groups.length} more. --limit lists them.`);
}

function printTable(answer: SignalsAnswer, flags: SignalsFlags): void {
  const range = `from ${formatTime(answer.fromMs)} to ${formatTime(answer.toMs)}`;
  if (answer.signals.length === 0) {
    console.log(`No signals match ${range}. Check the selector, or widen the range with --from.`);
    return;
  }
  console.log(`Signals ${range}\n`);
  printColumns(
    ['SIGNAL', 'ALL JVMS', 'ONE JVM', 'WORST WINDOW'],
    answer.signals.map(({ name, kind, unit, total, mean, max }) => [
      name,
      kind === 'sum' ? formatWeight(total, unit) : '',
      formatAmount(name, mean),
      formatAmount(name, max),
    ]),
  );
  if (answer.groups) printGroups(answer, flags);
  printWarnings(answer.missing.map(({ name, reason }) => `${name} is not known. ${reason}`));
}

export async function signals(query: string, flags: SignalsFlags): Promise<void> {
  const [target, { json, ...parameters }] = splitTarget(flags);
  const groupBy = flags.groupBy ?? (flags.sort && 'instance');
  const answer = await getJson<SignalsAnswer>(target, 'signals', { query, ...parameters, groupBy });
  if (json) console.log(printableJson(answer));
  else printTable(answer, { ...flags, groupBy });
  printWarnings(answer.warnings);
}
