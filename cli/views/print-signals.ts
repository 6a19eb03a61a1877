import { type SignalName, signalOf } from '../../profile/signals.ts';
import type { SignalsAnswer, SignalsQuery } from '../../services/query/api/signals-schema.ts';
import { printColumns, printLeftOut } from '../output/columns.ts';
import { formatRange, formatWeight, printWarnings } from '../output/text.ts';
import { refuseLoneName } from './profile-sources.ts';
import type { Question, View } from './question.ts';

type SignalsFlags = Omit<SignalsQuery, 'groupBy' | 'points'> & { by?: string };

const GROUP_COLUMNS: SignalName[] = ['gc_pause', 'run_queue', 'throttled', 'heap_after_gc', 'resident_memory'];

/** A mean or a maximum: a level as it is, and a sum by the second. */
function formatAmount(name: SignalName, amount: number): string {
  const { kind, unit } = signalOf(name);
  if (kind === 'level') return formatWeight(amount, unit);
  return `${formatWeight(unit === 'count' ? amount : Math.round(amount), unit)}/s`;
}

function printGroups({ groups = [], groupCount = 0 }: SignalsAnswer, { by = '', sort }: SignalsFlags): void {
  const names = [...new Set([...GROUP_COLUMNS, sort ?? GROUP_COLUMNS[0]])];
  console.log('\nThe mean of one JVM and, in brackets, its worst window:\n');
  printColumns(
    [by, ...names].map((heading) => heading.toUpperCase()),
    groups.map((group) => [
      group.name,
      ...names.map((name) => {
        const figures = group.signals.find((signal) => signal.name === name);
        return figures ? `${formatAmount(name, figures.mean)} (${formatAmount(name, figures.max)})` : '';
      }),
    ]),
  );
  printLeftOut(groupCount - groups.length);
}

function printTable(answer: SignalsAnswer, flags: SignalsFlags): void {
  const range = formatRange(answer);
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

export async function signals(question: Question<SignalsFlags>): Promise<View> {
  const { by, ...parameters } = question.parameters;
  refuseLoneName(parameters.query);
  const groupBy = by ?? (parameters.sort && 'instance');
  const answer = await question.ask<SignalsAnswer>('signals', { ...parameters, groupBy });
  return {
    answer,
    link: question.linkTo('/explore', answer, { signals: 'all', split: groupBy }),
    print: () => printTable(answer, { ...parameters, by: groupBy }),
  };
}
