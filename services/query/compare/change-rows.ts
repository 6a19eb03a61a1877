import type { Comparison } from '../../../profile/compare/compare.ts';
import type { Change } from '../../../profile/compare/comparison.ts';
import type { TotalChange } from '../../../profile/compare/load.ts';
import type { Grouper } from '../../../profile/grouping.ts';
import type { DiffAnswer, DiffQuery, DiffRow } from '../api/diff-schema.ts';

export function describeTotal({
  verdict,
  ratio,
  low,
  high,
}: Omit<TotalChange, 'variance'>): NonNullable<DiffAnswer['total']> {
  return { verdict, change: ratio - 1, low: low && low - 1, high: high && high - 1 };
}

/** A comparison's changes as the API lists them. */
export function describeChanges(
  { functions, culprits }: Pick<Comparison, 'functions' | 'culprits'>,
  { base, query }: Pick<DiffAnswer, 'base' | 'query'>,
  grouper: Grouper,
  { search, limit }: Pick<DiffQuery, 'search' | 'limit'>,
): Pick<DiffAnswer, 'culprits' | 'functionCount' | 'functions'> {
  const rowOf = ({ key, through, ...row }: Change): DiffRow => ({
    ...row,
    ...grouper.describe(key),
    through: through?.map((inner) => grouper.describe(inner).name),
    baseRate: row.baseShare * base.rate,
    rate: row.share * query.rate,
    changeRate: base.rate > 0 ? row.change * base.rate : row.share * query.rate,
  });
  const needle = search?.toLowerCase();
  const kept = needle
    ? functions.filter(({ key }) => grouper.describe(key).name.toLowerCase().includes(needle))
    : functions;
  return { culprits: culprits.map(rowOf), functionCount: kept.length, functions: kept.slice(0, limit).map(rowOf) };
}
