import { type Static, Type } from 'typebox';
import { Basis, Grouping, Kind, placeFields, selectionParameters } from './common.ts';

export const GrowthQuery = Type.Object({
  ...selectionParameters,
  by: Type.Optional(Grouping),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 100 }),
});
export type GrowthQuery = Static<typeof GrowthQuery>;

const moment = (description: string) =>
  Type.Object({ fromMs: Type.Number(), toMs: Type.Number(), total: Type.Number() }, { description });

export const GrowthAnswer = Type.Object({
  ...Basis.properties,
  before: Type.Optional(moment('The range that selects the first snapshots. Absent if there are none.')),
  after: Type.Optional(moment('The range that selects the last.')),
  rowCount: Type.Number({ description: 'Rows before the limit.' }),
  rows: Type.Array(
    Type.Object({ name: Type.String(), kind: Kind, ...placeFields, before: Type.Number(), after: Type.Number() }),
    { description: 'Self weights at the two moments, the largest rise first.' },
  ),
});
export type GrowthAnswer = Static<typeof GrowthAnswer>;
