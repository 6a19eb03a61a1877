import { quote } from '../../../profile/errors.ts';
import { SIGNALS, type Signal, type SignalTotals, signalOf } from '../../../profile/signals.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import { readSignals, type SignalGroup } from '../../../store/selection/read-signals.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { SignalsAnswer, SignalsQuery } from '../api/signals-schema.ts';

type Figures = NonNullable<SignalsAnswer['groups']>[number]['signals'][number];

function figuresOf({ name, kind }: Signal, totals?: SignalTotals): Figures | undefined {
  const figure = totals?.get(name);
  if (!figure) return undefined;
  const jvmSeconds = figure.coveredMs / SECOND_MS;
  const mean = kind === 'level' ? figure.value : Number((figure.value / jvmSeconds).toPrecision(6));
  // A window of under a second counts as a whole one in the maximum, which can leave that below the mean.
  return { name, total: figure.value, mean, max: Math.max(mean, figure.max), jvmSeconds };
}

function rankedGroups(groups: SignalGroup[], groupBy: string, { sort = 'gc_pause', limit }: SignalsQuery) {
  const ranked = groups
    .map(({ labels, whole }) => ({ name: labels[groupBy], whole, rank: figuresOf(signalOf(sort), whole)?.mean ?? -1 }))
    .sort((a, b) => b.rank - a.rank || (a.name < b.name ? -1 : 1));
  return ranked.slice(0, limit).map(({ name, whole }) => ({
    name,
    signals: SIGNALS.flatMap((signal) => figuresOf(signal, whole) ?? []),
  }));
}

export async function signals(reader: Reader, parameters: SignalsQuery): Promise<SignalsAnswer> {
  const { points, groupBy } = parameters;
  const options = { points, groupBy, wholeOnly: true };
  const { range, stepMs, edgesMs, all, groups, warnings } = await readSignals(reader, parameters, options);
  const known = SIGNALS.flatMap((signal) => {
    const whole = figuresOf(signal, all.whole);
    if (!whole) return [];
    const steps = all.steps.map((totals) => figuresOf(signal, totals));
    const column = (field: 'total' | 'mean' | 'max'): (number | null)[] => steps.map((step) => step?.[field] ?? null);
    const { unit, kind } = signal;
    return { ...whole, unit, kind, values: column('total'), means: column('mean'), maxima: column('max') };
  });
  const missing = SIGNALS.filter(({ name }) => known.length > 0 && !all.whole.get(name));
  if (groupBy && groups.length === 1 && groups[0].labels[groupBy] === '')
    warnings.push(`None of these JVMs has the label ${quote(groupBy)}. Try instance, host or version.`);
  return {
    ...range,
    stepMs,
    edgesMs,
    signals: known,
    missing: missing.map(({ name, whenAbsent }) => ({ name, reason: whenAbsent })),
    groups: groupBy ? rankedGroups(groups, groupBy, parameters) : undefined,
    groupCount: groupBy ? groups.length : undefined,
    warnings,
  };
}
