import { type Static, Type } from 'typebox';
import { SIGNAL_NAMES } from '../../../profile/signals.ts';
import { rangeFields, seriesParameters } from './common.ts';

const SignalName = Type.Enum(SIGNAL_NAMES);

export const SignalsQuery = Type.Object({
  ...seriesParameters,
  points: Type.Integer({ minimum: 1, maximum: 1000, default: 400, description: 'About the most buckets wanted.' }),
  groupBy: Type.Optional(
    Type.String({ minLength: 1, maxLength: 128, description: 'A label to list `groups` by. `instance` is one JVM.' }),
  ),
  sort: Type.Optional(
    Type.Enum(SIGNAL_NAMES, { description: 'Groups with the highest `mean` of this come first. Default: `gc_pause`.' }),
  ),
  limit: Type.Integer({ minimum: 1, maximum: 10_000, default: 20, description: 'Most groups.' }),
});
export type SignalsQuery = Static<typeof SignalsQuery>;

const figures = {
  name: SignalName,
  total: Type.Number({
    description: 'Of a sum, what all JVMs had together. Of a level, the mean of one JVM, weighted by time.',
  }),
  mean: Type.Number({ description: 'Of a sum, what one JVM had in a second, on average. Of a level, `total`.' }),
  max: Type.Number({ description: 'The most that any one JVM had in any one window, in the unit of `mean`.' }),
  jvmSeconds: Type.Number({ description: 'The time for which it is known, added up over the JVMs.' }),
};

const byBucket = (field: string) =>
  Type.Array(Type.Union([Type.Number(), Type.Null()]), {
    description: `As \`${field}\`, of the windows that start in each bucket. Null where it is not known.`,
  });

export const SignalsAnswer = Type.Object({
  ...rangeFields,
  stepMs: Type.Number(),
  edgesMs: Type.Array(Type.Number(), { description: 'Bucket i is [edgesMs[i], edgesMs[i + 1]), as on the timeline.' }),
  signals: Type.Array(
    Type.Object({
      ...figures,
      unit: Type.String({ description: '`nanoseconds`, `bytes` or `count`.' }),
      kind: Type.Enum(['sum', 'level'], {
        description: 'A sum is what happened over time, such as pauses. A level is what there was, such as memory.',
      }),
      values: byBucket('total'),
      means: byBucket('mean'),
      maxima: byBucket('max'),
    }),
    { description: 'Those that some selected JVM gave in the range.' },
  ),
  missing: Type.Array(Type.Object({ name: SignalName, reason: Type.String() }), {
    description: 'The others, if the JVMs gave any signal at all. They are unknown, which is not the same as 0.',
  }),
  groups: Type.Optional(
    Type.Array(
      Type.Object({
        name: Type.String({ description: "The label's value; empty for JVMs that have none." }),
        signals: Type.Array(Type.Object(figures)),
      }),
    ),
  ),
  groupCount: Type.Optional(Type.Number({ description: 'Groups, those past the limit included.' })),
  warnings: Type.Array(Type.String(), { description: 'What a reader must know before trusting the numbers.' }),
});
export type SignalsAnswer = Static<typeof SignalsAnswer>;
