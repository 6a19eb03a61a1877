import { UserError } from '../../../profile/errors.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import type { TimeRange } from '../../../profile/time.ts';
import { sumCounts } from '../../../store/counts.ts';
import { figuresOf } from '../../../store/selection/basis.ts';
import { outerMoments } from '../../../store/selection/outer-moments.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { type SelectedTable, select } from '../../../store/selection/selection.ts';
import type { GrowthAnswer, GrowthQuery } from '../api/growth-schema.ts';
import { byName } from './functions-view.ts';

type Row = GrowthAnswer['rows'][number];

function joined(tables: Record<'before' | 'after', SelectedTable>): Row[] {
  const rows = new Map<string, Row>();
  for (const side of ['after', 'before'] as const) {
    for (const { self, total: _, ...place } of tables[side].rows) {
      if (self === 0) continue;
      const key = JSON.stringify([place.kind, place.name, place.version]);
      const row = rows.get(key) ?? { ...place, before: 0, after: 0 };
      row[side] += self;
      rows.set(key, row);
    }
  }
  const riseOf = ({ before, after }: Row): number => after - before;
  return [...rows.values()].sort((a, b) => riseOf(b) - riseOf(a) || b.after - a.after || byName(a, b));
}

/** What changed from the first snapshots of a range to its last. */
export async function growth(reader: Reader, parameters: GrowthQuery): Promise<GrowthAnswer> {
  const whole = await select(reader, parameters);
  if (!isSnapshot(whole.type))
    throw new UserError(
      `The type ${whole.type} is no snapshot, so nothing in it grows. Use live, or compare two ranges.`,
    );
  const moments = await outerMoments(reader, whole);
  const nothing = figuresOf(whole, { counts: sumCounts(), total: 0 });
  if (!moments) return { ...nothing, rowCount: 0, rows: [] };
  const tableAt = async ({ fromMs, toMs }: TimeRange): Promise<SelectedTable> =>
    (await select(reader, { ...parameters, from: String(fromMs), to: String(toMs) })).functions();
  const before = await tableAt(moments.first);
  const after = await tableAt(moments.last);
  const rows = joined({ before, after });
  const warnings = [...nothing.warnings, ...before.figures.warnings, ...after.figures.warnings];
  if (moments.first.toMs > moments.last.fromMs)
    warnings.push('The range is too short to show a change: its first and last snapshots overlap.');
  const momentOf = ({ figures: { fromMs, toMs, total } }: SelectedTable) => ({ fromMs, toMs, total });
  return {
    ...after.figures,
    ...whole.range,
    warnings: [...new Set(warnings)],
    before: momentOf(before),
    after: momentOf(after),
    rowCount: rows.length,
    rows: rows.slice(0, parameters.limit),
  };
}
