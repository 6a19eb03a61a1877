import type { DiffAnswer, DiffSide } from '../../../services/query/api/diff-schema.ts';

/** A side's weight a second over its whole range. Warm-up is part of that range, so its weight counts too. */
export function averageRateOf({ total, warmUpWeight, fromMs, toMs }: DiffSide): number {
  return (1000 * (total + warmUpWeight)) / (toMs - fromMs);
}

/** The query's warnings as its timeline words them, so that they show once, and the base's only if they differ. */
export function distinctWarnings({ warnings, query, base }: DiffAnswer): string[] {
  const isShared = query.warnings.length > 0 && query.warnings.every((warning) => base.warnings.includes(warning));
  const sides = isShared ? ['Query', 'Base'] : ['Query'];
  const known = sides.flatMap((side) => query.warnings.map((warning) => `${side}: ${warning}`));
  return [
    ...query.warnings,
    ...(isShared ? ["The query's warnings hold for the base too."] : []),
    ...warnings.filter((warning) => !known.includes(warning)),
  ];
}
