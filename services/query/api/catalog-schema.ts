import { type Static, Type } from 'typebox';
import { Basis, rangeFields, seriesParameters, trimmedField } from './common.ts';

export const TypesAnswer = Type.Object({
  types: Type.Array(Type.Object({ name: Type.String(), unit: Type.String() }), {
    description: 'Every profile type that is stored. Empty in a new installation.',
  }),
});
export type TypesAnswer = Static<typeof TypesAnswer>;

export const ServicesAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number(),
  ...trimmedField,
  completeUntilMs: Type.Optional(Type.Number({ description: 'As in a timeline.' })),
  edgesMs: Type.Array(Type.Number(), { description: 'Bounds of the buckets of each trend, as in a timeline.' }),
  services: Type.Array(
    Type.Object({
      name: Type.String(),
      total: Type.Number(),
      trend: Type.Array(Type.Number(), { description: 'Weight in each bucket.' }),
      jvms: Type.Number({ description: 'Runs of a JVM that reported in the range, to the minute.' }),
      jvmsAtEnd: Type.Number({ description: 'Those that still reported within a minute or two of its end.' }),
      lastSeenMs: Type.Number({ description: 'When it last reported, in any range, rounded up to the minute.' }),
    }),
    { description: 'Every service that the selector matches, costliest first; also those silent in the range.' },
  ),
});
export type ServicesAnswer = Static<typeof ServicesAnswer>;

export const LabelsQuery = Type.Object({
  ...seriesParameters,
  name: Type.Optional(Type.String({ description: 'List only this label or tag.' })),
  search: Type.Optional(Type.String({ description: 'Keep values that contain this text, in any letter case.' })),
  limit: Type.Integer({ minimum: 0, maximum: 10_000, default: 100, description: 'Most values of each label.' }),
});
export type LabelsQuery = Static<typeof LabelsQuery>;

export const LabelsAnswer = Type.Object({
  ...rangeFields,
  labels: Type.Array(
    Type.Object({
      name: Type.String(),
      values: Type.Array(Type.String(), { description: 'Empty for `trace_id` and `span_id`, which have too many.' }),
      valueCount: Type.Optional(
        Type.Number({ description: 'Values before the limit. Absent for a tag whose values are not listed.' }),
      ),
    }),
  ),
});
export type LabelsAnswer = Static<typeof LabelsAnswer>;
