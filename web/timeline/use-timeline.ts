import type { UseQueryResult } from '@tanstack/react-query';
import type { TimelineAnswer } from '../../services/query/api/timeline-schema.ts';
import { type ParametersOf, useApi } from '../lib/api.ts';
import { type Rate, rateOf } from '../lib/format.ts';
import { typeOf } from '../lib/query-text.ts';
import type { Selection } from '../lib/use-selection.ts';
import { MAX_SERIES } from './timeline-series.ts';

const POINTS = 240;

export type TimelineParameters = Selection & ParametersOf<'timeline'>;

export function useTimeline(parameters: TimelineParameters): UseQueryResult<TimelineAnswer> {
  return useApi('timeline', { points: POINTS, limit: MAX_SERIES, ...parameters });
}

/** The part of the selection's weight that the narrowing leaves. An answer counts the samples of it all. */
export function shareOfSelection({ total, selectionTotal }: { total: number; selectionTotal?: number }): number {
  return selectionTotal ? Math.min(1, total / selectionTotal) : 1;
}

/** How the query's type reads over time, known before any of its answers. */
export function useRate(query: string): Rate {
  const type = typeOf(query);
  const unit = useApi('types', {}).data?.types.find(({ name }) => name === type)?.unit;
  return rateOf(type, unit ?? 'nanoseconds');
}
