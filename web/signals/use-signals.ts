import type { UseQueryResult } from '@tanstack/react-query';
import { SIGNALS_TYPE, type SignalName, signalOf } from '../../profile/signals.ts';
import type { SignalsAnswer } from '../../services/query/api/signals-schema.ts';
import { type ParametersOf, useApi } from '../lib/api.ts';
import { formatNumber, formatShare, formatWeight } from '../lib/format.ts';
import { withType } from '../lib/query-text.ts';
import type { Selection } from '../lib/use-selection.ts';

/** As many as the timeline has, so that their steps agree. */
const POINTS = 240;

export type SignalSeries = SignalsAnswer['signals'][number];

/** Signals belong to JVMs, so neither the type nor the narrowing counts. */
export function useSignals(
  { query, from, to }: Selection,
  parameters: ParametersOf<'signals'> = {},
): UseQueryResult<SignalsAnswer> {
  return useApi('signals', { query: withType(query, SIGNALS_TYPE), from, to, points: POINTS, ...parameters });
}

export function findSignal({ signals }: SignalsAnswer, name: SignalName | undefined): SignalSeries | undefined {
  return signals.find((signal) => signal.name === name);
}

/** A mean or a maximum. The run queue is added up over threads, so it reads as the threads that wait. */
export function formatSignal(name: SignalName, amount: number): string {
  const { kind, unit } = signalOf(name);
  if (kind === 'level') return formatWeight(amount, unit);
  if (unit === 'count') return `${formatNumber(amount)}/s`;
  return name === 'run_queue' ? `${formatNumber(amount / 1e9)} threads` : formatShare(amount, 1e9);
}
