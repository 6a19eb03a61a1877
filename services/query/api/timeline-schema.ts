import { type Static, Type } from 'typebox';
import { Basis, FunctionName, SelectionTotal, selectionParameters, trimmedField } from './common.ts';

/** The value of `splitBy` that splits by thread pool. No label can have this name. */
export const SPLIT_BY_POOL = '__pool__';

export const TimelineQuery = Type.Object({
  ...selectionParameters,
  splitBy: Type.Optional(
    Type.String({
      minLength: 1,
      description: `A label, a tag such as \`endpoint\`, or \`${SPLIT_BY_POOL}\` for thread pools.`,
    }),
  ),
  function: Type.Optional(Type.String({ ...FunctionName, description: 'Count only stacks that hold this function.' })),
  points: Type.Integer({ minimum: 1, maximum: 1000, default: 400, description: 'About the most buckets wanted.' }),
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 12, description: 'Most series; the rest go in `other`.' }),
});
export type TimelineQuery = Static<typeof TimelineQuery>;

const weights = {
  total: Type.Number(),
  values: Type.Array(Type.Number(), {
    description:
      'Weight of the windows that start in each bucket; one that a rule cut in two counts as one. Nanoseconds over its length in nanoseconds are cores.',
  }),
};

export const TimelineAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Weight of all series, `other` included.' }),
  selectionTotal: Type.Optional(SelectionTotal),
  ...trimmedField,
  stepMs: Type.Number(),
  edgesMs: Type.Array(Type.Number(), {
    description: 'Bucket i is [edgesMs[i], edgesMs[i + 1]). The first and last may be shorter than the step.',
  }),
  completeUntilMs: Type.Number({ description: 'Buckets that end after this still await windows, and read low.' }),
  series: Type.Array(
    Type.Object({
      name: Type.String({
        description: 'The value of the label or tag, or the pool; empty if there is none, or no split.',
      }),
      ...weights,
    }),
    { description: 'Costliest first.' },
  ),
  other: Type.Optional(Type.Object({ count: Type.Number({ description: 'Series past the limit.' }), ...weights })),
  releases: Type.Array(
    Type.Object({
      service: Type.String(),
      env: Type.String(),
      version: Type.String(),
      previous: Type.String({ description: 'The version that ran before it in that `env`.' }),
      atMs: Type.Number({ description: 'The minute in which it first reported.' }),
    }),
    { description: 'New versions of the selected services in the range, oldest first; at most the latest 100.' },
  ),
});
export type TimelineAnswer = Static<typeof TimelineAnswer>;
