import { type Static, Type } from 'typebox';
import { Report } from '../../../profile/explain/report.ts';
import { rangeFields, selectionParameters } from './common.ts';

const text = (description: string) => Type.Optional(Type.String({ description }));

export const ExplainQuery = Type.Object({
  ...selectionParameters,
  base: text('The selector to compare against, such as the rest of the JVMs. Default: that of `query`.'),
  baseFrom: text("Default: the range's length before `baseTo`."),
  baseTo: text('Default: `from`. With `base`, the range is the same as that of `query` unless one of these is given.'),
  at: text(
    'Explain the time after this moment, up to `to` or for an hour, against that before it, from `from` or as long.',
  ),
});
export type ExplainQuery = Static<typeof ExplainQuery>;

export const ExplainAnswer = Type.Object({
  ...rangeFields,
  base: Type.Object({ query: Type.String(), ...rangeFields }, { description: 'What it was compared against.' }),
  ...Report.properties,
  warnings: Type.Array(Type.String(), { description: 'What a reader must know before trusting the answer.' }),
});
export type ExplainAnswer = Static<typeof ExplainAnswer>;
